/* The objects that run raywarden beside a cluster whose head has no sidecar. */
#include "agent/inject/target.h"

#define KUBERNETES_TOKEN "/var/run/secrets/kubernetes.io/serviceaccount"

/* Its pod must not have KubeRay's labels, or the operator would take it for one of Ray's. It keeps
 * off the head's node, so that it can tell of that node's loss. */
static const char objects_template[] =
    "- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: *name}}\n"
    "- apiVersion: apps/v1\n"
    "  kind: Deployment\n"
    "  metadata: {name: *name}\n"
    "  spec:\n"
    "    replicas: 1\n"
    "    selector:\n"
    "      matchLabels: &labels\n"
    "        {app.kubernetes.io/name: raywarden, app.kubernetes.io/instance: *cluster}\n"
    "    template:\n"
    "      metadata: {labels: *labels}\n"
    "      spec:\n"
    "        serviceAccountName: *name\n"
    "        affinity:\n"
    "          podAntiAffinity:\n"
    "            preferredDuringSchedulingIgnoredDuringExecution:\n"
    "            - weight: 100\n"
    "              podAffinityTerm:\n"
    "                topologyKey: kubernetes.io/hostname\n"
    "                labelSelector:\n"
    "                  matchLabels: {ray.io/cluster: *cluster, ray.io/node-type: head}\n"
    "        containers: [*container]\n";

static const char container_template[] =
    "name: raywarden\n"
    "image: *image\n"
    "args: [run, --cluster, *cluster, --lease, *name]\n"
    "env: [{name: RAYWARDEN_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]\n"
    "ports: [{name: raywarden, containerPort: 9265}]\n"
    "livenessProbe:\n"
    "  {httpGet: {path: /livez, port: 9265}, timeoutSeconds: 5, failureThreshold: 6}\n"
    "volumeMounts: []\n" SECURITY_CONTEXT;

static const char lease_rule_template[] =
    "{apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [*name],\n"
    " verbs: [get, patch]}\n";

static void copy_volumes(const json_t *from, const json_t *container, json_t *pod)
{
    JSON_FOR_EACH (mount, json_at(container, "volumeMounts"))
        item_ensure(pod, "volumes",
                    json_deep_copy(item_named(from, "volumes", json_text_at(mount, "name"))));
}

/* An init container of the head may be what makes its TLS files. */
static void copy_makers_of_files(const json_t *from, const json_t *container, json_t *pod)
{
    JSON_FOR_EACH (maker, json_at(from, "initContainers")) {
        AUTO_JSON json_t *copy = json_deep_copy(maker);
        json_t *mounts = json_at(copy, "volumeMounts");
        bool needed = false;
        JSON_FOR_EACH (mount, mounts) {
            const char *name = json_text_at(mount, "name");
            needed |= json_at(item_named(from, "volumes", name), "emptyDir") &&
                      item_named(container, "volumeMounts", name);
        }
        if (!needed || after_prefix(json_text_at(maker, "name"), "raywarden"))
            continue;
        item_remove(copy, "volumeMounts",
                    json_text_at(json_find(mounts, "mountPath", KUBERNETES_TOKEN), "name"));
        copy_volumes(from, copy, pod);
        item_ensure(pod, "initContainers", json_incref(copy));
    }
}

static json_t *make_workload(const struct target *target, const json_t *head)
{
    static const char *const shared[] = {"imagePullSecrets", "securityContext", "tolerations"};
    AUTO_JSON json_t *blanks = json_pack("{ss ss ss}", "name", target->own_name, "cluster",
                                         target->name, "image", target->options->image);
    json_t *container = node_make(container_template, json_copy(blanks));
    container_fit(target, head, container, SIDECAR_RESOURCES);
    credentials_carry(target, head, container);
    if (target->options->node_notices)
        item_replace(container, "env", json_pack("{ss ss}", "name", NODE_NOTICES, "value", "true"));
    if (!json_array_size(json_at(container, "volumeMounts")))
        json_object_del(container, "volumeMounts");
    json_object_set_new(blanks, "container", container);

    json_t *objects = node_make(objects_template, json_copy(blanks));
    json_t *pod = json_at(json_array_get(objects, 1), "spec.template.spec");
    copy_volumes(head, container, pod);
    copy_makers_of_files(head, container, pod);
    EACH (key, shared)
        if (json_object_size(json_at(head, *key)) || json_array_size(json_at(head, *key)))
            json_object_set(pod, *key, json_at(head, *key));
    return objects;
}

static void note_limits(const struct target *target, const json_t *head)
{
    const json_t *spec = json_at(target->object, "spec");
    if (item_named(head, "initContainers", "raywarden"))
        note(target, "its head has a sidecar, so the attached raywarden will only stand by");
    if (is_given(json_at(spec, "networkPolicy")))
        note(target,
             "its networkPolicy must let the pods labelled app.kubernetes.io/name=raywarden "
             "reach every port of the head and the workers; add them to the ingressRules");
    if (is_on(json_at(spec, "authOptions.enableK8sTokenAuth")))
        note(target,
             "Ray takes Kubernetes tokens, so give the ServiceAccount %s the same right to "
             "use it that the head's has",
             target->own_name);
    if (target->options->node_notices)
        note(target, "the ClusterRole %s.%s-nodes and its binding do not go with the cluster",
             target->nodes_namespace, target->own_name);
}

void attach(json_t *cluster, const json_t *head, const json_t *service,
            const struct inject_options *options, struct text *output, struct text *notes)
{
    const char *namespace = json_text_at(cluster, "metadata.namespace");
    struct target target = {options, cluster, .service = service, .kind = "RayCluster",
                            .notes = notes};
    FORMAT(target.name, "%s", json_name(cluster));
    FORMAT(target.operators_name, "%s", target.name);
    FORMAT(target.own_name, "%s-raywarden-attached", target.name);
    FORMAT(target.nodes_namespace, "%s", options->node_notices ? namespace : "");

    AUTO_JSON json_t *objects = rbac_make(&target);
    AUTO_JSON json_t *workload = make_workload(&target, json_at(head, "spec"));
    json_array_append_new(
        json_at(json_find(objects, "kind", "Role"), "rules"),
        node_make(lease_rule_template, json_pack("{ss}", "name", target.own_name)));
    json_array_extend(objects, workload);
    /* With the cluster's labels, whatever prunes by those would delete these. */
    JSON_FOR_EACH (object, objects) {
        if (!after_prefix(json_text_at(object, "kind"), "Cluster"))
            json_object_update_new(json_at(object, "metadata"),
                                   json_pack("{ss s[{ss ss ss ss}]}", "namespace", namespace,
                                             "ownerReferences", "apiVersion", "ray.io/v1", "kind",
                                             target.kind, "name", target.name, "uid",
                                             json_text_at(cluster, "metadata.uid")));
        text_add(output, object_index ? "---\n" : "");
        text_add_yaml(output, object, false);
    }
    note_limits(&target, json_at(head, "spec"));
    target.spec = json_at(cluster, "spec"); /* only now: the credentials come from the pod alone */
    note_old_ray(&target);
    note_spot(&target);
}
