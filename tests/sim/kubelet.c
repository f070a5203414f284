/* A fake pod's life. */
#include "tests/sim/sim.h"

/* KubeRay's liveness probe takes this long to restart a container whose raylet is gone. */
#define LIVENESS_TIME (10 * MINUTE)

/* An event about a container carries which boot it is for, so that it lapses with that one. */
static void later(struct sim *sim, millis delay, handler *handle, const struct fake_pod *pod)
{
    after(sim, delay, handle, pod->boots * MAX_PODS + pod->id);
}

static struct fake_pod *still_running(struct sim *sim, int argument)
{
    struct fake_pod *pod = &sim->pods[argument % MAX_PODS];
    return pod->exists && pod->boots == argument / MAX_PODS ? pod : NULL;
}

void pod_set_ready(struct sim *sim, struct fake_pod *pod, bool ready)
{
    if (ready == (pod->stored.ready_since != 0))
        return;
    TRACE(sim, "kubelet: %s is %s", pod->name, ready ? "Ready" : "not Ready");
    if (pod_is_healthy(pod))
        pod->unready_at = sim->now;
    if (!pod->first_ready_at)
        pod->first_ready_at = sim->now;
    pod->stored.ready_since = ready ? whole_seconds(sim->now + pod->skew) : 0;
    pod->stored.unready_since = ready ? 0 : whole_seconds(sim->now + pod->skew);
    pod_changed(sim, pod);
}

static void probe(struct sim *sim, int argument)
{
    struct fake_pod *pod = still_running(sim, argument);
    if (pod)
        pod_set_ready(sim, pod, node_of(sim, pod) != NULL);
}

static void join(struct sim *sim, int argument)
{
    struct fake_pod *pod = still_running(sim, argument);
    if (!pod)
        return;
    if (pod->stored.role == POD_WORKER && !sim->gcs_up) {
        later(sim, 20 * SECOND, join, pod);
    } else if (pod->template != NEVER_JOINS &&
               pod->ray_version == sim->pods[sim->head].ray_version) {
        ray_join(sim, pod);
        later(sim, span(sim, 0, one_in(sim, 4) ? 5 * SECOND : 0), probe, pod);
    }
}

static void run(struct sim *sim, struct fake_pod *pod)
{
    TRACE(sim, "kubelet: %s runs", pod->name);
    pod->stored.failure = "";
    pod->stored.running_since = whole_seconds(sim->now + pod->skew);
    pod_changed(sim, pod);
}

static void boot(struct sim *sim, int argument)
{
    struct fake_pod *pod = still_running(sim, argument);
    if (!pod || pod->stored.deletion_timestamp)
        return;
    if (pod->template == BAD_IMAGE || fault(sim)) {
        TRACE(sim, "kubelet: %s cannot pull its image", pod->name);
        pod->stored.failure = "ImagePullBackOff";
        pod->failed_at = sim->now;
        pod_changed(sim, pod);
        if (pod->template != BAD_IMAGE)
            later(sim, span(sim, SECOND, 5 * MINUTE), boot, pod);
        return;
    }
    run(sim, pod);
    later(sim, span(sim, SECOND, fault(sim) ? 5 * MINUTE : 3 * SECOND), join, pod);
}

/* With full hosts there is room only for as many workers as the user has asked for. */
static bool has_room(struct sim *sim, const struct fake_pod *pod)
{
    const struct group_spec *group = spec_group(&sim->spec, pod->group);
    int others = 0;
    FOR_EACH_POD (each, sim)
        others += each != pod && each->exists && each->group == pod->group && !each->unscheduled;
    return !sim->hosts_full || !group || others < group->wanted * sim->hosts[group->id];
}

void pods_schedule(struct sim *sim)
{
    FOR_EACH_POD (pod, sim)
        if (pod->exists && pod->unscheduled && !pod->stored.deletion_timestamp)
            pod_start(sim, pod);
}

void pod_start(struct sim *sim, struct fake_pod *pod)
{
    bool unscheduled = !has_room(sim, pod);
    if (unscheduled != pod->unscheduled) {
        TRACE(sim, "scheduler: has %sroom for %s", unscheduled ? "no " : "", pod->name);
        pod->unscheduled = unscheduled;
        pod->stored.host = unscheduled ? "" : (char *)host_names[pod->host];
        pod->stored.failure = unscheduled ? "Unschedulable" : "";
        pod_changed(sim, pod);
    }
    if (!unscheduled)
        later(sim, span(sim, 1, fault(sim) ? 5 * MINUTE : SECOND), boot, pod);
}

void pod_start_at_once(struct sim *sim, struct fake_pod *pod)
{
    run(sim, pod);
    ray_join(sim, pod);
    pod_set_ready(sim, pod, true);
}

void pod_crash(struct sim *sim, struct fake_pod *pod)
{
    TRACE(sim, "kubelet: the container of %s ends", pod->name);
    pod->boots++;
    ray_kill(sim, pod, one_in(sim, 2));
    pod_set_ready(sim, pod, false);
    pod->stored.running_since = 0;
    pod->stored.restarted = true;
    pod->stranded = false;
    /* Autoscaler v2 sets restartPolicy to Never. */
    if (sim->autoscaler == 2) {
        pod->stored.failure = "Failed";
        operator_wake(sim);
    } else {
        pod->stored.failure = one_in(sim, 2) ? "CrashLoopBackOff" : "";
        later(sim, span(sim, SECOND, 20 * SECOND), boot, pod);
    }
    pod_changed(sim, pod);
}

void pod_strand(struct sim *sim, struct fake_pod *pod)
{
    TRACE(sim, "kubelet: %s runs on without its raylet", pod->name);
    pod->boots++;
    pod->stranded = true;
    ray_kill(sim, pod, one_in(sim, 2));
    later(sim, 50 * SECOND, probe, pod);
}

static void fail_liveness(struct sim *sim, int argument)
{
    struct fake_pod *pod = still_running(sim, argument);
    if (!pod)
        return;
    /* While its removal is held up this would go on for ever, with nothing new. */
    bool leaving = pod->ever_pending_deletion || pod->stored.replace_now;
    FOR_EACH_POD (host, sim)
        leaving |= host->replica == pod->replica && host->stored.drain_annotated_at;
    if (pod->boots < 3 || !leaving)
        pod_crash(sim, pod);
}

void pod_lose_raylet(struct sim *sim, struct fake_pod *pod)
{
    later(sim, 50 * SECOND, probe, pod);
    later(sim, fault(sim) ? span(sim, 0, 10 * SECOND) : LIVENESS_TIME, fail_liveness, pod);
}

void pod_stop(struct sim *sim, int id)
{
    struct fake_pod *pod = &sim->pods[id];
    if (!pod->exists)
        return;
    TRACE(sim, "kubelet: %s is %s", pod->name, pod->finalizer ? "stuck Terminating" : "gone");
    hook_stop(sim, pod);
    if (node_of(sim, pod))
        check_kill(sim, node_of(sim, pod));
    ray_kill(sim, pod, !fault(sim));
    pod->boots++;
    if (pod->finalizer)
        return;
    pod->exists = false;
    guard_collect(sim, pod);
    pods_schedule(sim);
    pod_changed(sim, pod);
    if (id == sim->head) {
        if (!sim->attached)
            sidecar_stop(sim);
        ray_lose_head(sim);
    }
    operator_wake(sim);
}

void pod_delete(struct sim *sim, struct fake_pod *pod)
{
    if (!pod->exists || pod->stored.deletion_timestamp)
        return;
    TRACE(sim, "  %s is Terminating", pod->name);
    if (pod_is_healthy(pod))
        pod->unready_at = sim->now;
    pod->deleted_at = sim->now;
    pod->stored.drain_ends_at = whole_seconds(sim->now + pod->stored.wait);
    pod->stored.deletion_timestamp = whole_seconds(sim->now + pod->stored.grace);
    note_doubts(sim);
    pod_changed(sim, pod);
    bool running = node_of(sim, pod);
    if (pod->stored.running_since && sim->hooked && pod->group >= 0) {
        hook_start(sim, pod);
        after(sim, pod->stored.grace, pod_stop, pod->id);
    } else {
        after(sim, span(sim, 5, running || fault(sim) ? pod->stored.grace : SECOND), pod_stop,
              pod->id);
    }
}
