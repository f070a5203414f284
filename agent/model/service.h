/* A Service that is labelled as the head's. */
#pragma once

#include "agent/model/table.h"

struct service {
    struct object object;
    char *ip; /* "" until it has one, and for a headless Service */
    bool headless;
    bool keeps_unready; /* publishNotReadyAddresses */
    bool identified;    /* has the label by which the operator finds it */
    json_t *ports;
};

extern const struct kind service_kind;
