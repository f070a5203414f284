/* Kubernetes resource quantities. */
#pragma once

#include "agent/base/text.h"

/* Adds the one spelling that all ways to write this amount share: "1", "1000m" and "1.0" all give
 * "1e0". Returns false, and adds nothing, for what is no quantity or has too many digits. */
bool text_add_quantity(struct text *text, const char *quantity);
