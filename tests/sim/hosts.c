/* The Kubernetes nodes, and the notices of their end. */
#include "tests/sim/sim.h"

static const struct sign signs[] = {{CORDON},
                                    {CORDON},
                                    {"karpenter.sh/disrupted"},
                                    {"spot", 2 * MINUTE},
                                    {"spot", 15 * SECOND},
                                    {DELETED, DISTANT_DEADLINE}};

static void announce(struct sim *sim, int id, const struct sign *sign)
{
    struct fake_host *host = &sim->machines[id];
    TRACE(sim, "cloud: %s has %s", host_names[id], sign ? sign->name : "no notice");
    host->sign = sign;
    host->since = sign ? whole_seconds(sim->now) : 0;
    host->version++;
    host->noticed_at = sign ? host->since : host->noticed_at;
    host->doomed_at = sign && sign->time_left ? host->since : host->doomed_at;
    FOR_EACH_POD (pod, sim)
        if (pod->exists)
            host_note_pod(sim, pod);
    watch_others(sim);
}

void host_note_pod(const struct sim *sim, struct fake_pod *pod)
{
    const struct fake_host *host = &sim->machines[pod->host];
    pod->ever_noticed |= pod->stored.created_at <= host->noticed_at;
    pod->ever_doomed |= pod->stored.created_at <= host->doomed_at;
}

/* Only the last source of a resource may be kept open, for subtasks or a driver, and until
 * their end has been seen. */
static void check_drained(struct sim *sim, const struct fake_pod *pod, millis since)
{
    const struct fake_node *node = node_of(sim, pod);
    millis undisturbed_since = MAX(MAX(sim->calm_since, sim->sidecar.able_since), since);
    if (!node || !sim->calm || !sim->sidecar.running || !sim->sidecar.able_since ||
        sim->now < MAX(undisturbed_since, node->born_at) + MINUTE ||
        !sim->view.pods[pod->id].exists)
        return;
    sim->reach->feats[FEAT_CERTAIN_END_MET]++;
    bool had_tasks = node->since[TASKS] || sim->now < node->idle_since + SLOW_POLL_LIFETIME;
    REQUIRE(sim, node->draining || node->since[DRIVERS] || (had_tasks && node->awaits),
            "P1: %s still takes work when its node ends, though that was announced", pod->name);
}

/* Some nodes outlive their notice, and keep it. */
static void end(struct sim *sim, int argument)
{
    int id = argument % HOSTS;
    if (sim->machines[id].version != argument / HOSTS || one_in(sim, 4))
        return;
    TRACE(sim, "cloud: %s ends", host_names[id]);
    FOR_EACH_POD (pod, sim)
        if (pod->exists && pod->host == id && pod->group >= 0 &&
            pod->stored.created_at <= sim->machines[id].since)
            check_drained(sim, pod, sim->machines[id].since);
    FOR_EACH_POD (pod, sim) {
        if (pod->exists && pod->host == id && pod->group >= 0) {
            ray_kill(sim, pod, false);
            pod_delete(sim, pod);
        }
    }
    announce(sim, id, NULL);
}

void hosts_announce(struct sim *sim)
{
    int id = pick(sim, HOSTS);
    const struct fake_host *host = &sim->machines[id];
    bool withdraws = host->sign && !one_in(sim, 3);
    sim->reach->feats[FEAT_NOTICE_WITHDRAWN] += withdraws;
    announce(sim, id, withdraws ? NULL : &signs[pick(sim, LENGTH(signs))]);
    if (host->sign && host->sign->time_left)
        after(sim, MIN(host->sign->time_left, 5 * MINUTE), end, host->version * HOSTS + id);
}
