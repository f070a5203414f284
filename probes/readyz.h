/* The answers of /livez and /readyz, in the manner of kube-apiserver's, and the checks as JSON. */
#pragma once

#include "probes/health.h"

/* Answers a request for `target`, a path with its query. Returns the HTTP status, which is 404 for
 * a path that is none of these routes. */
int health_answer(const struct health *health, const char *target, struct text *body);

/* A new array with an object for each check before `end`. */
json_t *health_list_checks(const struct health *health, enum check_id end);
