"""What stands in a rollout's way is named, and holds up no more than it must."""

import copy
import json
from contextlib import contextmanager

import pytest

from e2e.harness import manifest
from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from fakes.proxy import Exchange, refuse
from faults.scene import api_check, end_rollout, wait_calls, wait_complaint, wait_said, wait_well
from testbed.kube import ApiError, name_of, path
from testbed.standin import pods

POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
VERDICT = 'you cannot patch resource "pods" today'  # in the words of the authorizer


def add_group(cluster, **changes):
    group = copy.deepcopy(manifest.group(cluster.get())) | changes
    manifest.container(group)["image"] = "example.test/another:1"
    cluster.kube.patch(
        cluster.url, [{"op": "add", "path": "/spec/workerGroupSpecs/-", "value": group}]
    )
    return group


def test_pod_that_stays_terminating_is_named_and_costs_no_other_worker(kube, head, binary):
    with (
        FakeCluster(kube, head, workers=4, budget=3) as cluster,
        cluster.raywarden(binary) as sidecar,
    ):
        cluster.wait_adopted()
        cluster.follow_evictions()
        stuck = min(cluster.workers)
        kube.patch(cluster.pod_url(stuck), {"metadata": {"finalizers": ["test.example/keep"]}})
        kube.delete(cluster.pod_url(stuck))
        head.kill_node(stuck)
        cluster.roll()

        said = cluster.wait_reason("WorkersUpToDate", "DeletionStuck", 180)["message"]
        assert stuck in said
        assert "test.example/keep" in said
        assert cluster.draining() == []

        kube.patch(cluster.pod_url(stuck), {"metadata": {"finalizers": None}})
        end_rollout(cluster, sidecar)


def test_another_groups_deletions_do_not_put_off_the_progress_deadline(kube, head, binary):
    with FakeCluster(kube, head, workers=1, settings={"progress-deadline": "8s"}) as cluster:
        other = pods.worker(cluster.get(), add_group(cluster, groupName="other", replicas=0), {})

        def is_stalled():
            kube.delete(cluster.pod_url(name_of(kube.create(cluster.namespace, other))))
            return cluster.condition("WorkersUpToDate")["reason"] == "ProgressDeadlineExceeded"

        with cluster.raywarden(binary):
            cluster.wait_adopted()
            cluster.creates_pods = False
            cluster.roll()
            until("the replacement", lambda: cluster.removed)
            until("the progress deadline", is_stalled)


@contextmanager
def frozen_by_policy(cluster, pod):
    """An admission policy answers 403 to any change of the pod."""
    kube, metadata = cluster.kube, {"name": cluster.namespace}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    rule |= {"operations": ["UPDATE"], "resourceNames": [pod]}
    namespace = {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": namespace},
        "validations": [{"expression": "false", "reason": "Forbidden", "message": VERDICT}],
    }
    binding = {"policyName": cluster.namespace, "validationActions": ["Deny"]}
    kube.call("POST", f"{POLICIES}ies", {"metadata": metadata, "spec": policy})
    kube.call("POST", f"{POLICIES}ybindings", {"metadata": metadata, "spec": binding})

    def is_denied():
        try:
            kube.patch(cluster.pod_url(pod), {"metadata": {"labels": {"tried": "yes"}}})
        except ApiError as error:
            return error.code == 403

    until("the policy to hold", is_denied)
    yield
    kube.delete(f"{POLICIES}ybindings/{cluster.namespace}")


def test_pod_that_a_policy_protects_holds_up_no_other_and_is_not_the_roles_fault(cluster, binary):
    protected = min(cluster.workers)
    with cluster.raywarden(binary) as sidecar:
        cluster.wait_adopted()
        with frozen_by_policy(cluster, protected):
            cluster.roll()
            until("the others", lambda: cluster.finish_drains() == [protected])
            assert wait_said(cluster, VERDICT)["reason"] == "ActionFailed"
            assert "Role lacks" not in sidecar.log() + api_check(sidecar)
        end_rollout(cluster, sidecar)


def test_pod_whose_patch_hangs_holds_up_no_other(cluster, binary, proxy):
    hanging = min(cluster.workers)
    with cluster.raywarden(binary, *proxy.flags) as sidecar:
        cluster.wait_adopted()
        proxy.inject(Exchange.hang, lambda request: f"/pods/{hanging}?" in request.url)
        cluster.roll()
        until("the others", lambda: cluster.finish_drains() == [hanging])

        proxy.heal()
        end_rollout(cluster, sidecar)


def test_repeated_group_name_is_refused_without_endless_writes(cluster, head, binary, proxy):
    with cluster.raywarden(binary, *proxy.flags):
        cluster.wait_adopted()
        add_group(cluster)
        said = cluster.wait_reason("WorkersUpToDate", "InvalidSetting")["message"]
        assert "several worker groups have this groupName" in said

        wait_calls(head, 5, "CheckAlive")
        proxy.requests.clear()
        wait_calls(head, 8, "CheckAlive")
        assert [each.step for each in proxy.requests if each.method != "GET"] == []
        assert head.drains == []


@pytest.mark.parametrize(
    "how", [["--server-side", "--force-conflicts"], []], ids=["server", "client"]
)
def test_replicas_that_the_user_applies_in_a_surge_are_kept(kube, head, binary, how):
    with (
        FakeCluster(kube, head, 2, busy=True, budget=0, settings={"max-surge": "1"}) as cluster,
        cluster.raywarden(binary),
    ):
        wanted = {key: cluster.get()[key] for key in ("apiVersion", "kind", "spec")}
        wanted["metadata"] = {"name": cluster.name}
        group = manifest.group(wanted)

        def apply():
            cluster.kubectl("apply", *how, "--filename=-", stdin=json.dumps(wanted))

        apply()
        cluster.wait_adopted()
        manifest.set_env(manifest.container(group), REVISION="1")
        apply()
        cluster.wait_reason("WorkersDraining", "Draining")
        assert manifest.group(cluster.get())["replicas"] == 3

        group["replicas"] = 3
        apply()
        cluster.finish_rollout()
        until("the surge to end", lambda: '"surge"' not in cluster.annotation("revisions"))
        assert manifest.group(cluster.get())["replicas"] == 3
        cluster.check_promises()


def test_eviction_is_of_the_pod_as_raywarden_saw_it(cluster, binary, proxy):
    cluster.annotate("removal", "evict")
    cluster.follow_evictions()
    answers = []

    def change_it_first(exchange):
        pod = exchange.request.url.split("/")[-2]
        cluster.kube.patch(cluster.pod_url(pod), {"metadata": {"labels": {"changed": "yes"}}})
        response = exchange.forward()
        answers.append(response.status)
        exchange.answer(response.status, [response.read()])

    def is_eviction(request):
        rehearsal = request.query("dryRun") or b"dryRun" in request.body
        return request.kind == "create pods/eviction" and not rehearsal

    proxy.inject(change_it_first, is_eviction, times=1)
    with cluster.raywarden(binary, *proxy.flags) as sidecar:
        cluster.wait_adopted()
        cluster.roll()
        end_rollout(cluster, sidecar)
    assert answers == [409]


def test_cordon_that_may_have_been_lifted_begins_no_drain(cluster, kube, head, binary, proxy):
    pod, node = min(cluster.workers), {"name": cluster.namespace}
    head.change(pod, actor=b"Trainer")
    cluster.grant("rbac-cordon.yaml")
    kube.call(
        "POST", f"{cluster.pod_url(pod)}/binding", {"metadata": {"name": pod}, "target": node}
    )
    kube.create("", {"kind": "Node", "metadata": node, "spec": {"unschedulable": True}})
    with cluster.raywarden(binary, "--drain-on-cordon", *proxy.flags) as sidecar:
        cluster.wait_reason("WorkersUpToDate", "WorkersBusy")
        proxy.inject(refuse(503), "get /api/v1/nodes")
        proxy.cut()
        wait_complaint(sidecar, "nodes: 503")
        kube.patch(path("nodes", name=cluster.namespace), {"spec": {"unschedulable": False}})
        head.finish(pod)
        wait_calls(head, 12, "CheckAlive")
        assert head.drains == []

        proxy.heal()
        wait_well(sidecar)
        cluster.wait_reason("WorkersUpToDate", "UpToDate")
        assert head.drains == []


@pytest.mark.parametrize(("version", "is_old"), [("v1.3.0", True), ("v1.4.0", False)])
def test_kuberay_that_would_delete_pods_beside_a_held_one_is_warned_of(
    kube, head, binary, version, is_old
):
    tags = {"RAY_USAGE_STATS_EXTRA_TAGS": f"kuberay_version={version};kuberay_crd=RayCluster"}
    with FakeCluster(kube, head, workers=1, head_env=tags) as cluster, cluster.raywarden(binary):
        cluster.wait_adopted()
        cluster.annotate("unknown", "1")
        until("a later Event", lambda: cluster.events("UnknownAnnotation"))
        warnings = [(e["type"], version in e["message"]) for e in cluster.events("OldKubeRay")]
        assert warnings == [("Warning", True)] * is_old
