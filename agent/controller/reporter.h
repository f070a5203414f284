/* Writes the RayCluster's status, at a bounded rate. */
#pragma once

#include "agent/controller/context.h"
#include "status/patch.h"

struct reporter {
    struct context *context;
    unsigned lacks;     /* fields that the CRD has been found to lack */
    bool doubting;      /* the CRD may have changed, so the next write tries every field */
    bool behind;        /* the status does not say what it should */
    struct error error; /* of the last write, while it is behind */
    bool denied;

    struct kube_call schema_call;
    char schema[200];     /* names the version of the CRD, while that lacks a field */
    millis schema_due_at; /* by the loop's clock */

    struct kube_call call;
    unsigned tried;   /* the newer fields in the write under way */
    char version[64]; /* that the last write was made for, until the world has moved past it */
    millis ended_at;  /* by the loop's clock */
    struct rate rate;
    struct backoff backoff;
};

void reporter_start(struct reporter *reporter, struct context *context);
void reporter_stop(struct reporter *reporter);

/* Whether a write is under way, or the world does not show it yet. */
bool reporter_is_busy(const struct reporter *reporter);

void reporter_run(struct reporter *reporter, const struct conditions *conditions);
