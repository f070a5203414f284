/* Ray's token and TLS settings, which the operator gives to no sidecar. */
#include "agent/inject/target.h"

#include "agent/model/hook.h"

#define TOKEN_DIRECTORY "/var/run/secrets/ray.io/serviceaccount"
#define RAY_IMAGE_USER 1000

static const struct {
    const char *name;
    bool is_path;
} variables[] = {
    {"RAY_AUTH_MODE"},
    {"RAY_AUTH_TOKEN"},
    {"RAY_AUTH_TOKEN_PATH", true},
    {"RAY_USE_TLS"},
    {"RAY_TLS_SERVER_CERT", true},
    {"RAY_TLS_SERVER_KEY", true},
    {"RAY_TLS_CA_CERT", true},
};

/* The operator adds the volumes of these two when it makes the pod. */
static const char tls_template[] =
    "env:\n"
    "- {name: RAY_USE_TLS, value: '1'}\n"
    "- {name: RAY_TLS_SERVER_CERT, value: /etc/ray/tls/tls.crt}\n"
    "- {name: RAY_TLS_SERVER_KEY, value: /etc/ray/tls/tls.key}\n"
    "- {name: RAY_TLS_CA_CERT, value: /etc/ray/tls/ca.crt}\n"
    "volumeMounts: [{name: ray-tls, mountPath: /etc/ray/tls, readOnly: true}]\n";

static const char kubernetes_token_template[] =
    "env: [{name: RAY_AUTH_MODE, value: token}]\n"
    "volumeMounts: [{name: ray-token, mountPath: " TOKEN_DIRECTORY ", readOnly: true}]\n";

static const char secret_token_template[] =
    "env:\n"
    "- {name: RAY_AUTH_MODE, value: token}\n"
    "- {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: *secret, key: auth_token}}}\n";

/* By path, since one volume may be mounted in several places. */
static void add_mount(json_t *sidecar, json_t *mount)
{
    json_t *mounts = json_at(sidecar, "volumeMounts");
    if (json_find(mounts, "mountPath", json_text_at(mount, "mountPath")))
        return;
    json_t *copy = json_deep_copy(mount);
    json_object_set_new(copy, "readOnly", json_true());
    json_object_del(copy, "mountPropagation");
    json_array_append_new(mounts, copy);
}

static void add_settings(json_t *sidecar, json_t *settings)
{
    JSON_FOR_EACH (variable, json_at(settings, "env"))
        item_replace(sidecar, "env", json_incref(variable));
    JSON_FOR_EACH (mount, json_at(settings, "volumeMounts"))
        add_mount(sidecar, mount);
    json_decref(settings);
}

static void carry_token_option(const struct target *target, json_t *sidecar)
{
    const char *secret = json_text_at(target->spec, "authOptions.secretName");
    secret = *secret ? secret : target->operators_name;
    if (is_on(json_at(target->spec, "authOptions.enableK8sTokenAuth")))
        add_settings(sidecar, node_make(kubernetes_token_template, NULL));
    else if (*secret)
        add_settings(sidecar,
                     node_make(secret_token_template, json_pack("{ss}", "secret", secret)));
}

/* Returns the mount that holds the file, if any does. */
static const json_t *carry_file(const json_t *ray, const char *path, json_t *sidecar)
{
    json_t *deepest = NULL;
    JSON_FOR_EACH (mount, json_at(ray, "volumeMounts")) {
        const char *rest = after_prefix(path, json_text_at(mount, "mountPath"));
        if (rest && rest > path && (!*rest || *rest == '/' || rest[-1] == '/') &&
            (size_t)(rest - path) > strlen(json_text_at(deepest, "mountPath")))
            deepest = mount;
    }
    carry_references(ray, json_text_at(deepest, "subPathExpr"), sidecar, "");
    if (deepest)
        add_mount(sidecar, deepest);
    return deepest;
}

/* A key that an init container made is often readable by Ray's user alone. What Kubernetes itself
 * puts into a volume is not, and there no user is guessed, since OpenShift would refuse it. */
static void run_as_ray(const struct target *target, const json_t *pod, const json_t *mount,
                       json_t *sidecar)
{
    const json_t *volume = item_named(pod, "volumes", json_text_at(mount, "name"));
    json_t *context = json_at(sidecar, "securityContext");
    int user = json_int_at(pod, "securityContext.runAsUser", -1);
    user = json_int_at(ray_container(pod), "securityContext.runAsUser", user);
    if (user < 0 && !json_at(context, "runAsUser") && !json_at(volume, "secret") &&
        !json_at(volume, "projected") && !json_at(volume, "configMap")) {
        user = RAY_IMAGE_USER;
        note(target, "to read Ray's files raywarden runs as user 1000, like Ray's images; where "
                     "Ray has another user, as on OpenShift, state that in its securityContext");
    }
    if (user > 0)
        json_object_set_new(context, "runAsUser", json_integer(user));
}

/* What envFrom holds cannot be seen from here. Of its Secrets the sidecar gets only these keys. */
static void carry_sources(const struct target *target, const json_t *ray, json_t *sidecar)
{
    static const char *const keys[] = {"RAY_AUTH_TOKEN", "RAY_USE_TLS"};
    AUTO_JSON json_t *config_maps = json_array();
    if (!json_array_size(json_at(ray, "envFrom")))
        return;

    JSON_FOR_EACH (source, json_at(ray, "envFrom"))
        if (is_given(json_at(source, "configMapRef")))
            json_array_append_new(config_maps, json_deep_copy(source));
    put_back(sidecar, "envFrom", json_array_size(config_maps) ? config_maps : NULL);
    EACH (key, keys)
        if (!item_named(ray, "env", *key))
            carry_secret_key(ray, *key, sidecar, json_array_size(json_at(sidecar, "env")));

    JSON_FOR_EACH (variable, json_at(sidecar, "env")) {
        const char *name = json_text_at(variable, "name");
        AUTO(text) second = text_of("%s_2", name);
        if (item_named(sidecar, "env", second.data) && !ANY(key, ALL(keys), same(name, *key)))
            note(target,
                 "$(%s) may be in any of several Secrets, and the sidecar looks only in the last; "
                 "give it in Ray's env, with its secretKeyRef",
                 name);
    }
}

void credentials_carry(const struct target *target, const json_t *pod, json_t *sidecar)
{
    const json_t *ray = ray_container(pod);
    AUTO_JSON json_t *values = environment_of(ray);
    if (same(json_text_at(target->spec, "authOptions.mode"), "token"))
        carry_token_option(target, sidecar);
    if (is_on(json_at(target->spec, "tlsOptions.enabled")))
        add_settings(sidecar, node_make(tls_template, NULL));

    const json_t *tls = json_at(values, "RAY_USE_TLS");
    bool tls_is_off = tls && is_switch(tls) && !is_on(tls);
    carry_file(ray, item_named(ray, "env", "RAY_AUTH_MODE") ? TOKEN_DIRECTORY "/token" : "",
               sidecar);
    for (size_t i = 0; i < LENGTH(variables); i++) {
        const json_t *variable = item_named(ray, "env", variables[i].name);
        if (!variable || (strstr(variables[i].name, "_TLS_") && tls_is_off))
            continue;
        AUTO(text) reference = text_of("$(%s)", variables[i].name);
        carry_references(ray, reference.data, sidecar, variables[i].name);
        if (!variables[i].is_path)
            continue;
        const json_t *mount = carry_file(ray, json_text_at(values, variables[i].name), sidecar);
        if (mount)
            run_as_ray(target, pod, mount, sidecar);
        else
            note(target, "found no volume with the file of %s; mount it in the sidecar yourself",
                 variables[i].name);
    }

    carry_sources(target, ray, sidecar);
}
