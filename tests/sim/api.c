/* The fake API server's objects, and who hears of a change to them. */
#include "tests/sim/sim.h"

const char *const group_names[GROUPS] = {"cpu", "gpu", "tpu"};
const char *const host_names[HOSTS] = {"host-a", "host-b", "host-c"};
const char *const ray_versions[2] = {"2.54.0", "2.55.0"};

static const char *const worker_labels[GROUPS] = {
    "\nray.io/cluster=" CLUSTER "\nray.io/node-type=worker\nray.io/group=cpu\n",
    "\nray.io/cluster=" CLUSTER "\nray.io/node-type=worker\nray.io/group=gpu\n",
    "\nray.io/cluster=" CLUSTER "\nray.io/node-type=worker\nray.io/group=tpu\n",
};

struct group_spec *spec_group(struct spec *spec, int id)
{
    FOR_EACH_GROUP (group, spec)
        if (group->id == id)
            return group;
    return NULL;
}

const struct group_spec *group_or_removed(struct spec *spec, int id)
{
    static const struct group_spec removed[GROUPS] = {{0}, {1}, {2}};
    return id < 0 ? NULL : spec_group(spec, id) ?: &removed[id];
}

int spec_size(const struct group_spec *group, int replicas)
{
    return group->suspended ? 0 : MIN(MAX(replicas, group->min), group->max);
}

bool is_surged(const struct sim *sim, const struct group_spec *group)
{
    return sim->autoscaler ? group->min != group->wanted_min : group->replicas != group->wanted;
}

bool spec_lists(const struct group_spec *group, int pod)
{
    for (int i = 0; i < group->listed_count; i++)
        if (group->listed[i] == pod)
            return true;
    return false;
}

void spec_add_listed(struct group_spec *group, int pod)
{
    if (group->listed_count == MAX_LISTED)
        abort();
    group->listed[group->listed_count++] = pod;
}

/* Hashing is left to the unit tests: a template's hash is its number. */
struct revision template_revision(int template)
{
    struct revision revision = {"0000000000000000"};
    revision.hash[0] = (char)('0' + template);
    return revision;
}

int spec_recorded_template(const struct spec *spec, int group)
{
    const char *entry = strstr(spec->record, group_names[group]);
    const char *hash = entry ? strstr(entry, "\"hash\":\"") : NULL;
    return hash ? hash[strlen("\"hash\":\"")] - '0' : -1;
}

static void trace_spec(struct sim *sim)
{
    AUTO(text) line = {0};
    FOR_EACH_GROUP (group, &sim->spec) {
        text_printf(&line, " %s{template %d, replicas %d of %d..%d%s", group_names[group->id],
                    group->template, group->replicas, group->min, group->max,
                    group->suspended ? ", suspended" : "");
        for (int i = 0; i < group->listed_count; i++)
            text_printf(&line, "%s %s", i ? "" : ", lists", sim->pods[group->listed[i]].name);
        text_add(&line, "}");
    }
    trace(sim, "  cluster v%d:%s", sim->spec.version, text_string(&line));
}

void spec_changed(struct sim *sim)
{
    sim->spec.version++;
    if (sim->tracing)
        trace_spec(sim);
    note_doubts(sim);
    watch_spec(sim);
    operator_wake(sim);
    if (sim->self_healing)
        within(sim, span(sim, SECOND, MINUTE), users_heal_drift);
}

void groups_changed_by_other(struct sim *sim)
{
    sim->spec.claimed = false;
    sim->spec.written_at = whole_seconds(sim->now);
    spec_changed(sim);
}

static int pick_host(struct sim *sim)
{
    int host = pick(sim, HOSTS);
    /* Some pods tolerate a notice. */
    return sim->machines[host].sign && !one_in(sim, 4) ? (host + 1) % HOSTS : host;
}

struct fake_pod *pod_add(struct sim *sim, enum pod_role role, int group, int replica)
{
    static struct launch launch = {.operator_version = ""};
    REQUIRE(sim, sim->pod_count < MAX_PODS, "P2: pods are replaced without end");
    int id = sim->pod_count < MAX_PODS ? sim->pod_count++ : MAX_PODS - 1;
    struct fake_pod *pod = &sim->pods[id];
    *pod = (struct fake_pod){
        .id = id,
        .exists = true,
        .group = group,
        .replica = role == POD_WORKER && replica < 0 ? id : replica,
        .template =
            role == POD_WORKER ? spec_group(&sim->spec, group)->template : sim->spec.head_template,
        .ray_version = sim->spec.ray_version,
        .host = pick_host(sim),
        .born_at = sim->now,
    };
    pod->skew = sim->skewed ? 20 * SECOND * (pod->host - 1) : 0;
    /* The letter makes the order of names differ from that of creation. */
    FORMAT(pod->name, CLUSTER "%c%d", role == POD_HEAD ? 'H' : 'a' + pick(sim, 26), id);
    FORMAT(pod->replica_name, "%s-replica", sim->pods[MAX(pod->replica, 0)].name);
    pod->stored = (struct pod){
        .object = {pod->name, pod->name},
        .role = role,
        .owned = true,
        .image = 1 + (uint32_t)pod->ray_version,
        .group = (char *)(group < 0 ? "headgroup" : group_names[group]),
        .replica = group >= 0 && sim->hosts[group] > 1 ? pod->replica_name : pod->name,
        .ip = "",
        .host = (char *)host_names[pod->host],
        .labels = (char *)(group < 0 ? "\nray.io/node-type=head\n" : worker_labels[group]),
        .failure = "",
        .failed_image = "",
        .finalizer = "",
        .created_at = whole_seconds(sim->now),
        .unready_since = whole_seconds(sim->now),
        .grace = 30 * SECOND,
        .wait = (sim->hooked ? 24 : 30) * SECOND,
        .hooked = sim->hooked,
        .launch = role == POD_HEAD ? &launch : NULL,
    };
    launch.fault_tolerant = sim->fault_tolerant;
    FOR_EACH_POD (other, sim) /* which could never join it */
        other->ever_doomed |= role == POD_HEAD && other->ray_version != pod->ray_version;
    host_note_pod(sim, pod);
    note_doubts(sim);
    pod_changed(sim, pod);
    return pod;
}

struct fake_pod *pod_named(struct sim *sim, const char *name)
{
    return &sim->pods[strtol(name + strlen(CLUSTER) + 1, NULL, 10)];
}

void pod_changed(struct sim *sim, struct fake_pod *pod)
{
    pod->version++;
    if (pod->stored.role != POD_OTHER)
        watch_pod(sim, pod);
    /* Only of a budget that names the cluster can raywarden tell that its status is far behind. */
    millis longest_lag = sim->pdb.group < 0 ? 10 * SECOND : 5 * MINUTE;
    if (sim->pdb.exists)
        within(sim, span(sim, 5, fault(sim) ? longest_lag : 50), pdb_update_status);
}

bool pod_is_healthy(const struct fake_pod *pod)
{
    return pod->exists && pod->stored.ready_since && !pod->stored.deletion_timestamp;
}

bool pdb_selects(const struct sim *sim, const struct fake_pod *pod)
{
    return sim->pdb.exists && pod->group >= 0 &&
           (sim->pdb.group < 0 || sim->pdb.group == pod->group);
}

int pdb_count_healthy(struct sim *sim)
{
    int healthy = 0;
    FOR_EACH_POD (pod, sim)
        healthy += pdb_selects(sim, pod) && pod_is_healthy(pod);
    return healthy;
}

void pdb_update_status(struct sim *sim, int unused)
{
    (void)unused;
    struct pdb *pdb = &sim->pdb.stored;
    int healthy = pdb_count_healthy(sim);
    int allowed = MAX(0, healthy - sim->pdb.min_available);
    if (pdb->current && pdb->healthy == healthy && pdb->allowed == allowed)
        return;
    pdb->current = true;
    pdb->healthy = healthy;
    pdb->desired = sim->pdb.min_available;
    pdb->allowed = allowed;
    TRACE(sim, "budget controller: %d healthy, %d needed", healthy, pdb->desired);
    watch_others(sim);
}
