#include "agent/group/scaling.h"

#include "agent/group/record.h"
#include "agent/model/names.h"
#include "agent/model/settings.h"

static bool may_scale(const struct cluster *cluster, const struct group *group, int replicas,
                      struct error *error)
{
    struct settings settings;
    settings_read(&settings, cluster, group);
    if (settings.evict)
        return fail(error, "with " KEY_PREFIX "removal: evict, raywarden never writes the spec");
    if (cluster->autoscaled)
        return fail(error,
                    "Ray's autoscaler sets the replicas of %s, and removes only idle "
                    "workers; change minReplicas",
                    group->name);
    if (cluster->under_kueue)
        return fail(error, "Kueue would suspend %s for a change of replicas", cluster->object.name);
    if (replicas < group->min_replicas)
        return fail(error, "%s has a minReplicas of %d; lower that first", group->name,
                    group->min_replicas);
    return replicas <= group->max_replicas ||
           fail(error, "%s has a maxReplicas of %d; raise that first", group->name,
                group->max_replicas);
}

bool scaling_shrinks(const struct group *group, int replicas)
{
    return replicas < group_size(group, group->replicas);
}

json_t *scaling_patch(const struct cluster *cluster, const struct group *group, int replicas,
                      millis now, struct error *error)
{
    if (!may_scale(cluster, group, replicas, error))
        return NULL;
    AUTO(record) record = {0};
    record_read(&record, cluster);
    if (!cluster->record || record.newer) {
        fail(error, "%s has no record of a raywarden like this one; see `raywarden status`",
             cluster->object.name);
        return NULL;
    }

    /* A later apply undoes it, as it does a surge. So no earlier one may pass for that. */
    long index = group - cluster->groups.items;
    bool shrinks = scaling_shrinks(group, replicas);
    millis since = cluster->groups_applier < 0 ? MAX(now, group->applied_at + SECOND) : now;
    record.groups.items[index].surge =
        (struct surge){replicas, shrinks ? group->replicas : 0, since};
    AUTO_FREE char *stored = record_format(&record, cluster);
    json_t *patch = patch_if_unchanged(&cluster->object);
    json_add_operation(patch, "add", json_string(stored), RECORD_POINTER);
    if (!shrinks)
        json_add_operation(patch, "add", json_integer(replicas),
                           "/spec/workerGroupSpecs/%ld/replicas", index);
    else if (cluster->groups_applier >= 0)
        json_add_operation(patch, "remove", NULL, CLAIM_POINTER, cluster->groups_applier);
    return patch;
}
