#include "agent/model/pod.h"

#include "agent/model/image.h"
#include "agent/model/names.h"

/* Only the node controller calls a pod unready whose containers are ready and that has no gates. */
static bool is_on_lost_node(const json_t *pod)
{
    const json_t *conditions = json_at(pod, "status.conditions");
    return same(json_text_at(json_find(conditions, "type", "Ready"), "status"), "False") &&
           same(json_text_at(json_find(conditions, "type", "ContainersReady"), "status"), "True") &&
           !json_at(pod, "spec.readinessGates");
}

static const json_t *find_sidecar(const json_t *pod, const char *native, const char *plain)
{
    return json_find(json_at(pod, native), "name", SIDECAR_NAME)
               ?: json_find(json_at(pod, plain), "name", SIDECAR_NAME);
}

static struct launch *parse_launch(const json_t *pod, const json_t *container)
{
    const json_t *variables = json_at(container, "env");
    AUTO(text) command = {0};
    JSON_FOR_EACH (word, json_at(container, "command"))
        text_printf(&command, "%s ", json_text(word));
    JSON_FOR_EACH (word, json_at(container, "args"))
        text_printf(&command, "%s ", json_text(word));
    if (!strstr(text_string(&command), "ray start"))
        text_add(&command,
                 json_text_at(json_find(variables, "name", "KUBERAY_GEN_RAY_START_CMD"), "value"));

    struct launch *launch = allocate(sizeof *launch);
    launch->command = duplicate(text_string(&command));
    /* KubeRay leaves its version only among the tags of Ray's usage statistics. */
    const json_t *tags = json_find(variables, "name", "RAY_USAGE_STATS_EXTRA_TAGS");
    const char *tag = after_prefix(json_text_at(tags, "value"), "kuberay_version=") ?: "";
    FORMAT(launch->operator_version, "%.*s", (int)strcspn(tag, ";"), tag);
    COPY_SANITIZED(launch->ray_tag, ray_tag_of(json_at(pod, "spec")));
    launch->ports = json_incref(json_at(container, "ports"));
    const json_t *sidecar = find_sidecar(pod, "spec.initContainers", "spec.containers");
    const json_t *port = json_array_get(json_at(sidecar, "ports"), 0);
    launch->sidecar_port = sidecar ? json_int_at(port, "containerPort", SIDECAR_PORT) : 0;
    launch->sidecar_runs =
        json_at(find_sidecar(pod, "status.initContainerStatuses", "status.containerStatuses"),
                "state.running");
    launch->fault_tolerant =
        json_find(variables, "name", "RAY_REDIS_ADDRESS") ||
        same(json_text_of(json_at(pod, "metadata.annotations"), "ray.io/ft-enabled"), "true");
    launch->node_lost = is_on_lost_node(pod);
    return launch;
}

/* The status of the first container that waits for something other than its turn. */
static const json_t *find_stuck_container(const json_t *status)
{
    static const char *const lists[] = {"initContainerStatuses", "containerStatuses"};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        JSON_FOR_EACH (container, json_at(status, lists[i])) {
            const char *reason = json_text_at(container, "state.waiting.reason");
            if (*reason && !same(reason, "ContainerCreating") && !same(reason, "PodInitializing"))
                return container;
        }
    }
    return NULL;
}

static const char *find_failure(const json_t *status, const json_t *stuck)
{
    const json_t *scheduled = json_find(json_at(status, "conditions"), "type", "PodScheduled");
    const char *phase = json_text_at(status, "phase");
    if (same(phase, "Failed") || same(phase, "Succeeded"))
        return phase;
    if (same(json_text_at(scheduled, "status"), "False"))
        return json_text_at(scheduled, "reason");
    return json_text_at(stuck, "state.waiting.reason");
}

/* One allocation for all takes half the memory of one each. */
static void parse_strings(struct pod *pod, const json_t *json)
{
    const json_t *metadata = json_at(json, "metadata");
    const json_t *stuck = find_stuck_container(json_at(json, "status"));
    json_t *labels = json_at(metadata, "labels");
    const char *replica = json_text_of(labels, LABEL_REPLICA);
    const char *failure = find_failure(json_at(json, "status"), stuck);
    const json_t *finalizers = pod->deletion_timestamp ? json_at(metadata, "finalizers") : NULL;
    AUTO(text) flat_labels = text_of("\n");
    JSON_FOR_EACH_MEMBER (key, value, labels)
        text_printf(&flat_labels, "%s=%s\n", key, json_text(value));
    const struct {
        char **field;
        const char *value;
    } strings[] = {
        {&pod->group, json_text_of(labels, "ray.io/group")},
        {&pod->replica, *replica ? replica : pod->object.name},
        {&pod->ip, json_text_at(json, "status.podIP")},
        {&pod->host, json_text_at(json, "spec.nodeName")},
        {&pod->labels, flat_labels.data},
        {&pod->revision_annotation, json_text_of(json_at(metadata, "annotations"), KEY_REVISION)},
        {&pod->failure, failure},
        {&pod->failed_image, strstr(failure, "Image") ? json_text_at(stuck, "image") : ""},
        {&pod->finalizer, json_text(json_array_get(finalizers, 0))},
    };
    size_t size = 0;
    EACH (string, strings)
        size += strlen(string->value) + 1;
    char *next = allocate_raw(size);
    EACH (string, strings)
        next = stpcpy(*string->field = next, string->value) + 1;
}

/* Not every writer of a status gives times; the creation stands in for a missing one. */
static millis instant_or_creation(const struct pod *pod, const json_t *json, const char *path)
{
    return json_instant_at(json, path) ?: MAX(pod->created_at, 1);
}

static void parse_status(struct pod *pod, const json_t *status, const char *ray_container)
{
    const json_t *ready = json_find(json_at(status, "conditions"), "type", "Ready");
    const json_t *ray = json_find(json_at(status, "containerStatuses"), "name", ray_container);
    if (same(json_text_at(ready, "status"), "True"))
        pod->ready_since = instant_or_creation(pod, ready, "lastTransitionTime");
    else
        pod->unready_since = instant_or_creation(pod, ready, "lastTransitionTime");
    pod->restarted = json_int_at(ray, "restartCount", 0);
    if (json_at(ray, "state.running") || (!ray && same(json_text_at(status, "phase"), "Running")))
        pod->running_since = instant_or_creation(pod, ray, "state.running.startedAt");
}

static void parse_annotations(struct pod *pod, const json_t *annotations)
{
    const json_t *replace = json_object_get(annotations, KEY_REPLACE);
    const char *drain = after_prefix(json_text_of(annotations, KEY_DRAIN), FORMAT_VERSION);
    pod->replace = replace != NULL;
    pod->despite_pause = same(json_text(replace), DESPITE_PAUSE);
    pod->replace_now = same(json_text(replace), REPLACE_NOW);
    parse_boolean(json_text(replace), &pod->replace);
    if (drain)
        parse_instant(drain, &pod->drain_annotated_at);
}

const char *guard_name(enum guard guard)
{
    static const char *const names[GUARDS] = {
        NULL,        "jobs",    "driver",     "owner", "training", "actors", "placement-group",
        "long-task", "no-hook", "last-source"};
    return names[guard];
}

/* The budget selects on any value, so one that is not known counts too. */
static enum guard parse_guard(const json_t *label)
{
    enum guard guard = label ? GUARDS - 1 : GUARD_NONE;
    while (guard > GUARD_JOBS && !same(json_text(label), guard_name(guard)))
        guard--;
    return guard;
}

/* From 2.57, Ray drains itself for this long after SIGTERM. */
#define RAYS_OWN_WAIT (30 * SECOND)

/* What the hook leaves of the period is for the user's own hook. */
static void parse_grace(struct pod *pod, const json_t *json, const json_t *container)
{
    int period = json_int_at(json, "spec." GRACE_PERIOD, 30);
    millis given = json_int_at(json, "metadata.deletionGracePeriodSeconds", period) * SECOND;
    bool hooked = pod->hooked = container_is_hooked(container);
    millis unhooked = json_at(container, "lifecycle.preStop") ? given : RAYS_OWN_WAIT;
    pod->grace = hooked ? MIN(given, hook_grace(container)) : given;
    pod->wait = MIN(given, hooked ? hook_wait_of(container) : unhooked);
    if (pod->deletion_timestamp)
        pod->drain_ends_at = pod->deletion_timestamp - given + pod->wait;
}

/* A native sidecar is among the init containers. */
static bool is_cut_off(const json_t *pod)
{
    const json_t *proxy = json_find(json_at(pod, "spec.containers"), "name", "istio-proxy");
    const json_t *config = json_find(json_at(proxy, "env"), "name", "PROXY_CONFIG");
    return proxy && !strstr(json_text_at(config, "value"), "terminationDrainDuration");
}

static void parse_pod(void *object, const json_t *json, UNUSED const void *previous,
                      UNUSED millis now)
{
    struct pod *pod = object;
    json_t *labels = json_at(json, "metadata.labels");
    const json_t *container = json_array_get(json_at(json, "spec.containers"), 0);
    const char *type = json_text_of(labels, LABEL_NODE_TYPE);

    if (same(type, "worker"))
        pod->role = POD_WORKER;
    if (same(type, "head")) {
        pod->role = POD_HEAD;
        pod->launch = parse_launch(json, container);
    }
    pod->created_at = json_instant_at(json, "metadata.creationTimestamp");
    pod->deletion_timestamp = json_instant_at(json, "metadata.deletionTimestamp");
    pod->owned = json_find(json_at(json, "metadata.ownerReferences"), "kind", "RayCluster");
    pod->guard = parse_guard(json_object_get(labels, LABEL_GUARD));
    pod->image = image_of(json_at(json, "spec"));
    pod->hook = hook_hash(json_at(json, "spec"));
    pod->cut_off = is_cut_off(json);
    parse_grace(pod, json, container);
    parse_strings(pod, json);
    parse_annotations(pod, json_at(json, "metadata.annotations"));
    parse_status(pod, json_at(json, "status"), json_text_at(container, "name"));
}

static void clear_pod(void *object)
{
    struct pod *pod = object;
    free(pod->group);
    if (pod->launch) {
        free(pod->launch->command);
        json_decref(pod->launch->ports);
        free(pod->launch);
    }
}

const struct kind pod_kind = {sizeof(struct pod), parse_pod, clear_pod, .partial = true};

const char *pod_label(const struct pod *pod, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = pod->labels; *at && (at = strstr(at + 1, key));)
        if (at[-1] == '\n' && at[length] == '=')
            return at + length + 1;
    return NULL;
}

bool pod_has_label(const struct pod *pod, const char *key, const char *value)
{
    const char *rest = pod_label(pod, key);
    rest = rest && value ? after_prefix(rest, value) : rest;
    return rest && (!value || *rest == '\n');
}
