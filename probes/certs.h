/* The `certs` check: whether Ray's TLS files belong together and are in date. */
#pragma once

#include "agent/base/error.h"
#include "agent/base/time.h"

/* The three are PEM. `now` is by the wall clock. */
bool certs_are_sound(const char *certificate, const char *key, const char *authority, millis now,
                     struct error *error);
