"""What starts a rollout, and what must not."""

import json
from datetime import UTC, datetime

import pytest

from e2e.harness import manifest, observe
from e2e.harness.cluster import annotation
from e2e.harness.group import names
from e2e.harness.wait import until
from testbed.kube import name_of, path


def test_the_replace_annotation_and_restart_at_each_replace_their_pods_once(cluster, add_group):
    group = add_group(2, restart_at="2999-01-01T00:00:00Z")
    chosen, other = group.wait_up()

    cluster.kubectl("annotate", "pod", name_of(chosen), "raywarden/replace=")
    group.wait_replaced([chosen])

    # The second in which the newer pod was made is later than the older one, but not than itself.
    (newer,) = (pod for pod in group.pods() if name_of(pod) != name_of(other))
    made = datetime.fromisoformat(newer["metadata"]["creationTimestamp"])
    group.configure(restart_at=made.astimezone(UTC).isoformat())
    group.wait_replaced([chosen, other])

    assert len(group.created()) == 4
    metrics = observe.samples(cluster.sidecar("/metrics").body)
    assert metrics[f'raywarden_replicas{{group="{group.name}",state="current"}}'] == 2
    assert metrics['raywarden_actions_total{action="list",result="ok"}'] >= 2


@pytest.mark.long
def test_groups_roll_by_their_own_settings_while_others_come_go_and_move(cluster, ray, add_group):
    first, second, third = add_group(0), add_group(1, paused=" True "), add_group(1)
    (kept,), (busy,) = second.wait_up(), third.wait_up()
    ray.hold(busy)

    second.change_template()
    third.change_template()
    third.wait_drained(1)
    first.remove()
    cluster.edit(lambda obj: obj["spec"]["workerGroupSpecs"].reverse())
    add_group(0)
    ray.finish(busy)
    until("the busy pod's replacement", lambda: len(third.created()) == 2)

    second.wait_says("Paused", f"{second.name}: 0 of 1")
    assert second.drained() == []
    second.configure(paused="no")
    second.wait_replaced([kept])
    third.wait_replaced([busy])


@pytest.mark.long
def test_an_invalid_setting_stops_the_group_and_an_unknown_one_is_a_warning(cluster, add_group):
    group = add_group(1, max_unavailable="a few", max_surg="1")
    old = group.wait_up()

    group.change_template()
    message = group.wait_says("InvalidSetting", "0 of 1")

    assert f'{group.name}.raywarden/max-unavailable is "a few"' in message
    assert "a count or a percentage" in message
    nearest = f"the nearest is {group.name}.raywarden/max-surge"
    cluster.wait_event("UnknownAnnotation", nearest)
    assert group.drained() == []

    group.configure(max_unavailable=" 25 % ", drain_timeout="1h30m", when="No-Actors")
    group.wait_replaced(old)


@pytest.mark.parametrize("owner", ["RayJob", "RayService"])
def test_a_worker_of_another_resources_cluster_is_replaced_on_request(
    cluster, ray, add_group, owner
):
    def label(kind):
        labels = {"ray.io/originated-from-crd": kind}
        cluster.kube.patch(cluster.url, {"metadata": {"labels": labels}})

    group = add_group(1)
    (pod,) = group.wait_up()
    ray.hold(pod, workload="large_result")
    label(owner)
    try:
        cluster.kubectl("annotate", "pod", name_of(pod), "raywarden/replace=true")
        group.wait_drained(1)
    finally:
        label(None)  # before the operator makes a pod, which only its owner could make ready
    ray.finish(pod)

    group.wait_replaced([pod])


def mutating_policy(namespace):
    meta = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": namespace}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    patch = '[JSONPatch{op: "add", path: "/spec/containers/0/workingDir", value: "/tmp"}]'
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["pods"]}]},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }
    selector = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    binding = {"policyName": namespace, "matchResources": selector}
    items = [
        meta | {"kind": "MutatingAdmissionPolicy", "spec": policy},
        meta | {"kind": "MutatingAdmissionPolicyBinding", "spec": binding},
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def respell(spec):
    spec["template"]["metadata"] = {"labels": {}}
    manifest.pod_spec(spec).update(dnsPolicy="ClusterFirst", volumes=[])
    resources = manifest.container(spec)["resources"]
    resources["limits"] = {"cpu": "1000m", "memory": "1024Mi"}
    resources["requests"]["cpu"] = "0.01"
    spec.update(minReplicas=1, maxReplicas=7)


def test_mutated_pods_and_a_respelled_template_replace_nothing(cluster, add_group):
    policy = mutating_policy(cluster.namespace)
    trial = {"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "c", "image": "i"}]}}
    dry_run = path("pods", cluster.namespace, dryRun="All")
    cluster.kubectl("apply", "-f-", stdin=policy)
    try:
        until(
            "the policy", lambda: "/tmp" in str(cluster.kube.call("POST", dry_run, trial)["spec"])
        )
        group = add_group(1)
        (pod,) = group.wait_up()
    finally:
        cluster.kubectl("delete", "-f-", stdin=policy)
    assert pod["spec"]["containers"][0]["workingDir"] == "/tmp"

    group.edit(respell)
    generation = cluster.get()["metadata"]["generation"]
    until(
        "raywarden to see the edit",
        lambda: cluster.condition("WorkersUpToDate")["observedGeneration"] == generation,
    )

    assert cluster.condition("WorkersUpToDate")["reason"] == "UpToDate"
    assert annotation(pod, "raywarden/revision")[3:] in annotation(
        cluster.get(), "raywarden/revisions"
    )
    assert group.created() == names([pod])
    assert group.foreseen == (names([pod]), [])
    assert group.drained() == []


def test_a_cordoned_nodes_workers_are_drained_and_replaced(cluster, ray, add_group):
    cluster.annotate({"workers.raywarden/paused": "true"})  # the bed has only the one node
    group = add_group(1)
    (pod,) = group.wait_up()
    ray.hold(pod)
    node = pod["spec"]["nodeName"]

    cluster.kubectl("cordon", node)
    try:
        group.wait_drained(1)
    finally:
        cluster.kubectl("uncordon", node)
    ray.finish(pod)

    group.wait_replaced([pod])
    cluster.annotate({"workers.raywarden/paused": None})
