/* The sidecar: observe, decide, act, on one loop.
 *
 * Its load is bounded. At rest it checks GCS once a second, lists the nodes every 5 s, and for the
 * guard asks at most five raylets a second. In a rollout, ray_poll_period() paces the lists and
 * apply/drains.c the inspections.
 * Writes go one action at a time. A second thread answers the HTTP routes from a copy of the last
 * results, so that nothing delays the kubelet. */
#pragma once

#include "agent/controller/context.h"

/* Runs until SIGTERM or SIGINT. It fails only if it cannot listen: every other trouble is waited
 * out, and shown in the check kube-api. */
bool sidecar_run(const struct sidecar_options *options, struct error *error);
