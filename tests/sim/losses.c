/* P1: all destroyed work has a cause that the promise permits, and an Event. Every way in which the
 * fake Ray can lose work ends here. */
#include "tests/sim/sim.h"

#define PRECIOUS (1U << DRIVERS | 1U << OWNED)

/* Those that GCS itself shows, even once the node is dead. */
#define SHOWN_BY_GCS (((1U << (OBJECTS + 1)) - 1) & ~(1U << KEEPER))

static unsigned loads_of(const struct fake_node *node)
{
    unsigned loads = 0;
    for (enum load load = 0; load < LOADS; load++)
        loads |= node->since[load] ? 1U << load : 0;
    return loads;
}

/* A keeper's end loses nothing yet, and a result that has a copy outlives its node. */
static unsigned loads_at_stake(const struct fake_node *node)
{
    bool safe =
        node->copied && node->keeper && node->keeper->since[KEEPER] && !node->keeper->hollow;
    return loads_of(node) & ~(1U << KEEPER) & ~(safe ? 1U << OBJECTS : 0);
}

unsigned loads_forfeited(struct sim *sim, const struct spec *spec, const struct fake_pod *pod)
{
    millis chosen_at = replica_chosen_at(sim, pod);
    if (is_given_up(sim, pod))
        return ~0U;
    if (!chosen_at || !setting(spec, pod->group, FORCE)->value ||
        settings_are_invalid(spec, pod->group) ||
        sim->now < chosen_at + setting(spec, pod->group, TIMEOUT)->value * SECOND)
        return 0;
    return setting(spec, pod->group, WHEN)->value == WHEN_ALWAYS ? ~0U : ~PRECIOUS;
}

void check_release(struct sim *sim, struct fake_node *node, unsigned forfeited, millis reported_at,
                   millis looked_at)
{
    const char *name = sim->pods[node->pod].name;
    bool copied = node->copied && (node->keeper || node->copy_lost_at >= reported_at);
    REQUIRE(sim, node->draining, "P1: %s is let go while it still takes work", name);
    for (enum load load = 0; load < LOADS; load++) {
        /* What a forfeited task leaves behind is forfeited with it. */
        bool of_forfeited_task = forfeited & 1U << TASKS && node->since[load] >= looked_at;
        bool may_go = forfeited & 1U << load || of_forfeited_task || (load == OBJECTS && copied);
        REQUIRE(sim, !node->since[load] || may_go, "P1: %s is let go with %s", name,
                load_names[load]);
    }
    node->released = true;
    node->forfeited = forfeited;
    node->released_at = MIN(reported_at ? reported_at : looked_at, looked_at);
}

static bool is_forfeited(const struct fake_node *node, enum load load)
{
    return node->forfeited & 1U << load ||
           (node->forfeited & 1U << TASKS && node->since[load] >= node->released_at);
}

static enum loss permit_for_kill(const struct fake_pod *pod, const struct fake_node *node,
                                 enum load load)
{
    bool hook_left_early = pod->hook_left_at && pod->hook_result != DRAIN_TIMED_OUT;
    if (node->released && is_forfeited(node, load))
        return LOST_BY_FORCE;
    if (node->released && load == OBJECTS && node->copied)
        return LOST_WITH_ITS_COPY;
    if (!pod->removed_at && !hook_left_early)
        return LOST_AT_DEADLINE;
    if (node->born_at >= (hook_left_early ? pod->hook_looked_at : pod->removed_at))
        return LOST_BY_JOINING_LATE;
    if (pod->hook_result == DRAIN_NO_GCS && node->since[load] >= pod->hook_looked_at)
        return LOST_WITHOUT_GCS;
    return LOST_UNPERMITTED;
}

static void destroy(struct sim *sim, struct fake_node *node, enum load load, enum loss loss,
                    bool knowable)
{
    struct fake_pod *pod = &sim->pods[node->pod];
    TRACE(sim, "ray: %s loses %s: %s", pod->name, load_names[load], loss_names[loss]);
    REQUIRE(sim, loss != LOST_UNPERMITTED, "P1: %s loses %s, and nothing permits that", pod->name,
            load_names[load]);
    sim->reach->losses[loss]++;
    node->awaits_event |= knowable && sim->sidecar.running && !node->warned;
}

/* Whether a raywarden that starts later can tell of its loss. */
static bool is_kept_by_gcs(const struct fake_node *node)
{
    return !node->forgotten && node->killed_with & SHOWN_BY_GCS & ~(1U << OBJECTS);
}

void check_kill(struct sim *sim, struct fake_node *node)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    node->killed_with = loads_at_stake(node);
    unsigned shown = node->seen_leaving ? node->seen | SHOWN_BY_GCS : 0;
    for (enum load load = 0; pod->group >= 0 && load < LOADS; load++)
        if (loads_at_stake(node) & 1U << load)
            destroy(sim, node, load, permit_for_kill(pod, node, load),
                    shown & 1U << load && sim->now >= node->since[load] + SECOND &&
                        !(load == OBJECTS && node->told_copied));
    node->awaits_event |=
        pod->group >= 0 && !sim->sidecar.running && !node->warned && is_kept_by_gcs(node);
}

void check_end_of_drain(struct sim *sim, struct fake_node *node)
{
    for (enum load load = 0; load < LOADS; load++)
        if (loads_at_stake(node) & 1U << load)
            destroy(sim, node, load, is_forfeited(node, load) ? LOST_BY_FORCE : node->unheld,
                    node->seen_unheld & (1U << load | 1U << TASKS));
}

void note_inspection(struct sim *sim, struct fake_node *node)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    if (sim->view.pods[pod->id].pod.deletion_timestamp)
        node->seen = loads_of(node);
}

void note_event(struct sim *sim, const char *pod)
{
    FOR_EACH_NODE (node, sim) {
        if (same(sim->pods[node->pod].name, pod)) {
            sim->reach->feats[FEAT_LOSS_REPORTED] += node->awaits_event;
            node->awaits_event = false;
            node->warned = true;
        }
    }
}

void forget_losses(struct sim *sim, bool by_gcs)
{
    FOR_EACH_NODE (node, sim) {
        node->awaits_event &= !by_gcs && is_kept_by_gcs(node);
        node->seen_leaving = false;
        node->seen = node->seen_unheld = 0;
    }
}

void check_losses_were_reported(struct sim *sim)
{
    FOR_EACH_NODE (node, sim)
        REQUIRE(sim, !node->awaits_event, "P1: %s has lost work, and no Event says so",
                sim->pods[node->pod].name);
}

const char *const loss_names[LOSSES] = {
    [LOST_UNPERMITTED] = "for no cause",
    [LOST_AT_DEADLINE] = "at someone else's deadline",
    [LOST_BY_FORCE] = "by a timeout or --now",
    [LOST_WITH_ITS_COPY] = "after its copy was lost",
    [LOST_BY_JOINING_LATE] = "on a node that joined late",
    [LOST_WITHOUT_GCS] = "as the hook gave up on GCS",
    [LOST_TO_FOREIGN_DRAIN] = "to another's unheld drain",
    [LOST_TO_LATE_WORK] = "as GCS dropped the hold of a node that had shown no job",
    [LOST_TO_SILENT_RAY] = "as Ray took no hold in time",
};
