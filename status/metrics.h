/* The page at /metrics, in Prometheus's text format. No label grows with the number of pods. */
#pragma once

#include "probes/health.h"
#include "status/losses.h"

void metrics_add_health(struct text *page, const struct health *health, const char *version);
void metrics_add_counts(struct text *page, const struct api_counts *counts,
                        const struct journal *journal, const struct losses *losses);
void metrics_add_plan(struct text *page, const struct plan *plan);

struct family {
    struct text *page;
    const char *name;
};

struct family begin_family(struct text *page, const char *name, const char *help);

/* After the value come its labels, as pairs of strings. */
#define SAMPLE(family, value, ...) \
    add_sample(family, (double)(value), (const char *const[]){__VA_ARGS__, NULL})
void add_sample(struct family family, double value, const char *const *labels);
