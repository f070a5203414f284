/* Takes the real cluster_step(), and carries its requests to the fakes. It
 * reconciles when something changes and at growing intervals after that, not several times a
 * second. */
#include "agent/base/pace.h"
#include "tests/sim/sim.h"

/* After a sleep this long, every timeout in a history has passed. */
#define LONGEST_SLEEP (15 * MINUTE)

/* How many orders are put after each change, at their real pace. */
#define MOVER_TURNS 3

static handler wake_up, take_write, take_answer, send_all, send_to_mover, take_mover_answer;

millis sidecar_clock(const struct sim *sim)
{
    return sim->now - sim->sidecar.lag;
}

static void wake_within(struct sim *sim, millis delay)
{
    if (!sim->sidecar.running)
        return;
    sim->sidecar.poll = 2 * SECOND;
    sim->sidecar.mover_turns = MOVER_TURNS;
    within(sim, delay, sidecar_reconcile);
    within(sim, 2 * SECOND, wake_up);
}

void sidecar_wake(struct sim *sim)
{
    wake_within(sim, !sim->calm && one_in(sim, 8) ? 0 : 100);
}

static void wake_up(struct sim *sim, int unused)
{
    struct sidecar *sidecar = &sim->sidecar;
    if (sidecar->poll < 8 * LONGEST_SLEEP) {
        within(sim, sidecar->poll + pick(sim, (int)sidecar->poll), wake_up);
        sidecar->poll *= 5;
    }
    sidecar->mover_turns = MAX(sidecar->mover_turns, 1);
    sidecar_reconcile(sim, unused);
}

static bool poll_is_due(const struct sim *sim)
{
    return sim->now >= sim->sidecar.next_poll && sim->now >= sim->view.asked_at + SECOND &&
           !sim->view.polling;
}

void sidecar_before_ray_changes(struct sim *sim)
{
    /* The worst moment for a poll is just before a change. */
    if (sim->sidecar.running && poll_is_due(sim) && !sim->calm && one_in(sim, 2))
        view_ask_ray(sim);
    sim->sidecar.ray_changed = true;
    wake_within(sim, 250);
}

static int id_of_group(const struct group *group)
{
    int id = 0;
    while (id < GROUPS && (!group || !same(group->name, group_names[id])))
        id++;
    return id;
}

bool sidecar_is_about_to_drain(const struct sim *sim, const struct fake_node *node)
{
    FOR_EACH (entry, sim->sidecar.warden.drains.nodes)
        if (entry->id.bytes[0] == node - sim->nodes)
            return (entry->drain.order.goal == GOAL_CHOSEN && sim->now <= entry->expires_at) ||
                   entry->drain.call == CALL_DRAIN;
    return false;
}

static void read_journal(struct sim *sim)
{
    FOR_EACH (entry, sim->sidecar.warden.journal.entries) {
        TRACE(sim, "raywarden: says \"%s\"", entry->message.data);
        sim->reach->actions[entry->action] += entry->kind == ENTRY_DONE;
        if (entry->kind == ENTRY_WARNING &&
            (same(entry->reason, "WorkCutShort") || same(entry->reason, "DrainNotHeld")))
            note_event(sim, entry->pods.data);
        sim->reach->feats[FEAT_DRAIN_DECLINED] += entry->kind == ENTRY_DECLINED;
    }
    journal_clear(&sim->sidecar.warden.journal);
}

/* ---- Requests ---- */

static void send_call(struct sim *sim, struct ray_request request)
{
    int id = request.node->id.bytes[0];
    sim->sidecar.calls[id] = *request.drain;
    sim->sidecar.called_heads[id] = sim->head;
    millis delay = span(sim, 1, fault(sim) ? 5 * SECOND : 20);
    if (delay > 20)
        sim->nodes[id].gcs_failed_at = MAX(sim->nodes[id].gcs_failed_at, sim->now + delay);
    after(sim, delay, take_answer, id);
}

static void send_all(struct sim *sim, int unused)
{
    (void)unused;
    struct sidecar *sidecar = &sim->sidecar;
    const struct kube_request *write = writes_request(&sidecar->warden.writes);
    if (write) {
        sidecar->request = write;
        after(sim, span(sim, 1, fault(sim) ? 10 * SECOND : 20), take_write, 0);
    }
    struct ray_request call;
    while ((call = drains_next(&sidecar->warden.drains, &sim->view.world.ray, sim->now)).drain)
        send_call(sim, call);
    read_journal(sim);
}

static struct step_answer serve_write(struct sim *sim, const struct kube_request *request,
                                      char version_text[static 12])
{
    int version = 0;
    bool arrives = sim->now >= sim->api_down_until && !(fault(sim) && one_in(sim, 4));
    if (sim->tracing) {
        AUTO(text) body = {0};
        text_add_json(&body, request->body);
        trace(sim, "raywarden: %s%s %s %s", request->dry_run ? "as a dry run, " : "", request->verb,
              request->name ? request->name : request->query, text_string(&body));
    }
    int status = arrives ? api_serve(sim, request, &version) : 0;
    if (status == 200 && fault(sim)) {
        sim->reach->feats[FEAT_LOST_REPLY] += request->body && !request->dry_run;
        status = 0;
    }
    format_into(version_text, 12, "%d", version);
    struct step_answer answer = {status, version_text, CLUSTER, request->name ? request->name : ""};
    if (status != 200) {
        TRACE(sim, status ? "  answer: %d" : "  no answer", status);
        fail(&answer.error, "refused");
    }
    return answer;
}

static void take_write(struct sim *sim, int unused)
{
    struct sidecar *sidecar = &sim->sidecar;
    struct writes *writes = &sidecar->warden.writes;
    users_interfere(sim);
    if (!sidecar->running)
        return;
    if (!writes->next) {
        sim->decision.asked_at = sim->now;
        sim->decision.spec = sim->spec;
        sim->decision.service = sim->service;
    }
    char version[12];
    struct step_answer answer = serve_write(sim, sidecar->request, version);
    if (sidecar->request->resource == &pods && sidecar->request->body &&
        sim->decision.kind != ACTION_LABEL_GUARD)
        sidecar->refused[sim->decision.group] |= answer.status == 429 || answer.status == 403;
    sim->reach->feats[FEAT_EVICTION_REFUSED] += answer.status == 429;
    sim->reach->feats[FEAT_CONFLICT] += answer.status == 409;

    sim->view.world.uptime = sim->now;
    writes_conclude(writes, &answer);
    send_all(sim, unused);
    /* Another action may be waiting. One that keeps losing a race is tried less and less often. */
    if (!writes->acting && sidecar->poll < LONGEST_SLEEP)
        within(sim, failed(&answer.error) && answer.status != 409 ? 0 : sidecar->poll / 32,
               sidecar_reconcile);
    else if (!writes->acting)
        within(sim, 0, sidecar_reconcile);
}

/* A hook is let go by its note, and a node by the release of its hold. */
static void check_call(struct sim *sim, int id)
{
    const struct drain *drain = &sim->sidecar.calls[id];
    const struct licence_to_go *terms = &sim->sidecar.dismissals[id];
    struct fake_node *node = &sim->nodes[id];
    bool releases = drain->call == CALL_RELEASE_HOLD || drain->call == CALL_REMOVE_GROUP;
    bool lets_go = drain->call == CALL_PUT_NOTE || (releases && drain->order.may_lose);
    if (lets_go && node->alive && !node->hollow)
        check_release(sim, node, terms->forfeited, terms->reported_at, terms->looked_at);
}

static void note_answer(struct sim *sim, int id, const struct ray_answer *answer)
{
    const struct drain *drain = &sim->sidecar.calls[id];
    struct fake_node *node = &sim->nodes[id];
    if (answer->error)
        return;
    sim->reach->feats[FEAT_NOTE_WITHDRAWN] += drain->call == CALL_TAKE_NOTE && answer->accepted;
    if (drain->call != CALL_GET_PROCESSES)
        return;
    note_inspection(sim, node);
    if (drain->resources.draining && !drain->resources.holds)
        node->seen_unheld = (answer->processes.tasks ? 1U << TASKS : 0) |
                            (answer->processes.drivers ? 1U << DRIVERS : 0) |
                            (answer->processes.outlive_task ? 1U << OWNED : 0);
}

static void take_answer(struct sim *sim, int id)
{
    struct sidecar *sidecar = &sim->sidecar;
    struct ray *ray = &sim->view.world.ray;
    const struct node_id node_id = {{(uint8_t)id}};
    users_interfere(sim);
    if (!sidecar->running)
        return;
    struct ray_node listed;
    check_call(sim, id);
    struct ray_answer answer =
        ray_serve(sim, &sim->nodes[id], &sidecar->calls[id], sidecar->called_heads[id], &listed);
    note_answer(sim, id, &answer);
    const struct ray_node *node =
        ray_nodes_find(&ray->nodes, sim->pods[sim->nodes[id].pod].name, &node_id);
    unsigned before = node && node->workloads ? work_on(node) : ~0U;
    struct ray_request next =
        drains_conclude(&sidecar->warden.drains, ray, &node_id, &answer, sim->now);
    if (next.drain) {
        send_call(sim, next);
        return;
    }
    if (sidecar->calls[id].call == CALL_REMOVE_GROUP)
        within(sim, 20, sidecar_reconcile);
    FOR_EACH (entry, sidecar->warden.drains.nodes) {
        if (entry->id.bytes[0] != id)
            continue;
        if (entry->drain.hurried || entry->drain.order.goal == GOAL_CHOSEN)
            within(sim, 300, send_all);
        if (entry->urgent || sidecar->warden.journal.entries.count || !node || !node->alive ||
            before != work_on(node))
            within(sim, 20, sidecar_reconcile);
    }
    read_journal(sim);
}

/* ---- The mover ---- */

static enum mover_call call_mover(struct sim *sim, bool reliable)
{
    static const char *const names[] = {"",           "order",       "report",
                                        "get job",    "pin package", "put package",
                                        "submit job", "stop job",    "delete job"};
    struct mover *mover = &sim->sidecar.warden.mover;
    struct mover_answer answer = job_serve(sim, mover->call, sim->sidecar.sent_order, reliable);
    if (sim->tracing) {
        AUTO(text) body = {0};
        text_add_json(&body,
                      mover->call == MOVER_PUT_ORDER ? sim->sidecar.sent_order : answer.body);
        trace(sim, "  %s: %s", names[mover->call],
              answer.error ? answer.error : text_string(&body));
    }
    sim->view.world.uptime = sim->now;
    if (mover_conclude(mover, &answer) == MOVER_PIN_PACKAGE)
        check_submission(sim);
    sim->job.abandoned |= !mover->order && answer.error;
    return mover->call;
}

static bool begin_order(struct sidecar *sidecar)
{
    if (!mover_next(&sidecar->warden.mover))
        return false;
    json_decref(sidecar->sent_order);
    sidecar->sent_order = json_incref(sidecar->warden.mover.order);
    return true;
}

static void take_mover_answer(struct sim *sim, int unused)
{
    (void)unused;
    users_interfere(sim);
    if (!sim->sidecar.running)
        return;
    if (call_mover(sim, false))
        after(sim, span(sim, 1, fault(sim) ? 5 * SECOND : 20), take_mover_answer, 0);
    else
        within(sim, 20, sidecar_reconcile);
}

static void send_to_mover(struct sim *sim, int unused)
{
    (void)unused;
    struct sidecar *sidecar = &sim->sidecar;
    struct mover *mover = &sidecar->warden.mover;
    sim->view.world.uptime = sim->now;
    if (!mover->order || mover->call || !sidecar->mover_turns)
        return;
    if (!begin_order(sidecar)) {
        within(sim, mover->due_at - sim->now, send_to_mover);
        return;
    }
    sidecar->mover_turns--;
    after(sim, span(sim, 1, fault(sim) ? 5 * SECOND : 20), take_mover_answer, 0);
}

void sidecar_expect_report(struct sim *sim)
{
    if (!sim->sidecar.running)
        return;
    sim->sidecar.mover_turns = MOVER_TURNS;
    within(sim, 0, send_to_mover);
}

/* The real one would have been putting orders and getting reports all the while that this one
 * slept. */
static void catch_up_with_mover(struct sim *sim)
{
    struct mover *mover = &sim->sidecar.warden.mover;
    if (sim->now < mover->due_at + 2 * SECOND || !begin_order(&sim->sidecar))
        return;
    while (call_mover(sim, true))
        job_catch_up(sim);
}

/* Serve's deadline does not count: for a pod that is listed but not yet deleted, it keeps ahead of
 * the clock. */
static bool asks_the_same(const json_t *before, const json_t *order)
{
    static const char *const keys[] = {"id",   "room",  "stop",    "restart",
                                       "runs", "hurry", "objects", "quiet"};
    const json_t *earlier = json_at(before, "nodes");
    bool equal = json_equal(json_at(before, "end"), json_at(order, "end")) &&
                 json_equal(json_at(before, "watch"), json_at(order, "watch")) &&
                 (json_equal(json_at(before, "head"), json_at(order, "head")) ||
                  json_at(before, "head") == json_at(order, "head")) &&
                 json_array_size(earlier) == json_array_size(json_at(order, "nodes"));
    JSON_FOR_EACH (entry, json_at(order, "nodes")) {
        const json_t *other = json_array_get(earlier, entry_index);
        equal &= !json_integer_value(json_at(entry, "serve")) ==
                 !json_integer_value(json_at(other, "serve"));
        for (size_t i = 0; i < LENGTH(keys); i++)
            equal &= json_equal(json_at(entry, keys[i]), json_at(other, keys[i]));
    }
    return equal;
}

static void follow_moves(struct sim *sim, const json_t *before)
{
    struct sidecar *sidecar = &sim->sidecar;
    if (!sidecar->warden.mover.order)
        return;
    check_order(sim, sidecar->warden.mover.order);
    if (!asks_the_same(before, sidecar->warden.mover.order))
        sidecar->mover_turns = MOVER_TURNS;
    send_to_mover(sim, 0);
}

/* ---- Reconciling ---- */

static void follow_worker(struct sim *sim, const struct worker *worker)
{
    const struct report *report = &sim->view.world.report;
    struct fake_pod *pod = pod_named(sim, worker->pod->object.name);
    pod->backed_off = worker->cure == CURE_PUT_OFF;
    sim->reach->feats[FEAT_HEALING_BACKED_OFF] += pod->backed_off;
    FOR_EACH (node, worker->nodes) {
        const struct node_report *told = report_of_node(report, &node->id, sim->now);
        int id = node->id.bytes[0];
        sim->nodes[id].seen_leaving |= worker->pod->deletion_timestamp != 0;
        if (told && told->objects_left >= 0)
            sim->nodes[id].told_copied = !told->objects_left;
        if (worker->order.note == NOTE_DISMISS || worker->order.may_lose)
            sim->sidecar.dismissals[id] =
                (struct licence_to_go){loads_forfeited(sim, &sim->view.spec, pod), report->serial,
                                       workloads_told(node)->seen_at};
    }
}

static void follow_plan(struct sim *sim, const struct plan *plan)
{
    struct sidecar *sidecar = &sim->sidecar;
    for (int id = 0; id <= GROUPS; id++)
        if (!ANY(progress, plan->groups, id_of_group(progress->group) == id))
            sidecar->reasons[id] = REASON_UP_TO_DATE;
    FOR_EACH (progress, plan->groups) {
        enum reason *reason = &sidecar->reasons[id_of_group(progress->group)];
        enum reason now = progress_reason(progress);
        if (*reason != now || sidecar->poll >= LONGEST_SLEEP) {
            AUTO(text) words = {0};
            text_add_wait(&words, progress);
            TRACE(sim, "status of %s: %s %s", progress->group->name, reason_name(now), words.data);
            REQUIRE(sim, now <= REASON_ROLLING_OUT || words.length || now == REASON_API_UNAVAILABLE,
                    "P9: %s says %s, and no more", progress->group->name, reason_name(now));
        }
        sim->reach->reasons[now] += *reason != now;
        *reason = now;
        sim->planned_at[id_of_group(progress->group)] = sim->now;
    }
    const struct world *world = &sim->view.world;
    const struct fake_pod *head = &sim->pods[sim->head];
    lasted(&sidecar->able_since,
           world->pods.synced && world->notices.synced && world->ray.seen_at &&
               !head->stored.deletion_timestamp && !sim->spec.suspended &&
               sim->now >= MAX(sim->pod_watch.stalled_until, sim->spec_watch.stalled_until),
           sim->now);
    FOR_EACH (worker, plan->workers)
        follow_worker(sim, worker);
    sidecar->upgrade_refused = plan->upgrade.about == WAIT_UPGRADE_OF_FIELD;
    sidecar->wants_actors = plan_needs_actors(plan);
    sidecar->next_poll = plan_next_poll(plan, &sim->view.world.ray, false);
    if (sidecar->wants_actors && !sim->view.world.ray.has_actors && sim->gcs_up)
        sidecar->ray_changed = true;
}

static void note_decision(struct sim *sim, const struct action *action)
{
    TRACE(sim, "raywarden: decides to %s%s%s", action_name(action->kind),
          *action->cause ? ": " : "", action->cause);
    struct decision *decision = &sim->decision;
    decision->kind = action->kind;
    decision->group = id_of_group(action->group);
    decision->at = sim->now;
    decision->pods_at = view_pods_at(sim);
    decision->nodes_at = sim->view.world.ray.seen_at ? sim->view.nodes_at : 0;
    decision->reported_at = sim->view.world.report.serial;
    FOR_EACH (node, sim->view.world.ray.nodes)
        decision->looked_at[node->id.bytes[0]] = workloads_told(node)->seen_at;
    decision->pdb_minimum = MIN(sim->pdb.min_available, sim->view.pdb.desired);
}

static void take_step(struct sim *sim)
{
    struct warden *warden = &sim->sidecar.warden;
    AUTO_JSON json_t *order = json_incref(warden->mover.order);
    AUTO(plan) plan = {0};
    enum licence licence = fault(sim) && one_in(sim, 4) ? LICENCE_RAY : LICENCE_WRITE;
    struct step_report step = cluster_step(warden, &plan, licence, sidecar_clock(sim));
    sim->reach->plans++;
    if (step.new_role) {
        TRACE(sim, "raywarden: %s", warden->role == ROLE_ACTING ? "acts" : "waits for the Lease");
        sim->reach->feats[FEAT_LEASE_LOST] += warden->role == ROLE_WAITING;
        sim->sidecar.able_since = 0;
        sim->job.abandoned |= sim->job.hung;
        job_wake(sim);
    }
    if (step.new_role && warden->role == ROLE_ACTING)
        view_relist_pods(sim);
    if (licence == LICENCE_RAY || warden->role == ROLE_WAITING)
        within(sim, licence == LICENCE_RAY ? 50 : 5 * SECOND, sidecar_reconcile);
    if (!step.acted) {
        sim->sidecar.able_since = 0;
        return;
    }

    check_lease(sim);
    follow_plan(sim, &plan);
    follow_moves(sim, order);
    if (step.action)
        note_decision(sim, step.action);
    if (!plan.actions.count)
        note_rest(sim);
    send_all(sim, 0);
}

void sidecar_reconcile(struct sim *sim, int unused)
{
    (void)unused;
    struct sidecar *sidecar = &sim->sidecar;
    struct world *world = &sim->view.world;
    world->uptime = sim->now;
    /* The real one would have been polling all the while that this one slept. */
    if ((poll_is_due(sim) || sim->view.polling) && !(poll_is_due(sim) && view_ask_ray(sim)) &&
        sim->calm)
        return;

    catch_up_with_mover(sim);

    lease_catch_up(sim);

    /* While an action is under way a step is seldom of use, and most of a history's time. */
    bool at_risk = false;
    FOR_EACH_NODE (node, sim)
        at_risk |= node->alive && node->seen_unheld;
    if (!writes_are_busy(&sidecar->warden.writes) || at_risk || sidecar->warden.mover.order ||
        one_in(sim, 8))
        take_step(sim);
    if (sidecar->ray_changed && sim->gcs_up && !sim->view.polling)
        within(sim, MAX(sidecar->next_poll, sim->view.asked_at + SECOND) - sim->now,
               sidecar_reconcile);
}

void sidecar_start(struct sim *sim, int unused)
{
    (void)unused;
    struct sidecar *sidecar = &sim->sidecar;
    if (sidecar->running || !sim->pods[sim->head].exists)
        return;
    *sidecar = (struct sidecar){0};
    sidecar->running = true;
    sidecar->lag = pick(sim, SECOND);
    warden_init(&sidecar->warden, &sim->view.world, false, sim->random);
    FORMAT(sidecar->identity, "pod-%d", pick(sim, 2));
    if (sim->attached)
        sidecar->warden.lease = (struct lease){"lease", sidecar->identity};
    TRACE(sim, "raywarden: starts, with its clock %d ms behind", (int)sidecar->lag);
    sim->view.world.lease = sidecar->warden.lease.name;
    sim->view.world.own_pod = sim->attached ? "" : sim->pods[sim->head].name;
    view_interrupt(sim);
}

void sidecar_stop(struct sim *sim)
{
    struct sidecar *sidecar = &sim->sidecar;
    handler *const handlers[] = {sidecar_reconcile, wake_up,       take_write,       take_answer,
                                 send_all,          send_to_mover, take_mover_answer};
    if (!sidecar->running)
        return;
    TRACE(sim, "raywarden: is killed");
    sim->reach->feats[FEAT_CRASH_MID_ACTION] +=
        sidecar->warden.writes.acting && sidecar->warden.writes.next;
    sidecar->running = false;
    warden_clear(&sidecar->warden);
    json_decref(sidecar->sent_order);
    forget_losses(sim, false);
    sim->job.abandoned = sim->job.hung;
    job_wake(sim);
    for (size_t i = 0; i < LENGTH(handlers); i++)
        cancel(sim, handlers[i]);
    view_clear(sim);
}
