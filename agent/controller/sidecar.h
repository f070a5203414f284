/* The sidecar: observe, decide, act, on one loop. */
#pragma once

#include "agent/controller/context.h"

/* Runs until SIGTERM or SIGINT. It fails only if it cannot listen: every other trouble is waited
 * out, and shown in the check kube-api. */
bool sidecar_run(const struct sidecar_options *options, struct error *error);
