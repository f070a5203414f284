/* What canaries and healing promise, checked against the ground truth as in promises.c. */
#include "tests/sim/sim.h"

/* The record's boundary is cut to the second, by a clock that lags. */
#define BOUNDARY_SLACK (3 * SECOND)

#define LARGEST_SKEW (22 * SECOND)

bool has_canary(const struct spec *spec, const struct group_spec *group)
{
    return setting(spec, group->id, CANARY)->value >= 0 &&
           spec->promoted[group->id] != 1 + group->template;
}

bool may_be_healed(struct sim *sim, const struct spec *spec, const struct fake_pod *pod)
{
    millis patience = setting(spec, pod->group, HEAL)->value * SECOND;
    millis since = sim->decision.nodes_at - patience + LARGEST_SKEW;
    FOR_EACH_NODE (node, sim)
        if (node->pod == pod->id && node->born_at < sim->decision.nodes_at &&
            (node->alive || node->died_at > since))
            return false;
    return patience && pod->born_at <= since;
}

static bool is_surely_new(const struct group_spec *group, const struct fake_pod *pod)
{
    return pod->template == group->template && !pod->doubtful && !(pod->adoptable && *pod->stamp) &&
           pod->born_at > group->recorded_at + BOUNDARY_SLACK;
}

/* An annotation whose answer was lost is followed by no drain, and is taken off again. */
static bool is_going(struct sim *sim, const struct fake_pod *pod, const struct fake_pod *chosen)
{
    bool both_dead = !node_of(sim, pod) && !node_of(sim, chosen);
    return pod->stored.drain_annotated_at &&
           (!both_dead || sim->view.pods[pod->id].pod.drain_annotated_at) &&
           (pod->chosen_at == sim->decision.at || !was_schedulable(sim, pod));
}

void check_canary(struct sim *sim, struct spec *spec, const struct group_spec *group,
                  const struct fake_pod *chosen, int size, int largest_size)
{
    const struct choice *canary = setting(spec, group->id, CANARY);
    int allowed = canary->percent ? (largest_size * canary->value + 99) / 100 : canary->value;
    int staying = 0;
    FOR_EACH_POD (pod, sim)
        staying += pod->group == group->id && pod->id == pod->replica &&
                   pod->replica != chosen->replica && !is_surely_new(group, pod) &&
                   (!pod->deleted_at || pod->deleted_at >= sim->decision.pods_at) &&
                   !is_going(sim, pod, chosen);
    sim->reach->feats[FEAT_CANARY_CHOSEN]++;
    REQUIRE(sim, staying >= size - allowed, "P3: %s goes past the canary, and leaves %d of %d",
            chosen->name, staying, size);
}

void check_new_workers(struct sim *sim, struct spec *spec, const struct group_spec *group,
                       const struct fake_pod *chosen)
{
    FOR_EACH_POD (pod, sim)
        REQUIRE(sim,
                pod->group != group->id || pod->template != BAD_IMAGE ||
                    !is_surely_new(group, pod) || may_be_due(sim, spec, pod) || !pod->failed_at ||
                    pod->failed_at >= sim->decision.pods_at || pod->ever_pending_deletion ||
                    pod->stored.drain_annotated_at,
                "P3: %s is drained, though the new %s cannot start", chosen->name, pod->name);
}
