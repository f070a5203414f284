/* The same objects as container/rbac*.yaml, which say why each rule is there.
 *
 * They get the manifest's labels, and the annotations that order or keep it for GitOps tools, but
 * no label that gives orders to Ray, Kueue or ClusterRole aggregation. `attach` copies none, since
 * pruning by label would delete its objects. They have no owner under `inject`, and so outlive a
 * finished job. */
#include "agent/inject/target.h"

#include "agent/model/names.h"

static const char rules_template[] =
    "- {apiGroups: [ray.io], resources: [rayclusters], resourceNames: [*cluster],\n"
    "   verbs: [get, list, watch, patch]}\n"
    "- {apiGroups: [ray.io], resources: [rayclusters/status], resourceNames: [*cluster],\n"
    "   verbs: [patch]}\n"
    "- {apiGroups: [''], resources: [pods], verbs: [get, list, watch, patch]}\n"
    "- {apiGroups: [''], resources: [pods/eviction], verbs: [create]}\n"
    "- {apiGroups: [''], resources: [services], verbs: [list, watch]}\n"
    "- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}\n"
    "- {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [*guard],\n"
    "   verbs: [create, patch]}\n"
    "- {apiGroups: [''], resources: [events], verbs: [create, patch]}\n";

static const char upgrade_template[] =
    "- {apiGroups: [ray.io], resources: [rayservices], resourceNames: [*service],\n"
    "   verbs: [get, list, watch]}\n";

static const char nodes_template[] =
    "- {apiGroups: [''], resources: [nodes], verbs: [list, watch]}";

static const char grant_template[] =
    "- {apiVersion: &api rbac.authorization.k8s.io/v1, kind: *role, metadata: {name: *name},\n"
    "   rules: *rules}\n"
    "- {apiVersion: *api, kind: *binding, metadata: {name: *name},\n"
    "   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: *role, name: *name},\n"
    "   subjects: [*subject]}\n";

/* With the account's `namespace` it is a ClusterRole. No namespace has a dot, so no two clusters
 * get the same name. */
static void grant(json_t *objects, const struct target *target, const char *namespace,
                  const char *suffix, json_t *rules)
{
    const char *role = namespace ? "ClusterRole" : "Role";
    json_t *name =
        json_sprintf("%s%s%s%s", namespace ?: "", namespace ? "." : "", target->own_name, suffix);
    AUTO_JSON json_t *pair =
        node_make(grant_template,
                  json_pack("{so ss ss+ so s{ss ss ss*}}", "name", name, "role", role, "binding",
                            role, "Binding", "rules", rules, "subject", "kind", "ServiceAccount",
                            "name", target->own_name, "namespace", namespace));
    json_array_extend(objects, pair);
}

static json_t *make_upgrade_rules(const json_t *service)
{
    json_t *rules = node_make(upgrade_template, json_pack("{ss}", "service", json_name(service)));
    if (!*json_name(service))
        json_object_del(json_array_get(rules, 0), "resourceNames");
    return rules;
}

json_t *rbac_make(const struct target *target)
{
    json_t *objects = json_pack("[{ss ss s{ss}}]", "apiVersion", "v1", "kind", "ServiceAccount",
                                "metadata", "name", target->own_name);

    json_t *rules = node_make(rules_template, json_pack("{ss ss+}", "cluster", target->name,
                                                        "guard", target->name, GUARD_SUFFIX));
    JSON_FOR_EACH (rule, rules)
        if (!*target->operators_name)
            json_object_del(rule, "resourceNames");
    grant(objects, target, NULL, "", rules);
    if (target->options->remove) /* which stored manifests may have */
        grant(objects, target, NULL, "-evict", json_array());
    if (json_object_get(json_at(target->service, "metadata.annotations"), KEY_UPGRADE) ||
        (target->service && target->options->remove))
        grant(objects, target, NULL, "-upgrade", make_upgrade_rules(target->service));

    const char *namespace = namespace_of(target);
    JSON_FOR_EACH (object, objects)
        if (*namespace)
            json_object_set_new(json_at(object, "metadata"), "namespace", json_string(namespace));
    if (*target->nodes_namespace)
        grant(objects, target, target->nodes_namespace, "-nodes", node_make(nodes_template, NULL));
    return objects;
}

json_t *rbac_make_token(const struct target *target)
{
    const char *namespace = namespace_of(target);
    return json_pack("{ss ss s{ss ss* s{ss}} ss}", "apiVersion", "v1", "kind", "Secret", "metadata",
                     "name", target->own_name, "namespace", *namespace ? namespace : NULL,
                     "annotations", "kubernetes.io/service-account.name", target->own_name, "type",
                     "kubernetes.io/service-account-token");
}

/* These give orders to a controller, such as to add a ClusterRole's rules to another's. */
static bool is_an_order(const char *label)
{
    return ANY_WORD(begins_with, label, "ray.io/", "raywarden/", "kueue.x-k8s.io/",
                    "applyset.kubernetes.io/") ||
           strstr(label, "aggregate-to-");
}

/* Whether an annotation says when its object is applied or deleted. */
static bool is_about_order(const char *annotation)
{
    return ANY_WORD(begins_with, annotation, "argocd.argoproj.io/sync-wave",
                    "argocd.argoproj.io/sync-options", "argocd.argoproj.io/hook", "helm.sh/hook",
                    "helm.sh/resource-policy", "kustomize.toolkit.fluxcd.io/prune",
                    "kapp.k14s.io/change-group", "kapp.k14s.io/change-rule", "werf.io/weight");
}

void rbac_accompany(const struct target *target, json_t *object)
{
    JSON_FOR_EACH_MEMBER (key, value, json_at(target->outer, "metadata.labels"))
        if (!is_an_order(key))
            json_object_set_nocheck(mapping_ensure(json_at(object, "metadata"), "labels"), key,
                                    value);
    JSON_FOR_EACH_MEMBER (key, value, json_at(target->outer, "metadata.annotations"))
        if (is_about_order(key))
            json_object_set_nocheck(mapping_ensure(json_at(object, "metadata"), "annotations"), key,
                                    value);
}
