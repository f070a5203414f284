/* A plan's reasons, in words and with advice. */
#pragma once

#include "agent/depart/plan.h"

/* The reasons of WorkersUpToDate, from least to most in need of attention. */
enum reason {
    REASON_UP_TO_DATE,
    REASON_CANARY,
    REASON_ROLLING_OUT,
    REASON_RECREATE,
    REASON_RAY_SERVICE,
    REASON_WORKERS_BUSY,
    REASON_HEAD_BUSY,
    REASON_DISRUPTION_BUDGET,
    REASON_DRAIN_TIMED_OUT,
    REASON_STALLED,
    REASON_DELETION_STUCK,
    REASON_NO_BUDGET,
    REASON_PAUSED,
    REASON_UNSUPPORTED,
    REASON_HEAD_OUTDATED,
    REASON_GCS_UNAVAILABLE,
    REASON_API_UNAVAILABLE,
    REASON_INVALID_SETTING,
    REASON_SUSPENDED,
    REASON_NOT_LIVE_HEAD,
};

const char *reason_name(enum reason reason);

/* Of a wait. */
enum reason remark_reason(const struct remark *remark);
void text_add_remark(struct text *text, const struct remark *remark);

/* Where a group stands, and what it waits for. The words are empty if it waits for nothing. */
enum reason progress_reason(const struct progress *progress);
void text_add_wait(struct text *text, const struct progress *progress);

/* Such as "gpu: 1 of 4 up to date". */
void text_add_standing(struct text *text, const struct progress *progress);

/* Adds what is outdated though no rollout covers it, each as a clause after "; ". */
void text_add_outdated(struct text *text, const struct plan *plan);

/* If the text names a setting, adds where it would neither be lost nor ignored. */
void text_add_home_of_settings(struct text *text, const struct cluster *cluster);

struct warning {
    const char *reason; /* of its Event */
    struct error error;
};

struct warning warning_of(const struct plan *plan, const struct remark *remark);
