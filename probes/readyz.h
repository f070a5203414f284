/* The answers of /livez and /readyz, in the manner of kube-apiserver's. */
#pragma once

#include "probes/health.h"

/* Answers a request for `target`, a path with its query. Returns the HTTP status, which is 404 for
 * a path that is none of these routes. */
int health_answer(const struct health *health, const char *target, struct text *body);
