/* A Kubernetes node that is cordoned. */
#pragma once

#include "agent/model/table.h"

struct cordon {
    struct object object;
    millis since; /* no earlier than the cordon itself */
};

extern const struct kind cordon_kind;
