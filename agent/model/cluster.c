#include "agent/model/cluster.h"

#include <limits.h>

#include "agent/model/hook.h"
#include "agent/model/image.h"
#include "agent/model/names.h"

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

const struct group heads_group = {(char *)HEAD_GROUP, .hosts = 1, .misplaced_key = (char *)""};

json_t *own_annotations(const json_t *annotations)
{
    json_t *own = json_object();
    JSON_FOR_EACH_MEMBER (key, value, annotations)
        if (after_prefix(key, KEY_PREFIX) || strstr(key, "." KEY_PREFIX)) /* a group's */
            json_object_set(own, key, value);
    return own;
}

static void parse_group(struct group *group, const json_t *json, const struct cluster *previous,
                        millis now)
{
    AUTO_JSON json_t *misplaced = own_annotations(json_at(json, "template.metadata.annotations"));
    const char *misplaced_key = json_key_after(misplaced, NULL);
    *group = (struct group){
        .name = duplicate(json_text_at(json, "groupName")),
        .replicas = json_int_at(json, "replicas", 0),
        .min_replicas = json_int_at(json, "minReplicas", 0),
        .max_replicas = json_int_at(json, "maxReplicas", INT_MAX),
        .hosts = MAX(json_int_at(json, "numOfHosts", 1), 1),
        .suspended = json_true_at(json, "suspend"),
        .revision = revision_of(json),
        .revision_seen_at = now,
        .image = image_of(json_at(json, "template.spec")),
        .hook = hook_hash(json_at(json, "template.spec")),
        .listed = json_incref(json_at(json, "scaleStrategy.workersToDelete")),
        .misplaced_key = duplicate(misplaced_key ? misplaced_key : ""),
    };
    COPY_SANITIZED(group->ray_tag, ray_tag_of(json_at(json, "template.spec")));
    const struct group *before = previous ? cluster_group(previous, group->name) : NULL;
    if (before && same(before->revision.hash, group->revision.hash))
        group->revision_seen_at = before->revision_seen_at;
}

static void parse_managed_fields(struct cluster *cluster, const json_t *entries)
{
    cluster->groups_claim = cluster->groups_applier = -1;
    JSON_FOR_EACH (entry, entries) {
        bool own = same(json_text_at(entry, "manager"), FIELD_MANAGER);
        if (own && same(json_text_at(entry, "subresource"), "status") && !cluster->own_status)
            cluster->own_status = json_incref(json_at(entry, "fieldsV1.f:status"));
        if (!json_at(entry, "fieldsV1.f:spec.f:workerGroupSpecs"))
            continue;
        millis written_at = json_instant_at(entry, "time");
        cluster->groups_written_at = MAX(cluster->groups_written_at, written_at);
        if (own)
            cluster->groups_claim = (int)entry_index;
        if (same(json_text_at(entry, "operation"), "Apply"))
            cluster->groups_applier = (int)entry_index;
    }
}

/* An apply that sets `replicas` to what it is already changes nothing in the spec. A server-side
 * one still takes the groups over, and a client-side one stores its manifest. Argo CD does not
 * count, since it is told to ignore `replicas`, and then applies the live value. */
static void find_applies(struct cluster *cluster, const json_t *metadata)
{
    JSON_FOR_EACH (entry, json_at(metadata, "managedFields")) {
        const json_t *annotations = json_at(entry, "fieldsV1.f:metadata.f:annotations");
        bool server_side = same(json_text_at(entry, "operation"), "Apply") &&
                           json_at(entry, "fieldsV1.f:spec.f:workerGroupSpecs");
        if (after_prefix(json_text_at(entry, "manager"), "argocd") ||
            (!server_side && !json_object_get(annotations, "f:" LAST_APPLIED)))
            continue;
        const json_t *stored = json_object_get(json_at(metadata, "annotations"), LAST_APPLIED);
        AUTO_JSON json_t *manifest = server_side ? NULL : json_loads(json_text(stored), 0, NULL);
        FOR_EACH (group, cluster->groups) {
            const json_t *applied =
                json_find(json_at(manifest, "spec.workerGroupSpecs"), "groupName", group->name);
            /* An apply that changes nothing keeps its time, but a surge ends every ownership. */
            millis at = server_side ? INT64_MAX : json_instant_at(entry, "time");
            if (server_side || json_int_at(applied, "replicas", -1) == group->replicas)
                group->applied_at = MAX(group->applied_at, at);
            if (server_side || json_int_at(applied, "minReplicas", -1) == group->min_replicas)
                group->min_applied_at = MAX(group->min_applied_at, at);
        }
    }
}

static void parse_record(struct cluster *cluster)
{
    const char *body = after_prefix(json_text_of(cluster->annotations, KEY_RECORD), FORMAT_VERSION);
    json_decref(cluster->record);
    cluster->record = body ? json_loads(body, 0, NULL) : NULL;
}

void cluster_set_record(struct cluster *cluster, const char *stored)
{
    json_object_set_new(cluster->annotations, KEY_RECORD, json_string(stored));
    parse_record(cluster);
}

static void parse_owner(struct cluster *cluster, const json_t *json)
{
    const json_t *owner =
        json_find(json_at(json, "metadata.ownerReferences"), "kind", "RayService");
    cluster->under_ray_service =
        owner || same(json_label(json, "ray.io/originated-from-crd"), "RayService");
    if (!cluster->under_ray_service)
        return;
    COPY_SANITIZED(cluster->service, owner ? json_text_at(owner, "name")
                                           : json_label(json, "ray.io/originated-from-cr-name"));
    cluster->left_to_service = !json_object_get(cluster->annotations, KEY_UPGRADE);
    cluster->spec = json_incref(json_at(json, "spec"));
}

static void parse_head(struct cluster *cluster, const json_t *head)
{
    const json_t *pod = json_at(head, "template.spec");
    cluster->head_params = json_incref(json_at(head, "rayStartParams"));
    cluster->head_revision = revision_of(head);
    cluster->head_has_sidecar = json_find(json_at(pod, "initContainers"), "name", SIDECAR_NAME);
    COPY_SANITIZED(cluster->head_ray_tag, ray_tag_of(pod));
}

static void parse_cluster(void *object, const json_t *json, const void *previous, millis now)
{
    struct cluster *cluster = object;
    const json_t *metadata = json_at(json, "metadata");
    const json_t *labels = json_at(metadata, "labels");
    const json_t *spec = json_at(json, "spec");

    cluster->status = json_incref(json_at(json, "status"));
    cluster->generation = json_integer_value(json_at(metadata, "generation"));
    cluster->deleting = *json_text_at(metadata, "deletionTimestamp");
    cluster->suspended =
        json_true_at(spec, "suspend") ||
        same(json_text_at(cluster_condition(cluster, "RayClusterSuspending"), "status"), "True");
    cluster->autoscaled = json_true_at(spec, "enableInTreeAutoscaling");
    cluster->recreates = same(json_text_at(spec, "upgradeStrategy.type"), "Recreate");
    cluster->under_kueue = json_object_get(labels, "kueue.x-k8s.io/queue-name") ||
                           after_prefix(json_text_at(spec, "managedBy"), "kueue.x-k8s.io/");
    cluster->annotations = own_annotations(json_at(metadata, "annotations"));
    parse_owner(cluster, json);
    cluster->has_serve_service =
        cluster->under_ray_service ||
        same(json_text_of(json_at(metadata, "annotations"), "ray.io/enable-serve-service"), "true");
    cluster->fault_tolerant =
        json_at(spec, "gcsFaultToleranceOptions") ||
        same_in_any_case(json_text_of(json_at(metadata, "annotations"), "ray.io/ft-enabled"),
                         "true");
    cluster->ray_version = duplicate(json_text_at(spec, "rayVersion"));
    cluster->keeps_head_down = same(
        json_text_of(json_at(metadata, "annotations"), "ray.io/disable-provisioned-head-restart"),
        "true");
    parse_head(cluster, json_at(spec, "headGroupSpec"));
    parse_record(cluster);
    parse_managed_fields(cluster, json_at(metadata, "managedFields"));
    JSON_FOR_EACH (group, json_at(spec, "workerGroupSpecs"))
        parse_group(APPEND(cluster->groups), group, previous, now);
    FOR_EACH (group, cluster->groups) {
        struct group *first = (struct group *)cluster_group(cluster, group->name);
        if (first != group)
            first->repeated = group->repeated = true;
    }
    find_applies(cluster, metadata);
}

static void clear_cluster(void *object)
{
    struct cluster *cluster = object;
    FOR_EACH (group, cluster->groups) {
        free(group->name);
        free(group->misplaced_key);
        json_decref(group->listed);
    }
    free(cluster->groups.items);
    free(cluster->ray_version);
    json_decref(cluster->annotations);
    json_decref(cluster->record);
    json_decref(cluster->spec);
    json_decref(cluster->head_params);
    json_decref(cluster->status);
    json_decref(cluster->own_status);
}

const struct kind cluster_kind = {sizeof(struct cluster), parse_cluster, clear_cluster};

const json_t *cluster_condition(const struct cluster *cluster, const char *type)
{
    return json_find(json_at(cluster->status, "conditions"), "type", type);
}

int group_size(const struct group *group, int replicas)
{
    return group->suspended ? 0 : CLAMP(replicas, group->min_replicas, group->max_replicas);
}

const struct group *cluster_group(const struct cluster *cluster, const char *name)
{
    return FIND(group, cluster->groups, same(group->name, name));
}

const struct group *cluster_typed_group(const struct cluster *cluster, const char *name,
                                        struct error *error)
{
    const struct group *found = FIND(group, cluster->groups, same_in_any_case(group->name, name));
    if (found)
        return cluster_group(cluster, name) ?: found;
    AUTO(text) names = {0};
    FOR_EACH (group, cluster->groups)
        text_join(&names, ", ", "%s", group->name);
    fail(error, "%s has no worker group \"%.*s\"; it has: %s", cluster->object.name,
         AT_MOST(80, name), names.length ? names.data : "none");
    return NULL;
}
