#include "agent/apply/mover.h"

#define PERIOD (SECOND / 2)

/* How often the job is looked for while it does not report. */
#define JOB_PERIOD (2 * SECOND)

/* Ray's monitor of a job takes two rounds of a second to see its end, and nothing shows when it
 * has. If the job is deleted before that, the monitor marks the next one of its name as failed. */
#define MONITOR_TIME (3 * SECOND)

/* It takes seconds to start, so it is kept from one worker of a rollout to the next. */
#define LINGER_TIME MINUTE

/* A job that has not reported for this long is stopped, and one that cannot be deleted is left. */
#define PATIENCE (2 * MINUTE)

static json_t *pack_move(const struct evacuation *move)
{
    json_t *restarts = json_array();
    FOR_EACH (actor, move->restarts)
        json_array_append_new(restarts, json_string((*actor)->id));
    json_t *stops = json_object();
    FOR_EACH (stop, move->stops)
        json_object_set_new(stops, stop->deployment->id, json_integer(stop->floor));
    json_t *runs = json_object();
    FOR_EACH (restart, move->runs)
        json_object_set_new(runs, restart->run->id, json_boolean(restart->soon));
    return json_pack("{ss sb sI so sI so so sb sb sb}", "id", format_node_id(&move->node).text,
                     "room", move->asks_room, "serve", (json_int_t)move->serve_deadline, "stop",
                     stops, "training", (json_int_t)move->training_deadline, "runs", runs,
                     "restart", restarts, "hurry", move->last_call, "objects", move->objects,
                     "quiet", move->quiet);
}

static json_t *pack_head(const struct head_order *order)
{
    return order->node ? json_pack("{ss sb sb}", "id", format_node_id(&order->node->id).text,
                                   "survives", order->survives, "close", order->close)
                       : NULL;
}

static json_t *pack_order(const struct plan *plan, bool ending)
{
    json_t *avoid = json_array();
    json_t *nodes = json_array();
    for (int yields = 0; yields <= 1; yields++)
        FOR_EACH (move, plan->moves)
            if (move->yields == yields)
                json_array_append_new(nodes, pack_move(move));
    FOR_EACH (worker, plan->workers)
        if (plan->moves.count && (worker->replica->intent.replaces || worker_is_leaving(worker)))
            FOR_EACH (node, worker->nodes)
                json_array_append_new(avoid, json_string(format_node_id(&node->id).text));
    return json_pack("{sb sb so* so so}", "end", ending, "watch", plan->awaits_replica, "head",
                     pack_head(&plan->head_order), "avoid", avoid, "nodes", nodes);
}

void mover_follow(struct mover *mover, const struct plan *plan)
{
    millis now = mover->world->uptime;
    if (mover->dry_run) {
        fail(&mover->world->report.error, "this is a dry run");
        return;
    }
    const struct report *report = &mover->world->report;
    bool awaits_run = report->resuming && now < report->serial + PATIENCE;
    mover->needed =
        plan->moves.count || plan->awaits_replica || plan->head_order.node || awaits_run;
    if (mover->needed)
        mover->needed_at = now;
    else if (!mover->order)
        return;

    bool more_may_come =
        plan->draining || report->restarting || ANY(progress, plan->groups, !progress->done);
    mover->ending = !mover->needed && (!more_may_come || now > mover->needed_at + LINGER_TIME);
    if (!mover->order)
        mover->began_at = mover->submitted_at = now;

    json_t *order = pack_order(plan, mover->ending);
    json_decref(mover->order);
    mover->order = order;
}

void mover_clear(struct mover *mover)
{
    json_decref(mover->order);
    mover->order = NULL;
    mover->backoff = (struct backoff){0};
    report_clear(&mover->world->report);
}

enum mover_call mover_next(struct mover *mover)
{
    millis now = mover->world->uptime;
    if (!mover->order || mover->call || now < mover->due_at)
        return MOVER_NO_CALL;
    json_object_set_new(mover->order, "serial", json_integer(now));
    if (json_true_at(mover->order, "head.close")) {
        mover->closing_serial = now;
        mover->world->report.head.closing = true;
    }
    return mover->call = MOVER_PUT_ORDER;
}

static void tell_of_moves(struct mover *mover, const struct report *report)
{
    FOR_EACH (move, report->finished) {
        if (move->serial < MAX(mover->began_at, mover->told_serial) ||
            move->serial > report->serial ||
            (move->serial == mover->told_serial && move->number <= mover->told_number))
            continue;
        mover->told_serial = move->serial;
        mover->told_number = move->number;
        const struct ray_node *node =
            FIND(each, mover->world->ray.nodes, same_node(&each->id, &move->node));
        journal_moved(mover->journal, move, node ? node->pod : "a worker");
    }
}

static enum mover_call after_report(struct mover *mover, const json_t *body, millis now)
{
    struct report *last = &mover->world->report;
    struct report report;
    report_parse(&report, body);
    report.head.closing = report.serial <= mover->closing_serial;
    /* GCS keeps the last report of an earlier mover. */
    if (report.serial >= MAX(mover->began_at, last->serial) && report.serial <= now) {
        tell_of_moves(mover, &report);
        if (report.serial == last->serial)
            report.error = last->error;
        else
            mover->heard_at = now;
        report_clear(last);
        *last = report;
    } else {
        last->head.closed = report.head.closed; /* after which no other mover can start */
        last->head.node = report.head.node;
        report_clear(&report);
    }
    bool heard = !mover->ending && now < mover->heard_at + JOB_PERIOD;
    return heard || now < mover->job_seen_at + JOB_PERIOD ? MOVER_NO_CALL : MOVER_GET_JOB;
}

/* The job's message ends with its log. */
static void note_failure(struct mover *mover, const char *message)
{
    size_t end = strlen(message);
    while (end && message[end - 1] == '\n')
        end--;
    const char *newline = memrchr(message, '\n', end);
    const char *line = newline ? newline + 1 : message;
    fail(&mover->world->report.error, "the job " MOVER_JOB " failed: %.*s",
         AT_MOST(MIN(strcspn(line, "\n"), 200), line));
}

static enum mover_call after_job(struct mover *mover, const struct mover_answer *answer, millis now)
{
    const char *status = json_text_at(answer->body, "status");
    bool over = answer->status != 404 && !same(status, "PENDING") && !same(status, "RUNNING");
    millis over_for = lasted(&mover->over_since, over, now);
    if (answer->status == 404 && mover->ending) {
        mover_clear(mover);
        return MOVER_NO_CALL;
    }
    if (answer->status == 404) {
        if (now < mover->backoff.until || !mover->needed)
            return MOVER_NO_CALL;
        if (mover->heard_at > mover->submitted_at + MINUTE)
            mover->backoff = (struct backoff){0};
        backoff_lengthen(&mover->backoff, 5 * MINUTE, 0, now);
        mover->submitted_at = now;
        return MOVER_PIN_PACKAGE;
    }
    /* A failure from before this order's first submission says nothing about the present. */
    if (same(status, "FAILED") && mover->submitted_at > mover->began_at)
        note_failure(mover, json_text_at(answer->body, "message"));
    if (over_for >= MONITOR_TIME)
        return MOVER_DELETE_JOB;
    if (over || now < MAX(mover->heard_at, mover->submitted_at) + PATIENCE)
        return MOVER_NO_CALL;
    fail(&mover->world->report.error, "the job " MOVER_JOB " does not report; see its log");
    return MOVER_STOP_JOB;
}

static enum mover_call after_answer(struct mover *mover, const struct mover_answer *answer,
                                    millis now)
{
    struct error *error = &mover->world->report.error;
    bool of_gcs = mover->call < MOVER_GET_JOB;
    bool creates = mover->call == MOVER_PUT_PACKAGE || mover->call == MOVER_SUBMIT_JOB;
    bool absent = answer->status == 404 && !creates;
    mover->job_seen_at = of_gcs ? mover->job_seen_at : now;
    if (answer->error)
        fail(error, "%s: %s", of_gcs ? "GCS's key-value store" : "the head's Jobs API",
             answer->error);
    else if (!of_gcs && answer->status != 200 && !absent)
        fail(error, "the head's Jobs API answers with HTTP status %d", answer->status);
    else if (mover->call == MOVER_PUT_ORDER)
        return MOVER_GET_REPORT;
    else if (mover->call == MOVER_GET_REPORT)
        return after_report(mover, answer->body, now);
    else if (mover->call == MOVER_GET_JOB)
        return after_job(mover, answer, now);
    else if (mover->call == MOVER_PIN_PACKAGE || mover->call == MOVER_PUT_PACKAGE)
        return mover->call + 1;
    else
        return MOVER_NO_CALL;

    if (mover->ending && now > mover->needed_at + LINGER_TIME + PATIENCE)
        mover_clear(mover);
    return MOVER_NO_CALL;
}

enum mover_call mover_conclude(struct mover *mover, const struct mover_answer *answer)
{
    millis now = mover->world->uptime;
    mover->due_at = now + PERIOD;
    return mover->call = after_answer(mover, answer, now);
}
