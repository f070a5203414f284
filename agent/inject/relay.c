/* A RayJob's or a RayService's cluster has a random name, and so has the Secret with its token. No
 * manifest can name that, and reading it would take the right to read every Secret. So the Ray
 * container, to which the operator gives the token, leaves it in a volume for the sidecar. */
#include "agent/inject/target.h"
#include "agent/model/hook.h"

#define VOLUME "raywarden-ray-token"
#define DIRECTORY "/var/run/secrets/raywarden"
#define PATH_VARIABLE "RAY_AUTH_TOKEN_PATH"

static const char hook_template[] =
    "exec: {command: [sh, -c, 'echo \"$RAY_AUTH_TOKEN\" > " DIRECTORY "/token; true']}";

bool token_is_unnamed(const struct target *target, const json_t *pod)
{
    const json_t *options = json_at(target->spec, "authOptions");
    return same(json_text_at(options, "mode"), "token") && !*target->operators_name &&
           !*json_text_at(options, "secretName") &&
           !is_on(json_at(options, "enableK8sTokenAuth")) &&
           !item_named(ray_container(pod), "env", "RAY_AUTH_TOKEN");
}

void token_relay(const struct target *target, json_t *pod, json_t *sidecar)
{
    json_t *ray = ray_container(pod);
    if (item_named(pod, "volumes", VOLUME))
        return;
    if (is_given(json_at(ray, "lifecycle.postStart"))) {
        note(target, "raywarden will lack Ray's token, and so can neither check GCS nor drain: its "
                     "Secret gets a random name, and the postStart hook that would pass it on is "
                     "taken; set authOptions.secretName");
        return;
    }
    AUTO_JSON json_t *originals = originals_of(sidecar);
    blank_keep(originals, ray, "volumeMounts");
    blank_keep(originals, ray, "lifecycle");
    if (json_at(originals, BLANKS))
        originals_store(sidecar, originals);

    item_ensure(pod, "volumes", node_make("{name: " VOLUME ", emptyDir: {medium: Memory}}", NULL));
    item_ensure(ray, "volumeMounts",
                node_make("{name: " VOLUME ", mountPath: " DIRECTORY "}", NULL));
    item_ensure(sidecar, "volumeMounts",
                node_make("{name: " VOLUME ", mountPath: " DIRECTORY ", readOnly: true}", NULL));
    item_replace(sidecar, "env",
                 node_make("{name: " PATH_VARIABLE ", value: " DIRECTORY "/token}", NULL));
    json_object_set_new(mapping_ensure(ray, "lifecycle"), "postStart",
                        node_make(hook_template, NULL));
}

void token_relay_remove(json_t *pod, json_t *sidecar)
{
    json_t *ray = ray_container(pod);
    if (!item_named(pod, "volumes", VOLUME))
        return;
    item_remove(pod, "volumes", VOLUME);
    item_remove(ray, "volumeMounts", VOLUME);
    item_remove(sidecar, "volumeMounts", VOLUME);
    item_remove(sidecar, "env", PATH_VARIABLE);
    if (mentions(json_at(ray, "lifecycle.postStart"), DIRECTORY))
        json_object_del(json_at(ray, "lifecycle"), "postStart");
    if (!json_object_size(json_at(ray, "lifecycle")))
        json_object_del(ray, "lifecycle");
    AUTO_JSON json_t *originals = originals_of(sidecar);
    blank_restore(originals, ray, "volumeMounts");
    blank_restore(originals, ray, "lifecycle");
}
