/* What the user should know of an injected cluster: what it does to a running one, and what its
 * platform needs. */
#include "agent/inject/target.h"
#include "agent/model/hook.h"
#include "agent/model/image.h"

static const json_t *head_pod(const struct target *target)
{
    return json_at(target->spec, "headGroupSpec.template.spec");
}

static bool is_under_kueue(const struct target *target)
{
    return json_object_get(json_at(target->outer, "metadata.labels"), "kueue.x-k8s.io/queue-name");
}

static void note_consequences(const struct target *target)
{
    if (is_under_kueue(target))
        note(target, "if Kueue has admitted it, this change makes Kueue suspend it, which deletes "
                     "all its pods, and so does any later change of a container; for a running "
                     "cluster use `raywarden attach`");
    else if (target->holder)
        note(target,
             "the controller of the %s may answer this change by replacing running clusters",
             json_text_at(target->outer, "kind"));
    else if (target->service &&
             same(json_text_at(target->service, "spec.upgradeStrategy.type"), "None"))
        note(target,
             "if it is running, its head does not change, since upgradeStrategy None makes no new "
             "cluster%s",
             target->options->remove ? "" : "; set NewCluster once, or use `raywarden attach`");
    else if (target->service)
        note(target, "if it is running, KubeRay answers this change with a new cluster");
    else if (!same(target->kind, "RayCluster"))
        note(target, "only clusters that are created from now on change");
    else if (target->options->remove)
        note(target, "if it is running, the sidecar stays until the head restarts; then clear the "
                     "status and delete the RBAC, as \"Removing raywarden\" in install.md shows");
    else
        note(target,
             "if it is running, the head gets the sidecar only when it restarts (kubectl delete "
             "pod -l ray.io/cluster=%s,ray.io/node-type=head), which ends every job and actor "
             "unless GCS is fault tolerant, and `raywarden attach` needs no restart; workers get "
             "the hook only when they are replaced",
             target->name);
}

/* A manifest does not tell whether its cluster is running, so the user must. */
bool weigh_consequences(const struct target *target, bool changed)
{
    bool recreates = same(json_text_at(target->spec, "upgradeStrategy.type"), "Recreate");
    bool may_be_running = same(target->kind, "RayCluster") && *json_name(target->outer);
    if (!may_be_running || !(recreates || is_under_kueue(target))) {
        note_consequences(target);
        return true;
    }
    return !changed || target->options->recreate ||
           refuse(target, NULL,
                  "if it is running, this change makes %s delete all its pods, and their work is "
                  "lost; give --recreate if it is new or idle, or else use `raywarden attach`",
                  recreates ? "its upgradeStrategy Recreate" : "Kueue");
}

static bool is_old(const char *version)
{
    return version_is_before(version, 2, 39);
}

void note_old_ray(const struct target *target)
{
    const char *version = json_text_at(target->spec, "rayVersion");
    version = is_old(version) ? version : ray_tag_of(head_pod(target));
    JSON_FOR_EACH (group, json_at(target->spec, "workerGroupSpecs"))
        version = is_old(version) ? version : ray_tag_of(json_at(group, "template.spec"));
    if (is_old(version))
        note(target,
             "Ray %.*s is older than 2.39, the oldest that is tested, and its workers may not be "
             "drained; upgrade it",
             AT_MOST(MIN(strcspn(version, "@"), 20), version));
}

static void note_head(const struct target *target)
{
    const json_t *pod = head_pod(target);
    const json_t *sidecar = item_named(pod, "initContainers", "raywarden");
    const char *mode = json_text_at(target->spec, "networkPolicy.mode");

    if (is_on(json_at(pod, "hostNetwork")) && !item_named(sidecar, "env", "RAYWARDEN_LISTEN"))
        note(target, "with hostNetwork the sidecar takes port 9265 of the node; give heads that "
                     "share a node each their own with --port");
    if (is_given(json_at(target->spec, "networkPolicy")) && !same(mode, "DenyAllIngress"))
        note(target, "its networkPolicy denies egress; allow the API server's address and port in "
                     "networkPolicy.head.egressRules, or the sidecar can only check the head");
}

static bool asks_for_arm(const json_t *pod)
{
    return mentions(json_at(pod, "nodeSelector"), "arm64") ||
           mentions(json_at(pod, "affinity.nodeAffinity"), "arm64");
}

void note_platform(const struct target *target)
{
    bool arm = asks_for_arm(head_pod(target));
    if (target->holder)
        note(target,
             "its account and Role stand beside the %s; if that makes clusters in another "
             "namespace or Kubernetes cluster, apply them there",
             json_text_at(target->outer, "kind"));
    note_old_ray(target);
    note_head(target);
    note_spot(target);
    JSON_FOR_EACH (group, json_at(target->spec, "workerGroupSpecs")) {
        const json_t *pod = json_at(group, "template.spec");
        if (!container_is_hooked(ray_container(pod)))
            continue;
        arm |= asks_for_arm(pod);
        if (json_array_size(json_at(ray_container(pod), "lifecycle.preStop.exec.command")) > 4)
            note(target,
                 "the preStop hook of %s now runs after the drain, and still has its own grace "
                 "period",
                 json_text_at(group, "groupName"));
    }
    if (arm)
        note(target,
             "some of its pods ask for arm64, so %s must have that too; `scripts/image --arch "
             "amd64,arm64` builds one image for both",
             target->image);
}
