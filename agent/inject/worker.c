/* The workers' preStop hook, and the init container that puts its program into the pod. */
#include "agent/inject/target.h"
#include "agent/model/hook.h"

#define VOLUME "raywarden-bin"
#define DIRECTORY "/opt/raywarden"
#define DEFAULT_PERIOD 30  /* Kubernetes' own */
#define DEFAULT_GRACE 3600 /* an idle worker goes at once anyway */
#define LONGEST_GRACE (HOUR / SECOND * 24 * 365)

#define RESOURCES "{requests: {cpu: 100m, memory: 32Mi}, limits: {cpu: 100m, memory: 32Mi}}"

#define ISTIO_INJECT "sidecar.istio.io/inject"
#define ISTIO_CUTS \
    "Istio's proxy exits 5 s into the drain of a deleted worker of %s; annotate that " \
    "template " ISTIO_NATIVE ": \"true\", which begins a rollout"

static const char installer_template[] =
    "name: " HOOK_INSTALLER "\n"
    "image: *image\n"
    "args: [install, " DIRECTORY "]\n"
    "resources: " RESOURCES "\n" SECURITY_CONTEXT "volumeMounts:\n"
    "- {name: " VOLUME ", mountPath: " DIRECTORY "}\n";

static bool has_room(const struct target *target, const json_t *pod)
{
    const json_t *mounts = json_at(ray_container(pod), "volumeMounts");
    const json_t *mount = json_find(mounts, "mountPath", DIRECTORY);
    return name_is_free(target, pod, "initContainers", HOOK_INSTALLER) &&
           name_is_free(target, pod, "containers", HOOK_INSTALLER) &&
           name_is_free(target, pod, "volumes", VOLUME) &&
           (!mount || refuse(target, mount, "raywarden needs " DIRECTORY "; move this mount"));
}

/* Adding the annotation here would change the group's revision, and replace its workers. */
static bool outlasts_istio(const struct target *target, const json_t *group)
{
    const json_t *metadata = json_at(group, "template.metadata");
    const json_t *labels = json_at(metadata, "labels");
    const json_t *annotations = json_at(metadata, "annotations");
    const json_t *asked =
        json_object_get(labels, ISTIO_INJECT) ?: json_object_get(annotations, ISTIO_INJECT);
    bool meshed = asked ? is_on(asked) : json_object_get(labels, "istio.io/rev") != NULL;
    const char *name = json_text_at(group, "groupName");
    if (!meshed || is_on(json_object_get(annotations, ISTIO_NATIVE)) ||
        mentions(annotations, "terminationDrainDuration"))
        return true;
    if (!container_is_hooked(ray_container(json_at(group, "template.spec"))))
        return refuse(target, metadata, ISTIO_CUTS ", or leave it without the hook by --no-hook",
                      name);
    note(target, ISTIO_CUTS, name);
    return true;
}

static bool is_seconds(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           json_integer_value(value) <= LONGEST_GRACE;
}

static size_t count_given(const json_t *object)
{
    size_t count = 0;
    JSON_FOR_EACH_MEMBER (key, member, object)
        count += is_given(member);
    return count;
}

/* Makes the user's own hook the words that raywarden's runs once the drain is over. */
static bool chain(const struct target *target, const char *group, const json_t *lifecycle,
                  json_t *command, json_t *originals)
{
    json_t *hook = json_at(lifecycle, "preStop");
    json_t *words = json_at(hook, "exec.command");
    json_t *seconds = json_at(hook, "sleep.seconds");
    if (!is_given(hook) || (json_is_object(hook) && !count_given(hook)))
        return true;

    bool nothing_else = count_given(hook) == 1 &&
                        count_given(json_at(hook, is_given(words) ? "exec" : "sleep")) == 1;
    json_array_append_new(command, json_string("--"));
    if (nothing_else && json_array_size(words))
        return json_array_extend(command, words) == 0;
    if (!nothing_else || !is_seconds(seconds))
        return refuse(target, hook,
                      "a container has one preStop hook, and raywarden's can pass on only to an "
                      "exec command or a sleep; rewrite this one, or leave the group without "
                      "raywarden's by --no-hook=%s",
                      group);
    json_array_append_new(command, json_string("sleep"));
    json_array_append_new(command, json_sprintf("%d", (int)json_integer_value(seconds)));
    json_object_set_new(originals, "preStop", json_pack("{s{sO}}", "sleep", "seconds", seconds));
    return true;
}

/* The seconds that the drain has in a hooked pod: its hook's --grace, or all that the pod's period
 * adds to the user's own, if someone has raised that. */
static int present_grace(const json_t *pod, int own_period)
{
    millis grace = hook_grace(ray_container(pod));
    millis added = (millis)json_int_at(pod, GRACE_PERIOD, 0) - own_period;
    return (int)CLAMP(MAX(grace / SECOND, added), 1, LONGEST_GRACE);
}

/* Does `action` for each field that the hook fills. */
static void for_filled(void (*action)(json_t *, json_t *, const char *), json_t *originals,
                       json_t *pod)
{
    json_t *ray = ray_container(pod);
    action(originals, pod, "initContainers");
    action(originals, pod, "volumes");
    action(originals, pod, GRACE_PERIOD);
    action(originals, ray, "volumeMounts");
    action(originals, ray, "lifecycle");
    action(originals, json_at(ray, "lifecycle"), "preStop");
}

bool worker_inject(struct target *target, json_t *group)
{
    json_t *pod = pod_of(target, group, "a worker group");
    if (!pod || !outlasts_istio(target, group))
        return false;
    AUTO_JSON json_t *plain = json_deep_copy(pod);
    bool hooked = hook_undo(plain);
    if (is_given(json_at(plain, GRACE_PERIOD)) && !is_seconds(json_at(plain, GRACE_PERIOD)))
        return refuse(target, json_at(pod, GRACE_PERIOD),
                      GRACE_PERIOD " must be a decimal number of seconds, up to a year");
    if (!hooked && !has_room(target, pod))
        return false;

    /* The user's period is left whole for their own hook and for Ray's exit. A long one also says
     * how long their work may need, so by default the drain gets as much. */
    int own_period = json_int_at(plain, GRACE_PERIOD, DEFAULT_PERIOD);
    int grace = hooked ? present_grace(pod, own_period) : MAX(DEFAULT_GRACE, own_period);
    grace = target->options->grace ? (int)(target->options->grace / SECOND) : grace;
    AUTO_JSON json_t *command = json_pack("[s s s s+]", DIRECTORY "/raywarden", "drain", "--self",
                                          "--grace=", format_duration(grace * SECOND).text);
    AUTO_JSON json_t *originals = json_object();
    AUTO_JSON json_t *stored = originals_of(item_named(pod, "initContainers", HOOK_INSTALLER));
    json_object_set(originals, BLANKS, json_at(stored, BLANKS));
    if (!hooked)
        for_filled(blank_keep, originals, pod);
    if (is_given(json_at(plain, GRACE_PERIOD)))
        json_object_set(originals, GRACE_PERIOD, json_at(plain, GRACE_PERIOD));
    if (!chain(target, json_text_at(group, "groupName"), json_at(ray_container(plain), "lifecycle"),
               command, originals))
        return false;

    json_t *installer =
        item_ensure(pod, "initContainers",
                    node_make(installer_template, json_pack("{ss}", "image", target->image)));
    json_object_set_new(installer, "image", json_string(target->image));
    container_fit(target, pod, installer, RESOURCES);
    originals_store(installer, originals);
    item_ensure(pod, "volumes", node_make("{name: " VOLUME ", emptyDir: {}}", NULL));
    json_object_set_new(pod, GRACE_PERIOD, json_integer(own_period + grace));

    json_t *ray = ray_container(pod);
    item_ensure(ray, "volumeMounts",
                node_make("{name: " VOLUME ", mountPath: " DIRECTORY ", readOnly: true}", NULL));
    json_object_set_new(mapping_ensure(ray, "lifecycle"), "preStop",
                        json_pack("{s{sO}}", "exec", "command", command));
    return true;
}

bool worker_remove(struct target *target, json_t *group)
{
    json_t *pod = pod_of(target, group, "a worker group");
    AUTO_JSON json_t *originals = originals_of(item_named(pod, "initContainers", HOOK_INSTALLER));
    if (hook_undo(pod)) {
        json_t *ray = ray_container(pod);
        item_remove(pod, "initContainers", HOOK_INSTALLER);
        item_remove(pod, "volumes", VOLUME);
        item_remove(ray, "volumeMounts", VOLUME);
        for_filled(blank_restore, originals, pod);
        if (!json_object_size(json_at(ray, "lifecycle"))) {
            json_object_del(ray, "lifecycle");
            blank_restore(originals, ray, "lifecycle");
        }
    }
    return pod;
}
