/* Drives the real planner and the real steps by the rules of the executor and the drainer. It
 * plans when something changes and at growing intervals after that, not several times a second. */
#include <pb_decode.h>

#include "ray.pb.h"
#include "tests/sim/sim.h"

#define RESEND_TIME (3 * SECOND)

/* After a sleep this long, every timeout in a history has passed. */
#define LONGEST_POLL (15 * MINUTE)

static handler reconcile, take_step;

millis sidecar_clock(const struct sim *sim)
{
    return sim->now - sim->sidecar.lag;
}

static void wake_within(struct sim *sim, millis delay)
{
    sim->sidecar.poll = 2 * SECOND;
    if (sim->sidecar.running)
        within(sim, delay, reconcile);
}

void sidecar_wake(struct sim *sim)
{
    wake_within(sim, !sim->calm && one_in(sim, 8) ? 0 : 100);
}

static bool poll_is_due(const struct sim *sim)
{
    return sim->now >= sim->view.nodes_at + sim->sidecar.pace;
}

void sidecar_before_ray_changes(struct sim *sim)
{
    /* The worst moment for a poll is just before a change. */
    if (sim->sidecar.running && poll_is_due(sim) && !sim->calm && one_in(sim, 2))
        view_ask_ray(sim);
    sim->sidecar.ray_changed = true;
    wake_within(sim, MAX(150, sim->view.nodes_at + sim->sidecar.pace - sim->now));
}

static int id_of_group(const struct group *group)
{
    int id = 0;
    while (id < GROUPS && (!group || group->name != group_names[id]))
        id++;
    return id;
}

/* ---- The executor ---- */

static void end_action(struct sim *sim, enum step_result ending)
{
    struct sidecar *sidecar = &sim->sidecar;
    struct backoff *setback = &sidecar->setbacks[sim->decision.kind][sim->decision.group];
    sidecar->acting = false;
    sidecar->ended_at = sim->now;
    if (ending == STEP_DONE) {
        *setback = (struct backoff){0};
        sim->reach->actions[sim->decision.kind]++;
        sidecar_wake(sim);
    } else if (ending == STEP_RACED) {
        setback->until = sim->now + SECOND / 20;
        sim->reach->feats[FEAT_CONFLICT]++;
        within(sim, sidecar->poll / 16, reconcile);
    } else {
        backoff_lengthen(setback, 8 * SECOND, (uint64_t)pick(sim, 8000), sim->now);
        within(sim, 0, reconcile); /* another action may be waiting */
    }
}

static void continue_action(struct sim *sim)
{
    struct sidecar *sidecar = &sim->sidecar;
    const struct step *step = &sidecar->steps.items[sidecar->next];
    if (sidecar->next == sidecar->steps.count) {
        end_action(sim, STEP_DONE);
    } else if (step->kind != STEP_DRAIN) {
        after(sim, span(sim, 1, fault(sim) ? 10 * SECOND : 20), take_step, 0);
    } else if (step[-1].kind != STEP_DRAIN && sim->now > sim->decision.at + DECISION_LIFETIME) {
        TRACE(sim, "raywarden: too late to drain");
        end_action(sim, STEP_FAILED);
    } else {
        after(sim, span(sim, 1, fault(sim) ? DECISION_LIFETIME : 20), take_step, 0);
    }
}

static void send_request(struct sim *sim, struct step *step)
{
    int version = 0;
    bool arrives = sim->now >= sim->api_down_until && !(fault(sim) && one_in(sim, 4));
    if (sim->tracing) {
        AUTO(text) body = {0};
        text_add_json(&body, step->request.body);
        trace(sim, "raywarden: %s%s %s %s", step->request.dry_run ? "rehearses " : "",
              step->request.verb, step->name, text_string(&body));
    }
    int status = arrives ? api_serve(sim, &step->request, &version) : 0;
    if (status == 200 && fault(sim)) {
        sim->reach->feats[FEAT_LOST_REPLY] += step->kind == STEP_WRITE;
        status = 0;
    }
    if (status != 200)
        TRACE(sim, status ? "  answer: %d" : "  no answer", status);
    if (step->request.subresource)
        sim->sidecar.eviction_refused[sim->decision.group] = status == 429;
    sim->reach->feats[FEAT_EVICTION_REFUSED] += status == 429;

    char version_text[12];
    FORMAT(version_text, "%d", version);
    enum step_result result =
        step_conclude(step, (struct step_answer){status, version_text, step->name});
    if (result == STEP_RACED && step->kind == STEP_ABSENT) {
        sim->sidecar.met_at[pod_named(sim, step->name)->id] = sim->now;
        within(sim, SECOND / 4, reconcile);
    }
    if (result == STEP_DONE)
        continue_action(sim);
    else
        end_action(sim, result);
}

static void send_drain(struct sim *sim, const struct step *step)
{
    wire_DrainRequest request = {0};
    pb_istream_t stream = pb_istream_from_buffer(step->drain.bytes, step->drain.size);
    if (!pb_decode(&stream, wire_DrainRequest_fields, &request))
        abort();
    struct fake_node *node = &sim->nodes[request.node[0]];
    bool only_if_idle = request.reason == wire_DrainRequest_IF_IDLE;
    enum drain_result result = fault(sim) ? DRAIN_FAILED : ray_drain(sim, node, only_if_idle);
    TRACE(sim, "raywarden: drains node %d of %s%s: %s", request.node[0], step->name,
          only_if_idle ? " if idle" : "",
          (const char *[]){"accepted", "refused", "failed"}[result]);
    if (result == DRAIN_ACCEPTED)
        check_chosen_drain(sim, node, step[-1].kind != STEP_DRAIN);
    sim->reach->feats[FEAT_DRAIN_REFUSED] += result == DRAIN_REFUSED;
    sim->view.world.ray.stirred_at = sidecar_clock(sim);

    if (result == DRAIN_ACCEPTED && !fault(sim))
        continue_action(sim);
    else
        end_action(sim, result == DRAIN_REFUSED ? STEP_RACED : STEP_FAILED);
}

static void take_step(struct sim *sim, int unused)
{
    (void)unused;
    users_interfere(sim);
    if (!sim->sidecar.running)
        return;
    if (!sim->sidecar.next) {
        sim->decision.asked_at = sim->now;
        sim->decision.spec = sim->spec;
    }
    struct step *step = &sim->sidecar.steps.items[sim->sidecar.next++];
    if (step->kind == STEP_DRAIN)
        send_drain(sim, step);
    else
        send_request(sim, step);
}

static bool executor_is_busy(struct sim *sim)
{
    struct sidecar *sidecar = &sim->sidecar;
    if (sidecar->acting)
        return true;
    if (sim->now < sidecar->ended_at + WRITE_REFLECTION_TIME &&
        !steps_are_reflected(&sidecar->steps, sidecar->next))
        return true;
    steps_clear(&sidecar->steps);
    sidecar->next = 0;
    return false;
}

/* Leaves out the names that were lately found to exist. Returns whether anything is left to do. */
static bool skip_strangers(struct sim *sim, struct action *action)
{
    size_t planned = action->names.count;
    size_t kept = 0;
    FOR_EACH (name, action->names)
        if (sim->now > sim->sidecar.met_at[pod_named(sim, *name)->id] + STRANGER_TIME)
            action->names.items[kept++] = *name;
    action->names.count = kept;
    return kept || !planned;
}

static void run_executor(struct sim *sim, const struct plan *plan)
{
    struct decision *decision = &sim->decision;
    FOR_EACH (action, plan->actions) {
        int group = id_of_group(action->group);
        if (action->kind == ACTION_DRAIN ||
            sim->now < sim->sidecar.setbacks[action->kind][group].until ||
            !skip_strangers(sim, action))
            continue;
        TRACE(sim, "raywarden: decides to %s%s%s", action_name(action->kind),
              *action->cause ? ": " : "", action->cause);
        decision->kind = action->kind;
        decision->group = group;
        decision->at = sim->now;
        decision->pods_at = view_pods_at(sim);
        decision->nodes_at = sim->view.world.ray.seen_at ? sim->view.nodes_at : 0;
        decision->tenants_at = sim->view.tenants_at;
        decision->pdb_minimum = MIN(sim->pdb.min_available, sim->view.pdb.desired);
        steps_make(&sim->sidecar.steps, &sim->view.world, action);
        sim->sidecar.acting = true;
        continue_action(sim);
        return;
    }
}

/* ---- The drainer ---- */

static void drain_worker(struct sim *sim, const struct worker *worker)
{
    FOR_EACH (seen, worker->nodes) {
        int id = seen->id.bytes[0];
        if (seen->draining || sim->now < sim->sidecar.asked_at[id] + RESEND_TIME)
            continue;
        TRACE(sim, "raywarden: drains node %d of %s, which is going anyway", id, seen->pod);
        sim->sidecar.asked_at[id] = sim->now;
        sim->view.world.ray.stirred_at = sidecar_clock(sim);
        sim->reach->actions[ACTION_DRAIN]++;
        check_drain(sim, &sim->nodes[id]);
        if (!fault(sim))
            ray_drain(sim, &sim->nodes[id], false);
    }
}

static void run_drainer(struct sim *sim, const struct plan *plan)
{
    FOR_EACH (action, plan->actions)
        if (action->kind == ACTION_DRAIN)
            FOR_EACH (worker, action->workers)
                drain_worker(sim, *worker);
}

/* ---- Rounds ---- */

static void follow_plan(struct sim *sim, const struct plan *plan)
{
    struct sidecar *sidecar = &sim->sidecar;
    bool watchful = plan->choosing || !sim->view.world.ray.seen_at;
    FOR_EACH (progress, plan->groups) {
        enum reason *reason = &sidecar->reasons[id_of_group(progress->group)];
        if (*reason != progress->reason || sidecar->poll >= LONGEST_POLL)
            TRACE(sim, "status of %s: %s %s", progress->group->name, reason_name(progress->reason),
                  text_string(&progress->detail));
        sim->reach->reasons[progress->reason] += *reason != progress->reason;
        *reason = progress->reason;
        watchful |= !progress->done;
    }
    sidecar->wants_tenants = plan->choosing || plan->draining;
    sidecar->pace = watchful ? SECOND : 5 * SECOND;
    if (plan->draining)
        sidecar->pace = fault(sim) ? 2 * SECOND : SECOND / 4;
}

static void reconcile(struct sim *sim, int unused)
{
    (void)unused;
    struct sidecar *sidecar = &sim->sidecar;
    const struct world *world = &sim->view.world;
    if (poll_is_due(sim))
        view_ask_ray(sim);

    /* While an action is under way only the drainer has a use for a plan. */
    bool busy = executor_is_busy(sim);
    if (world->clusters.synced && (!busy || one_in(sim, 8))) {
        AUTO(plan) plan = {0};
        plan_make(&plan, world, sidecar_clock(sim));
        sim->reach->plans++;
        follow_plan(sim, &plan);
        run_drainer(sim, &plan);
        if (!busy)
            run_executor(sim, &plan);
        if (!plan.actions.count)
            note_rest(sim);
    }

    if (sidecar->ray_changed && sim->gcs_up) {
        within(sim, sim->view.nodes_at + sidecar->pace - sim->now, reconcile);
    } else if (sidecar->poll < 8 * LONGEST_POLL) {
        within(sim, sidecar->poll + pick(sim, (int)sidecar->poll), reconcile);
        sidecar->poll *= 5;
    }
}

void sidecar_start(struct sim *sim, int unused)
{
    (void)unused;
    if (sim->sidecar.running || !sim->pods[sim->head].exists)
        return;
    sim->sidecar = (struct sidecar){.running = true, .lag = pick(sim, SECOND)};
    TRACE(sim, "raywarden: starts, with its clock %d ms behind", (int)sim->sidecar.lag);
    sim->view.world.own_pod = sim->pods[sim->head].name;
    view_interrupt(sim);
}

void sidecar_stop(struct sim *sim)
{
    if (!sim->sidecar.running)
        return;
    TRACE(sim, "raywarden: is killed");
    sim->reach->feats[FEAT_CRASH_MID_ACTION] += sim->sidecar.acting && sim->sidecar.next;
    sim->sidecar.running = false;
    steps_clear(&sim->sidecar.steps);
    cancel(sim, reconcile);
    cancel(sim, take_step);
    view_clear(sim);
}
