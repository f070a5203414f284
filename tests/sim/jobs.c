/* A fake of the head's Jobs API and of GCS's key-value store, and the life of the mover's job. */
#include "tests/sim/sim.h"

/* The mover ends when its order has not changed for this long. */
#define STALE_TIME MINUTE

static handler begin_pass, end_pass, expire, start;

static void replace_json(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = value;
}

static void set_status(struct sim *sim, const char *status)
{
    struct fake_job *job = &sim->job;
    TRACE(sim, "jobs: the mover is %s", status ? status : "deleted");
    sim->reach->feats[FEAT_MOVER_KILLED] += job->unwritten && status && same(status, "FAILED");
    job->status = status;
    job->hung = job->abandoned = false;
    replace_json(&job->unwritten, NULL);
    handler *const handlers[] = {begin_pass, end_pass, expire, start};
    for (size_t i = 0; i < LENGTH(handlers); i++)
        cancel(sim, handlers[i]);
    FOR_EACH_NODE (node, sim)
        node->copies_ordered = false;
    moves_wake(sim);
    sidecar_wake(sim);
}

bool job_is_active(const struct fake_job *job)
{
    return job->status && (same(job->status, "PENDING") || same(job->status, "RUNNING"));
}

static bool is_at_work(const struct fake_job *job)
{
    return job->status && same(job->status, "RUNNING") && !job->hung;
}

static void end_pass(struct sim *sim, int unused)
{
    (void)unused;
    struct fake_job *job = &sim->job;
    if (job->unwritten && !sim->closed && fault(sim) && one_in(sim, 2))
        job_trouble(sim);
    if (is_at_work(job) && sim->gcs_up && job->unwritten) {
        json_t *serial = json_object_get(job->unwritten, "serial");
        json_object_set(job->report, "serial", serial);
        if (!json_equal(job->report, job->unwritten))
            sidecar_expect_report(sim);
        replace_json(&job->report, json_incref(job->unwritten));
    }
    replace_json(&job->unwritten, NULL);
    if (sim->closed && job_is_active(job))
        set_status(sim, "SUCCEEDED");
}

static void begin_pass(struct sim *sim, int unused)
{
    (void)unused;
    struct fake_job *job = &sim->job;
    if (!is_at_work(job) || !sim->gcs_up || !job->order || job->unwritten)
        return;
    if (json_true_at(job->order, "end")) {
        set_status(sim, "SUCCEEDED");
        return;
    }
    job->unwritten = mover_obey(sim, job->order);
    if (sim->closed)
        end_pass(sim, 0);
    else
        after(sim, span(sim, 1, fault(sim) ? 15 * SECOND : 200), end_pass, 0);
}

void job_catch_up(struct sim *sim)
{
    if (sim->job.unwritten)
        return;
    begin_pass(sim, 0);
    cancel(sim, end_pass);
    end_pass(sim, 0);
}

static void expire(struct sim *sim, int unused)
{
    (void)unused;
    /* A real sidecar would have been putting orders all the while that this one slept. */
    if (!is_at_work(&sim->job) ||
        (sim->sidecar.running && sim->sidecar.warden.mover.order && sim->gcs_up))
        return;
    if (sim->now < sim->job.ordered_at + STALE_TIME) {
        within(sim, sim->job.ordered_at + STALE_TIME - sim->now, expire);
    } else {
        sim->reach->feats[FEAT_MOVER_ORPHANED]++;
        set_status(sim, "SUCCEEDED");
    }
}

void job_wake(struct sim *sim)
{
    if (!is_at_work(&sim->job))
        return;
    within(sim, span(sim, 1, 250), begin_pass);
    within(sim, STALE_TIME, expire);
}

static void start(struct sim *sim, int unused)
{
    (void)unused;
    set_status(sim, fault(sim) ? "FAILED" : "RUNNING");
    sim->job.ordered_at = sim->now;
    job_wake(sim);
}

void job_trouble(struct sim *sim)
{
    if (!job_is_active(&sim->job))
        return;
    if (one_in(sim, 3)) {
        TRACE(sim, "fault: the mover hangs");
        sim->job.hung = true;
        sim->job.abandoned = !sim->sidecar.running || !sim->sidecar.warden.mover.order;
        sidecar_wake(sim);
    } else {
        set_status(sim, "FAILED");
    }
}

void job_forget(struct sim *sim)
{
    sim->closed = NULL;
    if (sim->job.status)
        set_status(sim, NULL);
    replace_json(&sim->job.order, NULL);
    replace_json(&sim->job.report, NULL);
    replace_json(&sim->job.described, NULL);
}

/* Returns the HTTP status. */
static int serve_jobs_api(struct sim *sim, enum mover_call call)
{
    struct fake_job *job = &sim->job;
    if (call == MOVER_PIN_PACKAGE || call == MOVER_PUT_PACKAGE)
        return call == MOVER_PIN_PACKAGE && one_in(sim, 2) ? 404 : 200;
    if (call == MOVER_SUBMIT_JOB) {
        if (job->status)
            return 400;
        set_status(sim, "PENDING");
        after(sim, span(sim, SECOND, fault(sim) ? 5 * MINUTE : 3 * SECOND), start, 0);
    } else if (!job->status) {
        return 404;
    } else if (call == MOVER_GET_JOB) {
        replace_json(&job->described, json_pack("{ss ss}", "status", job->status, "message", "?"));
    } else if (call == MOVER_DELETE_JOB) {
        if (job_is_active(job))
            return 500;
        set_status(sim, NULL);
    } else if (job_is_active(job)) {
        sim->reach->feats[FEAT_MOVER_STOPPED]++;
        set_status(sim, "STOPPED");
    }
    return 200;
}

struct mover_answer job_serve(struct sim *sim, enum mover_call call, const json_t *order,
                              bool reliable)
{
    struct fake_job *job = &sim->job;
    struct mover_answer answer = {0};
    bool lost = !reliable && fault(sim);
    if (!sim->gcs_up || (call >= MOVER_GET_JOB && (sim->no_jobs_api || sim->closed)) ||
        (lost && one_in(sim, 2)))
        return (struct mover_answer){"no answer"};

    if (call == MOVER_PUT_ORDER) {
        replace_json(&job->order, json_copy((json_t *)order));
        job->ordered_at = sim->now;
        job_wake(sim);
    } else if (call == MOVER_GET_REPORT) {
        answer.body = job->report;
    } else {
        answer.status = serve_jobs_api(sim, call);
        answer.body = call == MOVER_GET_JOB && answer.status == 200 ? job->described : NULL;
    }
    return lost ? (struct mover_answer){"no answer"} : answer;
}
