#include "agent/model/pod.h"

#include "agent/model/names.h"

static char *flatten_labels(json_t *labels)
{
    AUTO(text) flat = {0};
    const char *key = NULL;
    json_t *value = NULL;
    text_add(&flat, "\n");
    json_object_foreach (labels, key, value)
        text_printf(&flat, "%s=%s\n", key, json_text(value));
    return duplicate(flat.data);
}

static struct launch *parse_launch(const json_t *container)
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
    launch->ports = json_incref(json_at(container, "ports"));
    return launch;
}

static const char *waiting_failure(const json_t *containers)
{
    JSON_FOR_EACH (container, containers) {
        const char *reason = json_text_at(container, "state.waiting.reason");
        if (*reason && !same(reason, "ContainerCreating") && !same(reason, "PodInitializing"))
            return reason;
    }
    return "";
}

static const char *find_failure(const json_t *status)
{
    const json_t *scheduled = json_find(json_at(status, "conditions"), "type", "PodScheduled");
    const char *phase = json_text_at(status, "phase");
    const char *init = waiting_failure(json_at(status, "initContainerStatuses"));
    if (same(phase, "Failed") || same(phase, "Succeeded"))
        return phase;
    if (same(json_text_at(scheduled, "status"), "False"))
        return json_text_at(scheduled, "reason");
    return *init ? init : waiting_failure(json_at(status, "containerStatuses"));
}

/* Not every writer of a status gives times; the creation stands in for a missing one. */
static millis instant_or_creation(const struct pod *pod, const json_t *json, const char *path)
{
    millis instant = json_instant_at(json, path);
    return instant ? instant : MAX(pod->created_at, 1);
}

static void parse_status(struct pod *pod, const json_t *status, const char *ray_container)
{
    const json_t *ready = json_find(json_at(status, "conditions"), "type", "Ready");
    const json_t *ray = json_find(json_at(status, "containerStatuses"), "name", ray_container);
    pod->ip = duplicate(json_text_at(status, "podIP"));
    pod->failure = duplicate(find_failure(status));
    if (same(json_text_at(ready, "status"), "True"))
        pod->ready_since = instant_or_creation(pod, ready, "lastTransitionTime");
    else
        pod->unready_since = instant_or_creation(pod, ready, "lastTransitionTime");
    if (json_at(ray, "state.running") || (!ray && same(json_text_at(status, "phase"), "Running")))
        pod->running_since = instant_or_creation(pod, ray, "state.running.startedAt");
}

static void parse_annotations(struct pod *pod, const json_t *annotations)
{
    const json_t *replace = json_object_get(annotations, KEY_REPLACE);
    const char *mark =
        after_prefix(json_text(json_object_get(annotations, KEY_DRAIN)), FORMAT_VERSION);
    pod->revision_annotation = duplicate(json_text(json_object_get(annotations, KEY_REVISION)));
    pod->replace = replace != NULL;
    parse_boolean(json_text(replace), &pod->replace);
    if (mark)
        parse_instant(mark, &pod->drain_annotated_at);
}

static void parse_pod(void *object, const json_t *json, const void *previous, millis now)
{
    (void)previous;
    (void)now;
    struct pod *pod = object;
    json_t *labels = json_at(json, "metadata.labels");
    const json_t *container = json_array_get(json_at(json, "spec.containers"), 0);
    const char *type = json_text(json_object_get(labels, LABEL_NODE_TYPE));
    const char *replica = json_text(json_object_get(labels, "ray.io/worker-group-replica-name"));

    if (same(type, "worker"))
        pod->role = POD_WORKER;
    if (same(type, "head")) {
        pod->role = POD_HEAD;
        pod->launch = parse_launch(container);
    }
    pod->group = duplicate(json_text(json_object_get(labels, "ray.io/group")));
    pod->replica = duplicate(*replica ? replica : pod->object.name);
    pod->host = duplicate(json_text_at(json, "spec.nodeName"));
    pod->labels = flatten_labels(labels);
    pod->created_at = json_instant_at(json, "metadata.creationTimestamp");
    pod->deletion_timestamp = json_instant_at(json, "metadata.deletionTimestamp");
    pod->grace = json_int_at(json, "spec.terminationGracePeriodSeconds", 30) * SECOND;
    pod->hook = hook_of_pod(json);
    parse_annotations(pod, json_at(json, "metadata.annotations"));
    parse_status(pod, json_at(json, "status"), json_text_at(container, "name"));
}

static void clear_pod(void *object)
{
    struct pod *pod = object;
    char *strings[] = {pod->group,  pod->replica, pod->ip,
                       pod->host,   pod->labels,  pod->revision_annotation,
                       pod->failure};
    for (size_t i = 0; i < LENGTH(strings); i++)
        free(strings[i]);
    if (pod->launch) {
        free(pod->launch->command);
        json_decref(pod->launch->ports);
        free(pod->launch);
    }
}

const struct kind pod_kind = {sizeof(struct pod), parse_pod, clear_pod, .partial = true};

bool pod_has_label(const struct pod *pod, const char *key, const char *value)
{
    for (const char *line = pod->labels; line; line = strchr(line + 1, '\n')) {
        const char *rest = after_prefix(line + 1, key);
        if (rest && *rest == '=') {
            rest = value ? after_prefix(rest + 1, value) : "\n";
            return rest && *rest == '\n';
        }
    }
    return false;
}
