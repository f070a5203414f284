/* Drains one Ray node and waits for its end, with no help from Kubernetes. */
#pragma once

#include "agent/ray/access.h"

enum drain_result {
    DRAIN_RELEASED,
    DRAIN_TIMED_OUT,
    DRAIN_NO_GCS,
    DRAIN_NO_NODE,    /* GCS has never heard of it */
    DRAIN_IS_HEAD,    /* nothing was sent */
    DRAIN_HAS_DRIVER, /* nothing was sent: the drain would not wait for it */
};

struct drain_order {
    const char *host;
    int gcs_port;
    const char *pod;   /* whose node; or NULL, for ... */
    struct node_id id; /* ... this one */
    millis timeout;    /* 0 for none */
    millis deadline;   /* to tell Ray, by the wall clock; 0 for none */
    bool from_inside;  /* this process is in that pod, which is going whatever runs on it */
    bool despite_driver;
    /* Optional: what holds the node has changed. */
    void (*on_progress)(const char *work);
};

/* `detail` says what was wrong with GCS, or what held the node when the time was up. */
enum drain_result drain_and_wait(const struct drain_order *order, struct error *detail);
