/* The sidecar, and the ServiceAccount that it runs under. */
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

static const char volume_template[] =
    "name: " VOLUME "\n"
    "projected:\n"
    "  sources:\n"
    "  - serviceAccountToken: {path: token}\n"
    "  - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}\n"
    "  - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}\n";

static const char *const filled[] = {"initContainers", "volumes", ACCOUNT, AUTOMOUNT};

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

/* Whether a container of the user's names the directory that goes with the token. */
static bool reads_token_directory(const json_t *pod)
{
    return ANY(list, ALL(container_lists),
               JSON_ANY(each, json_at(pod, *list),
                        each != sidecar_of(pod) && mentions(each, "secrets/kubernetes.io")));
}

static bool needs_token(const struct target *target, const json_t *pod)
{
    AUTO_JSON json_t *values = environment_of(ray_container(pod));
    return is_on(json_at(target->spec, "enableInTreeAutoscaling")) ||
           is_on(json_at(target->spec, "authOptions.enableK8sTokenAuth")) ||
           is_on(json_at(values, "RAY_ENABLE_K8S_TOKEN_AUTH")) || reads_token_directory(pod);
}

static bool is_own_account(const struct target *target, const char *account)
{
    return same(account, target->own_name) || same(account, shorten_name(target->own_name).text);
}

/* Under the autoscaler KubeRay shortens the account's name in the pod. It also binds the
 * autoscaler's Role to it once and for all, so there even "default" has to stay. */
static void choose_account(struct target *target, const json_t *pod)
{
    bool autoscaled = is_on(json_at(target->spec, "enableInTreeAutoscaling"));
    const char *account = json_text_at(pod, ACCOUNT);
    if (!*account)
        account = autoscaled ? target->operators_name : json_text_at(pod, "serviceAccount");
    target->owns_account =
        !*account || (same(account, "default") && !autoscaled) || is_own_account(target, account);
    account = target->owns_account ? target->own_name : account;
    FORMAT(target->account, "%s", autoscaled ? shorten_name(account).text : account);
    if (same(account, "default"))
        note(target,
             "the head keeps the ServiceAccount \"default\", so every pod that has that "
             "gets raywarden's Role, as it has the autoscaler's; better give the head its own");
}

/* The token is hidden from Ray only with raywarden's own account: Ray's code may use another's. */
static void use_own_account(const struct target *target, json_t *pod, json_t *sidecar)
{
    AUTO_JSON json_t *originals = originals_of(sidecar);
    if (!is_own_account(target, json_text_at(pod, ACCOUNT))) {
        if (*json_text_at(pod, ACCOUNT))
            json_object_set_new(originals, ACCOUNT, json_string(json_text_at(pod, ACCOUNT)));
        if (is_given(json_at(pod, AUTOMOUNT)))
            json_object_set_new(originals, AUTOMOUNT, json_boolean(is_on(json_at(pod, AUTOMOUNT))));
        originals_store(sidecar, originals);
        note(target,
             "the head gets the ServiceAccount %s; if it needs pull secrets or a cloud identity "
             "from \"default\", give them to that too%s",
             target->account,
             needs_token(target, pod) || json_at(originals, AUTOMOUNT)
                 ? ""
                 : ". Only the sidecar has " TOKEN_DIRECTORY ", unless you set " AUTOMOUNT
                   ": true");
    }
    json_object_set_new(pod, ACCOUNT, json_string(target->account));
    if (json_at(originals, AUTOMOUNT))
        return;
    if (needs_token(target, pod))
        json_object_del(pod, AUTOMOUNT);
    else
        json_object_set_new(pod, AUTOMOUNT, json_false());
}

/* A placeholder such as ${NAME} may stand for a name, but not for what decides the result. */
static bool is_readable(const struct target *target, const json_t *pod)
{
    static const char *const switches[] = {"enableInTreeAutoscaling", "tlsOptions.enabled",
                                           "authOptions.enableK8sTokenAuth",
                                           ("headGroupSpec.template.spec." AUTOMOUNT)};
    const json_t *mode = json_at(target->spec, "authOptions.mode");
    for (size_t i = 0; i < LENGTH(switches); i++)
        if (!is_switch(json_at(target->spec, switches[i])))
            return refuse(target, json_at(target->spec, switches[i]), "%s must be true or false",
                          switches[i]);
    if (strpbrk(json_text(mode), "${"))
        return refuse(target, mode, "authOptions.mode must be token or disabled");
    return !is_given(json_at(pod, ACCOUNT)) || json_is_string(json_at(pod, ACCOUNT)) ||
           refuse(target, json_at(pod, ACCOUNT), ACCOUNT " must be text");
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
                      "--node-notices binds a ClusterRole to the head's account, which takes its "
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
    if (!pod || !is_readable(target, pod) || (!sidecar_of(pod) && !has_room(target, head, pod)))
        return false;

    AUTO_JSON json_t *originals = originals_of(sidecar_of(pod));
    for (size_t i = 0; !sidecar_of(pod) && i < LENGTH(filled); i++)
        blank_keep(originals, pod, filled[i]);

    /* It comes last, since an init container of the user's may make the TLS files. */
    json_t *sidecar =
        item_ensure(pod, "initContainers",
                    node_make(sidecar_template, json_pack("{si}", "port", SIDECAR_PORT)));
    item_ensure(pod, "volumes", node_make(volume_template, NULL));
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

    choose_account(target, pod);
    if (target->owns_account)
        use_own_account(target, pod, sidecar);
    if (!is_given(json_at(pod, AUTOMOUNT)) || is_on(json_at(pod, AUTOMOUNT)))
        note(target,
             "code that runs on the head can use raywarden's Role, through the token of %s%s",
             target->account,
             needs_token(target, pod) ? ""
                                      : "; set " AUTOMOUNT ": false unless it needs that token");
    find_nodes_namespace(target, sidecar);
    return !target->options->node_notices || turn_on_node_notices(target, sidecar);
}

bool head_remove(struct target *target)
{
    json_t *pod = pod_of(target, json_at(target->spec, "headGroupSpec"), "headGroupSpec");
    if (!sidecar_of(pod))
        return pod;
    find_nodes_namespace(target, sidecar_of(pod));
    AUTO_JSON json_t *originals = originals_of(sidecar_of(pod));
    target->owns_account = true;
    FORMAT(target->account, "%s", target->own_name);
    if (is_own_account(target, json_text_at(pod, ACCOUNT))) {
        FORMAT(target->account, "%s", json_text_at(pod, ACCOUNT));
        put_back(pod, ACCOUNT, json_at(originals, ACCOUNT));
        json_t *automount = json_at(originals, AUTOMOUNT);
        if (!automount || !json_at(pod, AUTOMOUNT) ||
            is_on(automount) != is_on(json_at(pod, AUTOMOUNT)))
            put_back(pod, AUTOMOUNT, automount);
    }
    token_relay_remove(pod, sidecar_of(pod));
    item_remove(pod, "initContainers", SIDECAR_NAME);
    item_remove(pod, "volumes", VOLUME);
    for (size_t i = 0; i < LENGTH(filled); i++)
        blank_restore(originals, pod, filled[i]);
    return true;
}
