#include "agent/group/scaling.h"

#include "agent/group/record.h"
#include "agent/model/names.h"

static bool may_scale(const struct cluster *cluster, const struct group *group, int replicas,
                      struct error *error)
{
    if (cluster->autoscaled)
        return fail(error, "Ray's autoscaler sets the replicas of %s, and removes only idle "
                           "workers; change minReplicas", group->name);
    if (cluster->under_kueue)
        return fail(error, "Kueue would suspend %s for a change of replicas", cluster->object.name);
    if (replicas < group->min_replicas)
        return fail(error, "%s has a minReplicas of %d; lower that first", group->name,
                    group->min_replicas);
    return replicas <= group->max_replicas ||
           fail(error, "%s has a maxReplicas of %d; raise that first", group->name,
                group->max_replicas);
}

static bool name_groups(const struct cluster *cluster, const char *name, struct error *error)
{
    AUTO(text) names = {0};
    FOR_EACH (group, cluster->groups)
        text_join(&names, ", ", "%s", group->name);
    return fail(error, "%s has no worker group \"%.*s\"; it has: %s", cluster->object.name,
                AT_MOST(80, name), names.length ? names.data : "none");
}

json_t *scaling_patch(const struct cluster *cluster, const char *name, int replicas, millis now,
                      struct error *error)
{
    const struct group *group = cluster_group(cluster, name);
    if (!(group ? may_scale(cluster, group, replicas, error) : name_groups(cluster, name, error)))
        return NULL;
    AUTO(record) record = {0};
    record_read(&record, cluster);
    if (!cluster->record || record.newer) {
        fail(error, "%s has no record of a raywarden like this one; see `raywarden status`",
             cluster->object.name);
        return NULL;
    }

    long index = group - cluster->groups.items;
    bool shrinks = replicas < group_size(group, group->replicas);
    record.groups.items[index].surge =
        (struct surge){replicas, shrinks ? group->replicas : 0, now + SECOND, .scaled = true};
    AUTO_FREE char *stored = record_format(&record, cluster);
    json_t *patch = json_pack("[{ss ss ss} {ss ss ss}]", "op", "replace", "path",
                              "/metadata/resourceVersion", "value", cluster->object.version, "op",
                              "add", "path", RECORD_POINTER, "value", stored);
    if (!shrinks)
        json_array_append_new(
            patch, json_pack("{ss so si}", "op", "add", "path",
                             json_sprintf("/spec/workerGroupSpecs/%ld/replicas", index), "value",
                             replicas));
    return patch;
}
