/* What the fake API server does with a request. It goes by the body alone, so a write has only the
 * preconditions that it really carries. */
#include "agent/model/names.h"
#include "tests/sim/sim.h"

enum { OK = 200, FORBIDDEN = 403, NOT_FOUND = 404, CONFLICT = 409, INVALID = 422, TOO_MANY = 429 };

static bool conflicts(const json_t *precondition, int version)
{
    return precondition && strtol(json_text(precondition), NULL, 10) != version;
}

static void store_record(struct spec *spec, const json_t *value)
{
    if (json_string_length(value) >= sizeof spec->record)
        abort();
    memcpy(spec->record, json_text(value), json_string_length(value) + 1);
}

static int patch_group(struct sim *sim, struct spec *spec, const char *path, const json_t *value)
{
    char *field = NULL;
    long index = strtol(path, &field, 10);
    if (index >= spec->group_count)
        return INVALID;
    struct group_spec *group = &spec->groups[index];
    if (same(field, "/replicas")) {
        group->replicas = (int)json_integer_value(value);
    } else if (same(field, "/minReplicas")) {
        group->min = (int)json_integer_value(value);
    } else if (same(field, "/scaleStrategy") && (value || group->listed_count)) {
        const json_t *names = json_object_get(value, "workersToDelete");
        group->listed_count = 0;
        JSON_FOR_EACH (name, names)
            spec_add_listed(group, pod_named(sim, json_text(name))->id);
    } else {
        return INVALID;
    }
    FOR_EACH_GROUP (each, spec)
        each->applied_at = each->min_applied_at = 0;
    spec->claimed = true;
    spec->written_at = whole_seconds(sim->now);
    return OK;
}

static int apply_operation(struct sim *sim, struct spec *spec, const json_t *operation)
{
    const char *path = json_text(json_object_get(operation, "path"));
    const json_t *value = json_object_get(operation, "value");
    const char *in_groups = after_prefix(path, "/spec/workerGroupSpecs/");
    if (in_groups)
        return patch_group(sim, spec, in_groups, value);
    if (same(path, "/metadata/resourceVersion"))
        return conflicts(value, spec->version) ? CONFLICT : OK;
    if (same(path, "/metadata/annotations/raywarden~1revisions")) {
        store_record(spec, value);
        return OK;
    }
    if (!same(path, "/metadata/managedFields/1/fieldsV1/f:spec/f:workerGroupSpecs") ||
        !sim->spec.claimed)
        return INVALID;
    spec->claimed = false;
    spec->written_at = 0;
    return OK;
}

static int patch_cluster(struct sim *sim, const struct kube_request *request)
{
    struct spec spec = sim->spec;
    if (same(request->patch_type, MERGE_PATCH)) {
        if (conflicts(json_at(request->body, "metadata.resourceVersion"), spec.version))
            return CONFLICT;
        if (json_at(request->body, "spec"))
            service_take_patch(sim, &spec, request->body);
        else
            store_record(&spec, json_at(request->body, "metadata.annotations." KEY_RECORD));
    }
    JSON_FOR_EACH (operation, request->body) {
        int status = apply_operation(sim, &spec, operation);
        if (status != OK)
            return status;
    }
    if (!request->dry_run) {
        check_spec_write(sim, &spec);
        sim->spec = spec;
        spec_changed(sim);
    }
    return OK;
}

static int patch_pod(struct sim *sim, struct fake_pod *pod, const json_t *body)
{
    const json_t *metadata = json_object_get(body, "metadata");
    const json_t *annotations = json_object_get(metadata, "annotations");
    const json_t *stamp = json_object_get(annotations, KEY_REVISION);
    const json_t *mark = json_object_get(annotations, KEY_DRAIN);
    if (conflicts(json_object_get(metadata, "resourceVersion"), pod->version))
        return CONFLICT;
    if (pod->unwritable)
        return FORBIDDEN;

    REQUIRE(sim,
            pod->stored.role == POD_WORKER || !annotations ||
                (pod->stored.role == POD_HEAD && !stamp),
            "P4: %s is annotated, but no worker", pod->name);
    if (!annotations)
        guard_label(sim, pod, json_at(metadata, "labels." LABEL_GUARD));
    if (stamp)
        FORMAT(pod->stamp, "%s", json_text(stamp));
    if (json_is_null(mark))
        pod->stored.drain_annotated_at = 0;
    if (json_is_string(mark)) {
        if (pod->group < 0)
            check_head_annotation(sim, pod);
        else
            check_drain_annotation(sim, pod);
        parse_instant(json_text(mark) + strlen(FORMAT_VERSION), &pod->stored.drain_annotated_at);
    }
    pod_changed(sim, pod);
    return OK;
}

static int evict(struct sim *sim, struct fake_pod *pod, bool dry_run)
{
    struct pdb *pdb = &sim->pdb.stored;
    bool guarded =
        pdb_selects(sim, pod) && pod->stored.running_since && !pod->stored.deletion_timestamp;
    bool costs = guarded && pod->stored.ready_since;
    if (guard_refuses(sim, pod) || (costs && (!pdb->current || pdb->allowed < 1)) ||
        (guarded && !costs && !pdb->spares_unready && pdb->healthy < pdb->desired))
        return TOO_MANY;
    if (!dry_run) {
        if (pod->stored.role == POD_HEAD)
            check_head_eviction(sim, pod);
        else
            check_eviction(sim, pod);
        pdb->allowed -= costs;
        pod_delete(sim, pod);
    }
    return OK;
}

int api_serve(struct sim *sim, const struct kube_request *request, int *version)
{
    int status = OK;
    if (request->resource == &rayclusters) {
        status = request->body ? patch_cluster(sim, request) : OK;
        *version = sim->spec.version;
        return status;
    }

    if (request->resource == &rayservices) {
        *version = sim->service.version;
        return OK;
    }
    if (request->resource == &pdbs) {
        *version = guard_apply(sim, request->body);
        return OK;
    }
    if (request->resource == &kube_nodes) {
        for (int host = 0; host < HOSTS; host++)
            *version += strstr(request->query, host_names[host]) ? sim->machines[host].version : 0;
        return OK;
    }

    struct fake_pod *pod = pod_named(sim, request->name);
    if (!pod->exists)
        return NOT_FOUND;
    if (request->subresource &&
        conflicts(json_at(request->body, "deleteOptions.preconditions.resourceVersion"),
                  pod->version))
        return CONFLICT;
    if (request->subresource)
        status = evict(sim, pod, request->dry_run);
    else if (request->body)
        status = patch_pod(sim, pod, request->body);
    *version = request->subresource ? -1 : pod->version;
    return status;
}
