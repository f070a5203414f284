/* The sidecar. It has a ServiceAccount of its own, whose token comes from a Secret that only it
 * mounts. So the head keeps its account, and the code that Ray runs gains no right. */
#include "agent/inject/target.h"
#include "agent/model/hook.h"
#include "agent/model/names.h"

#define VOLUME "raywarden-token"
#define TOKEN_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
#define ACCOUNT "serviceAccountName"
#define AUTOMOUNT "automountServiceAccountToken"

static const char sidecar_template[] =
    "name: " SIDECAR_NAME "\n"
    "image: " DEFAULT_IMAGE "\n"
    "restartPolicy: Always\n"
    "args: [run]\n"
    "env:\n"
    "- {name: RAYWARDEN_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}\n"
    "- {name: RAYWARDEN_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}\n"
    "- name: RAYWARDEN_CLUSTER\n"
    "  valueFrom: {fieldRef: {fieldPath: \"metadata.labels['ray.io/cluster']\"}}\n"
    "ports: [{name: " SIDECAR_NAME ", containerPort: *port}]\n"
    "readinessProbe: {httpGet: {path: /readyz, port: *port},\n"
    "                 periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 2}\n"
    "livenessProbe: {httpGet: {path: /livez, port: *port},\n"
    "                periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}\n"
    "resources: " SIDECAR_RESOURCES "\n" SECURITY_CONTEXT "volumeMounts: [{name: " VOLUME
    ", mountPath: " TOKEN_DIRECTORY ", readOnly: true}]\n";

/* Redis is cleaned up by a copy of the head's pod, which must start even once the Secret is gone.
 */
static const char volume_template[] = "name: " VOLUME "\n"
                                      "secret: {secretName: *secret, optional: true}\n";

static const char *const filled[] = {"initContainers", "volumes"};

static json_t *sidecar_of(const json_t *pod)
{
    json_t *sidecar = item_named(pod, "initContainers", SIDECAR_NAME);
    return same(json_text(json_array_get(json_at(sidecar, "args"), 0)), "run") ? sidecar : NULL;
}

static int port_of(const struct target *target)
{
    return target->options->port ?: SIDECAR_PORT;
}

static bool port_is_free(const struct target *target, const json_t *containers)
{
    JSON_FOR_EACH (container, containers) {
        if (!name_is_free(target, container, "ports", SIDECAR_NAME))
            return false;
        JSON_FOR_EACH (port, json_at(container, "ports"))
            if (json_int_at(port, "containerPort", 0) == port_of(target))
                return refuse(target, node_line(port) ? port : container,
                              "raywarden listens on port %d, which the container %s has; choose "
                              "another with --port",
                              port_of(target), json_text_at(container, "name"));
    }
    return true;
}

static bool has_room(const struct target *target, const json_t *head, const json_t *pod)
{
    int port = 0;
    JSON_FOR_EACH_MEMBER (key, value, json_at(head, "rayStartParams"))
        if (strstr(key, "port") && parse_integer(json_text(value), 0, UINT16_MAX, &port) &&
            port == port_of(target))
            return refuse(target, value,
                          "raywarden listens on port %d, which rayStartParams gives to %s; choose "
                          "another with --port",
                          port, key);
    return name_is_free(target, pod, "initContainers", SIDECAR_NAME) &&
           name_is_free(target, pod, "containers", SIDECAR_NAME) &&
           name_is_free(target, pod, "volumes", VOLUME) &&
           port_is_free(target, json_at(pod, "containers")) &&
           port_is_free(target, json_at(pod, "initContainers"));
}

static void set_port(json_t *sidecar, int port)
{
    json_t *number = json_integer(port);
    json_object_set(item_named(sidecar, "ports", SIDECAR_NAME), "containerPort", number);
    json_object_set(json_at(sidecar, "readinessProbe.httpGet"), "port", number);
    json_object_set_new(json_at(sidecar, "livenessProbe.httpGet"), "port", number);
    item_replace(
        sidecar, "env",
        json_pack("{ss so}", "name", "RAYWARDEN_LISTEN", "value", json_sprintf(":%d", port)));
}

/* `raywarden probe` looks for the head's ports where KubeRay leaves them in the Ray container. */
static void carry_ports(const json_t *head, json_t *sidecar)
{
    static const char *const options[] = {"port",
                                          "dashboard-port",
                                          "dashboard-agent-listen-port",
                                          "ray-client-server-port",
                                          "metrics-export-port",
                                          "include-dashboard"};
    static const char variable[] = "KUBERAY_GEN_RAY_START_CMD";
    AUTO(text) flags = {0};
    const json_t *params = json_at(head, "rayStartParams");
    EACH (option, options)
        if (*json_text_of(params, *option))
            text_printf(&flags, " --%s=%s", *option, json_text_of(params, *option));
    carry_references(ray_container(json_at(head, "template.spec")), text_string(&flags), sidecar,
                     variable);
    if (flags.length)
        item_replace(sidecar, "env",
                     json_pack("{ss ss+}", "name", variable, "value", "ray start", flags.data));
    else
        item_remove(sidecar, "env", variable);
}

static bool has_own_account(const struct target *target, const json_t *pod)
{
    return ANY_WORD(same, json_text_at(pod, ACCOUNT), target->own_name,
                    shorten_name(target->own_name).text);
}

/* Earlier releases gave the sidecar's account to the whole pod, and stored what they overwrote. */
static void give_account_back(const struct target *target, json_t *pod)
{
    static const char *const fields[] = {ACCOUNT, AUTOMOUNT};
    AUTO_JSON json_t *originals = originals_of(sidecar_of(pod));
    bool taken = has_own_account(target, pod);
    EACH (field, fields) {
        if (taken)
            put_back(pod, *field, json_at(originals, *field));
        blank_restore(originals, pod, *field);
        json_object_del(originals, *field);
        json_object_del(json_at(originals, BLANKS), *field);
    }
    if (!json_object_size(json_at(originals, BLANKS)))
        json_object_del(originals, BLANKS);
    originals_store(sidecar_of(pod), originals);
}

/* A placeholder such as ${NAME} may stand for a name, but not for what decides the result. */
static bool is_readable(const struct target *target)
{
    static const char *const switches[] = {"tlsOptions.enabled", "authOptions.enableK8sTokenAuth"};
    const json_t *mode = json_at(target->spec, "authOptions.mode");
    EACH (path, switches)
        if (!is_switch(json_at(target->spec, *path)))
            return refuse(target, json_at(target->spec, *path), "%s must be true or false", *path);
    return !strpbrk(json_text(mode), "${") ||
           refuse(target, mode, "authOptions.mode must be token or disabled");
}

/* A ClusterRoleBinding must name the account's namespace. Where only a flag told it, that is kept
 * for the next injection and the removal. */
static void find_nodes_namespace(struct target *target, const json_t *sidecar)
{
    AUTO_JSON json_t *originals = originals_of(sidecar);
    const char *flag = target->options->namespace;
    const char *stated = namespace_of(target);
    const char *told = flag ?: json_text_at(originals, "namespace");
    if (is_on(json_at(item_named(sidecar, "env", NODE_NOTICES), "value")))
        FORMAT(target->nodes_namespace, "%s", *stated ? stated : told);
}

static bool turn_on_node_notices(struct target *target, json_t *sidecar)
{
    item_replace(sidecar, "env", json_pack("{ss ss}", "name", NODE_NOTICES, "value", "true"));
    find_nodes_namespace(target, sidecar);
    if (!*target->nodes_namespace)
        return refuse(target, NULL,
                      "--node-notices binds a ClusterRole to raywarden's account, which takes its "
                      "namespace; set metadata.namespace, or give -n NAME");
    AUTO_JSON json_t *originals = originals_of(sidecar);
    if (!*namespace_of(target))
        json_object_set_new(originals, "namespace", json_string(target->nodes_namespace));
    originals_store(sidecar, originals);
    return true;
}

bool head_inject(struct target *target)
{
    const json_t *head = json_at(target->spec, "headGroupSpec");
    json_t *pod = pod_of(target, head, "headGroupSpec");
    if (!pod || !is_readable(target) || (!sidecar_of(pod) && !has_room(target, head, pod)))
        return false;

    /* KubeRay binds the autoscaler's Role to a running head's account once and for all. */
    bool bound = *target->operators_name && is_on(json_at(target->spec, "enableInTreeAutoscaling"));
    if (sidecar_of(pod) && json_at(item_named(pod, "volumes", VOLUME), "projected") && !bound)
        give_account_back(target, pod);
    if (has_own_account(target, pod))
        note(target, "the head has raywarden's ServiceAccount, so code that runs there can use its "
                     "Role; remove " ACCOUNT " when the cluster is next made anew");

    AUTO_JSON json_t *originals = originals_of(sidecar_of(pod));
    for (size_t i = 0; !sidecar_of(pod) && i < LENGTH(filled); i++)
        blank_keep(originals, pod, filled[i]);

    /* It comes last, since an init container of the user's may make the TLS files. */
    json_t *sidecar =
        item_ensure(pod, "initContainers",
                    node_make(sidecar_template, json_pack("{si}", "port", SIDECAR_PORT)));
    item_replace(pod, "volumes",
                 node_make(volume_template, json_pack("{ss}", "secret", target->own_name)));
    if (json_at(originals, BLANKS))
        originals_store(sidecar, originals);
    if (target->options->image)
        json_object_set_new(sidecar, "image", json_string(target->options->image));
    target->image = json_text_at(sidecar, "image");
    if (target->options->no_gate)
        json_object_del(sidecar, "readinessProbe");
    if (target->options->port)
        set_port(sidecar, target->options->port);
    container_fit(target, pod, sidecar, SIDECAR_RESOURCES);
    if (token_is_unnamed(target, pod))
        token_relay(target, pod, sidecar);
    else
        token_relay_remove(pod, sidecar);
    credentials_carry(target, pod, sidecar);
    carry_ports(head, sidecar);

    find_nodes_namespace(target, sidecar);
    return !target->options->node_notices || turn_on_node_notices(target, sidecar);
}

bool head_remove(struct target *target)
{
    json_t *pod = pod_of(target, json_at(target->spec, "headGroupSpec"), "headGroupSpec");
    if (!sidecar_of(pod))
        return pod;
    find_nodes_namespace(target, sidecar_of(pod));
    give_account_back(target, pod);
    AUTO_JSON json_t *originals = originals_of(sidecar_of(pod));
    token_relay_remove(pod, sidecar_of(pod));
    item_remove(pod, "initContainers", SIDECAR_NAME);
    item_remove(pod, "volumes", VOLUME);
    for (size_t i = 0; i < LENGTH(filled); i++)
        blank_restore(originals, pod, filled[i]);
    return true;
}
