#include "agent/apply/steps.h"

#include "agent/model/names.h"

/* Each confirmation is a request, during which the view of Ray grows older. */
#define MAX_CONFIRMED 16

static struct step *add_step(struct steps *steps, enum step_kind kind, const struct table *table,
                             const struct object *object, struct kube_request request)
{
    struct step *step = APPEND(*steps);
    *step = (struct step){kind, request, table, duplicate(object->name),
                          .version = duplicate(object->version)};
    step->request.name = step->name;
    step->request.dry_run = kind == STEP_DRY_RUN;
    step->request.brief = !request.subresource;
    return step;
}

static void confirm_cluster(struct steps *steps, const struct world *world)
{
    add_step(steps, STEP_CONFIRM, &world->clusters, &world_cluster(world)->object,
             (struct kube_request){"get", .resource = &rayclusters});
}

/* A setting that has just been put there, such as a pause, must not be missed. */
static void confirm_ray_service(struct steps *steps, const struct world *world)
{
    const struct ray_service *service = world_ray_service(world);
    if (service)
        add_step(steps, STEP_CONFIRM, &world->ray_services, &service->object,
                 (struct kube_request){"get", .resource = &rayservices});
}

/* `map` is "labels" or "annotations". A NULL value removes the key. */
static void set_metadata(struct steps *steps, const struct resource *resource,
                         const struct table *table, const struct object *object, const char *map,
                         const char *key, const char *value)
{
    json_t *patch = json_pack("{s{ss s{ss?}}}", "metadata", "resourceVersion", object->version, map,
                              key, value);
    add_step(steps, STEP_WRITE, table, object,
             (struct kube_request){"patch", resource, .patch_type = MERGE_PATCH, .body = patch});
}

static void annotate_workers(struct steps *steps, const struct world *world,
                             const struct action *action, const char *key, const char *value)
{
    FOR_EACH (worker, action->workers)
        set_metadata(steps, &pods, &world->pods, &(*worker)->pod->object, "annotations", key,
                     value);
}

/* Returns the patch, to add operations to. */
static json_t *patch_cluster(struct steps *steps, enum step_kind kind, const struct world *world)
{
    const struct object *cluster = &world_cluster(world)->object;
    json_t *patch = patch_if_unchanged(cluster);
    add_step(steps, kind, &world->clusters, cluster,
             (struct kube_request){"patch", &rayclusters, .patch_type = JSON_PATCH, .body = patch});
    return patch;
}

static void patch_group(struct steps *steps, enum step_kind kind, const struct world *world,
                        const struct action *action)
{
    const struct group *group = action->group;
    long index = group - world_cluster(world)->groups.items;
    json_t *patch = patch_cluster(steps, kind, world);
    AUTO_JSON json_t *names = json_array();
    JSON_FOR_EACH (name, group->listed)
        if (!ANY(pruned, action->names, same(*pruned, json_text(name))))
            json_array_append(names, name);
    FOR_EACH (worker, action->workers)
        json_array_append_new(names, json_string((*worker)->pod->object.name));

    /* An empty list goes whole, so that the spec is again what the user's manifest says. */
    if (action->workers.count || action->names.count)
        json_add_operation(patch, json_array_size(names) ? "add" : "remove",
                           json_array_size(names) ? json_pack("{sO}", "workersToDelete", names)
                                                  : NULL,
                           "/spec/workerGroupSpecs/%ld/scaleStrategy", index);
    if (action->record) {
        json_add_operation(patch, "add", json_integer(action->replicas),
                           "/spec/workerGroupSpecs/%ld/replicas", index);
        if (action->min_replicas != group->min_replicas)
            json_add_operation(patch, "add", json_integer(action->min_replicas),
                               "/spec/workerGroupSpecs/%ld/minReplicas", index);
        json_add_operation(patch, "add", json_string(action->record), RECORD_POINTER);
    }
}

/* workerGroupSpecs is an atomic list: whoever patches inside it owns all of it, and the user's next
 * server-side apply would fail. Only a separate patch can give it back. */
static void disown(struct steps *steps, const struct world *world)
{
    json_add_operation(patch_cluster(steps, STEP_WRITE, world), "remove", NULL, CLAIM_POINTER,
                       world_cluster(world)->groups_claim);
}

static void evict(struct steps *steps, enum step_kind kind, const struct world *world,
                  const struct action *action)
{
    confirm_cluster(steps, world);
    FOR_EACH (worker, action->workers) {
        const struct object *pod = &(*worker)->pod->object;
        json_t *eviction =
            json_pack("{ss ss s{ss} s{s{ss ss}}}", "apiVersion", "policy/v1", "kind", "Eviction",
                      "metadata", "name", pod->name, "deleteOptions", "preconditions", "uid",
                      pod->uid, "resourceVersion", pod->version);
        add_step(
            steps, kind, &world->pods, pod,
            (struct kube_request){"create", &pods, .subresource = "eviction", .body = eviction})
            ->guarded = kind == STEP_DRY_RUN && (*worker)->pod->guard;
    }
}

/* No write carries a precondition on a Node, and its ClusterRole allows no `get`. */
static void confirm_notice(struct steps *steps, const struct world *world,
                           const struct notice *notice)
{
    if (ANY(each, *steps, each->table == &world->notices && same(each->name, notice->object.name)))
        return;
    struct step *step =
        add_step(steps, STEP_CONFIRM, &world->notices, &notice->object, (struct kube_request){0});
    text_add(&step->query, "fieldSelector=metadata.name%3D");
    text_add_url_part(&step->query, step->name);
    step->request = (struct kube_request){"list", &kube_nodes, .query = step->query.data};
}

/* Once a replica's pods are annotated, its first node is drained. Only that one may decline: the
 * next plan makes the others follow it. */
static void begin_replica(struct steps *steps, const struct world *world,
                          const struct action *action, const struct worker *const *first,
                          const struct worker *const *end)
{
    const struct worker *leader = *first;
    /* A pod that failed before comes first, so that failing again leaves nothing to take back. */
    for (int retried = 1; retried >= 0; retried--)
        for (const struct worker *const *worker = first; worker < end; worker++)
            if (((*worker)->pod == action->retried) == retried)
                set_metadata(steps, &pods, &world->pods, &(*worker)->pod->object, "annotations",
                             KEY_DRAIN, action->value);
    while (!(leader->presence & TAKES_WORK) && ++first < end)
        leader = *first;
    FOR_EACH (node, leader->nodes) {
        struct step *step =
            add_step(steps, STEP_DRAIN, NULL, &leader->pod->object, (struct kube_request){0});
        step->drain = (struct node_drain){node->id, step->name, duplicate(leader->pod->group),
                                          .drain.order = leader->order};
        step->drain.drain.order.goal = GOAL_CHOSEN;
    }
}

/* The dry run proves, before anything that cannot be undone, that the removal is permitted and that
 * the planner saw the cluster as it is. */
static void begin(struct steps *steps, const struct world *world, const struct action *action)
{
    confirm_ray_service(steps, world);
    if (action->evict)
        evict(steps, STEP_DRY_RUN, world, action);
    else
        patch_group(steps, STEP_DRY_RUN, world, action);
    FOR_EACH (worker, action->workers)
        if ((*worker)->replica->intent.heeds & BRAKE_NOTICE && (*worker)->notice)
            confirm_notice(steps, world, (*worker)->notice);

    const struct worker **first = action->workers.items;
    const struct worker **last = first + action->workers.count - 1;
    FOR_EACH (worker, action->workers) {
        if (worker == last || worker[1]->replica != (*first)->replica) {
            begin_replica(steps, world, action, first, worker + 1);
            first = worker + 1;
        }
    }
}

/* If a pod has been deleted and replaced unseen, lowering `replicas` for it would make the operator
 * delete another, busy or not. */
static void request_deletion(struct steps *steps, const struct world *world,
                             const struct action *action)
{
    FOR_EACH (worker, action->workers)
        if (action->record && steps->count < MAX_CONFIRMED)
            add_step(steps, STEP_CONFIRM, &world->pods, &(*worker)->pod->object,
                     (struct kube_request){"get", .resource = &pods});
    patch_group(steps, STEP_WRITE, world, action);
}

/* The world holds only this cluster's pods, and may be behind, so each absence is asked for. */
static void prune_deletions(struct steps *steps, const struct world *world,
                            const struct action *action)
{
    FOR_EACH (name, action->names)
        if (**name && !strpbrk(*name, "/%") && !same(*name, ".") && !same(*name, ".."))
            add_step(steps, STEP_ABSENT, &world->pods,
                     &(struct object){.name = (char *)*name, .version = (char[]){""}},
                     (struct kube_request){"get", .resource = &pods});
    patch_group(steps, STEP_WRITE, world, action);
}

/* It goes with the raywarden that keeps it: the head's pod, or an attached one's Lease. A cluster
 * has no scale subresource, so the budget can only be a number of pods. */
static void size_guard(struct steps *steps, const struct world *world, int pod_count)
{
    const char *cluster = world_cluster(world)->object.name;
    const struct object *head = &world_own_head(world)->object;
    const struct pdb *present = world_guard(world);
    AUTO(text) name = text_of("%s" GUARD_SUFFIX, cluster);
    json_t *owner =
        json_pack("{ss ss ss ss}", "apiVersion", world->lease ? "coordination.k8s.io/v1" : "v1",
                  "kind", world->lease ? "Lease" : "Pod", "name", world->lease ?: head->name, "uid",
                  world_guard_owner(world));
    json_t *about = json_sprintf("Evicting these pods would lose work: see `raywarden status %s`. "
                                 "If raywarden does not run, delete this budget.",
                                 cluster);
    json_t *spec = json_pack("{si ss s{s{ss} s[{ss ss}]}}", "minAvailable", pod_count,
                             "unhealthyPodEvictionPolicy", "AlwaysAllow", "selector", "matchLabels",
                             LABEL_CLUSTER, cluster, "matchExpressions", "key", LABEL_GUARD,
                             "operator", "Exists");
    json_t *pdb = json_pack("{ss ss s{ss s[o] s{so}} so}", "apiVersion", "policy/v1", "kind",
                            "PodDisruptionBudget", "metadata", "name", name.data, "ownerReferences",
                            owner, "annotations", "kubernetes.io/description", about, "spec", spec);
    add_step(steps, STEP_WRITE, &world->pdbs,
             present ? &present->object
                     : &(struct object){.name = name.data, .version = (char[]){""}},
             (struct kube_request){"patch", &pdbs, .patch_type = APPLY_PATCH, .body = pdb});
}

void steps_make(struct steps *steps, const struct world *world, const struct action *action)
{
    switch (action->kind) {
    case ACTION_DISOWN:
        disown(steps, world);
        break;
    case ACTION_UPGRADE:
        confirm_ray_service(steps, world);
        add_step(steps, STEP_WRITE, &world->clusters, &world_cluster(world)->object,
                 (struct kube_request){"patch", &rayclusters, .patch_type = MERGE_PATCH,
                                       .body = json_incref(action->patch)});
        break;
    case ACTION_PRUNE_DELETIONS:
        prune_deletions(steps, world, action);
        break;
    case ACTION_REQUEST_DELETION:
        request_deletion(steps, world, action);
        break;
    case ACTION_SCALE:
        patch_group(steps, STEP_WRITE, world, action);
        break;
    case ACTION_CLOSE_HEAD:
        evict(steps, STEP_DRY_RUN, world, action);
        annotate_workers(steps, world, action, KEY_DRAIN, action->value);
        break;
    case ACTION_EVICT_HEAD:
    case ACTION_EVICT:
        evict(steps, STEP_WRITE, world, action);
        break;
    case ACTION_RECORD:
        set_metadata(steps, &rayclusters, &world->clusters, &world_cluster(world)->object,
                     "annotations", KEY_RECORD, action->record);
        break;
    case ACTION_CANCEL_DRAIN:
        annotate_workers(steps, world, action, KEY_DRAIN, NULL);
        break;
    case ACTION_ANNOTATE_DRAIN:
        annotate_workers(steps, world, action, KEY_DRAIN, action->value);
        break;
    case ACTION_BEGIN_DRAIN:
        begin(steps, world, action);
        break;
    case ACTION_SIZE_GUARD:
        size_guard(steps, world, action->replicas);
        break;
    case ACTION_LABEL_GUARD:
        FOR_EACH (worker, action->workers)
            set_metadata(steps, &pods, &world->pods, &(*worker)->pod->object, "labels", LABEL_GUARD,
                         guard_name((*worker)->guard));
        break;
    case ACTION_ANNOTATE_REVISION:
        /* A pod may have been made from a template that the watch has yet to bring. */
        confirm_cluster(steps, world);
        annotate_workers(steps, world, action, KEY_REVISION, action->value);
        break;
    case ACTION_DRAIN: /* see drains_follow() */
    case ACTION_KINDS:
        break;
    }
}

void steps_clear(struct steps *steps)
{
    FOR_EACH (step, *steps) {
        json_decref(step->request.body);
        free(step->name);
        free(step->version);
        free(step->drain.group);
        text_clear(&step->query);
    }
    free(steps->items);
    *steps = (struct steps){0};
}

enum step_result step_conclude(struct step *step, const struct step_answer *answer)
{
    bool good = answer->status / 100 == 2;
    if (step->kind == STEP_ABSENT) {
        step->table = NULL;
        if (answer->status == 404)
            return STEP_DONE;
        return good ? STEP_RACED : STEP_FAILED;
    }

    bool changed = good && !same(answer->version, step->version);
    bool gone = answer->status == 404 && same(answer->subject, step->name);
    if (answer->status == 409 || gone || (step->kind == STEP_CONFIRM && changed))
        return STEP_RACED;
    if (step->kind != STEP_WRITE || !changed)
        step->table = NULL;
    if (!good)
        return step->guarded && answer->status == 429 ? STEP_DONE : STEP_FAILED;
    return step->kind == STEP_WRITE && !changed ? STEP_VOID : STEP_DONE;
}

bool steps_are_reflected(const struct steps *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &steps->items[i];
        const struct object *object = step->table ? table_find(step->table, step->name) : NULL;
        if (object ? same(object->version, step->version) : step->table && !*step->version)
            return false;
    }
    return true;
}
