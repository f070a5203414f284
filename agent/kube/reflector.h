/* Keeps a table equal to the API server's objects of one kind: list, watch, and list again after
 * any break. */
#pragma once

#include "agent/io/log.h"
#include "agent/kube/client.h"
#include "agent/model/table.h"
#include "agent/wire/splitter.h"

/* The caller owns it and sets the first seven fields. */
struct reflector {
    struct kube *kube;
    const struct log *log;
    const struct resource *resource;
    struct table *table;
    void *owner;
    void (*on_change)(struct reflector *reflector); /* optional; of its objects, or of `synced` */
    bool optional; /* a Role may well lack it, so a refusal is no news */

    bool started;
    millis heard_at; /* by the loop's clock */

    struct text selector, version, next_page;
    struct kube_call call;
    struct splitter splitter;
    struct backoff backoff;
    uv_timer_t timer;
    millis watch_time;
    int pages;
    int watch_error; /* the code of an ERROR event */
};

/* `parameter` is labelSelector or fieldSelector; with NULL, every object is reflected. */
void reflector_start(struct reflector *reflector, const char *parameter, const char *selector);

/* Cuts a wait short, because the server is known to be back. */
void reflector_hurry(struct reflector *reflector);

/* Lists at once, for a table that is known to be no older than this call. */
void reflector_relist(struct reflector *reflector);

/* Harmless if it was never started. */
void reflector_stop(struct reflector *reflector);
