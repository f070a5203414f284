"""The status beside a running operator, and a head whose raywarden is in trouble."""

import copy
import signal

import pytest
import yaml

from e2e.harness import manifest, processes
from e2e.harness.observe import HEAD, OWN_CONDITIONS, events, status_history, wait_verdict
from e2e.harness.processes import frozen
from e2e.harness.wait import until
from testbed.kube import condition, holds, name_of, path
from testbed.operators import REAL_OPERATOR


@pytest.fixture(scope="module")
def heads(create_shared):
    return {
        "shared": create_shared(manifest.example()),
        "with a worker": create_shared(manifest.example(workers=1)),
    }


@pytest.fixture
def cluster(heads):
    heads["shared"].wait_settled()
    return heads["shared"]


def make_both_write(cluster):
    """Returns once the operator and raywarden have each written the status for a new spec."""
    generation = cluster.raise_generation()

    def written():
        obj = cluster.get()
        operators = obj["status"]["maxWorkerReplicas"] == manifest.group(obj)["maxReplicas"]
        seen = {condition(obj, kind).get("observedGeneration") for kind in OWN_CONDITIONS}
        return operators and seen == {generation}

    until("both to write the status", written)


def label(cluster, labels):
    cluster.kube.patch(cluster.url, {"metadata": {"labels": labels}})


def test_a_new_generation_is_observed_and_moves_no_transition_time(cluster):
    def times():
        return [cluster.condition(kind)["lastTransitionTime"] for kind in OWN_CONDITIONS]

    before = times()
    make_both_write(cluster)
    assert times() == before
    assert cluster.condition("HeadPodReady")["status"] == "True"


def test_entries_that_another_writer_erases_come_back(cluster):
    until("raywarden's endpoint", lambda: "dashboard-agent" in cluster.status()["endpoints"])
    before = cluster.status()
    theirs = [each for each in before["conditions"] if each["type"] not in OWN_CONDITIONS]
    erasure = {"conditions": theirs, "endpoints": {"dashboard-agent": None}}
    erased = cluster.kube.patch(f"{cluster.url}/status", {"status": erasure})
    assert not condition(erased, HEAD)

    cluster.wait_settled()
    until("the endpoint", lambda: cluster.status()["endpoints"] == before["endpoints"])
    assert all(each in cluster.status()["conditions"] for each in theirs)


def test_state_is_taken_once_except_under_kueue_and_the_operator_leaves_it(cluster):
    with status_history(cluster.kube, cluster.namespace) as history:
        with frozen(cluster.head(), "gcs"):  # the dashboard does not gate under a RayService
            cluster.wait_state("unhealthy")
            for owner in ("RayJob", "RayService", None):
                label(cluster, {"ray.io/originated-from-crd": owner})
                make_both_write(cluster)
            assert history.states() == ["ready", "unhealthy"]

            label(cluster, {"kueue.x-k8s.io/queue-name": "queue"})
            cluster.wait_state("ready")
            make_both_write(cluster)
            assert not cluster.status().get("reason")
            assert cluster.condition(HEAD)["reason"] == "Unhealthy"

            label(cluster, {"kueue.x-k8s.io/queue-name": None})
            cluster.wait_state("unhealthy")
        cluster.wait_settled()
        make_both_write(cluster)

    assert history.states() == ["ready", "unhealthy", "ready", "unhealthy", "ready"]
    assert history.reasons() == ["Ready", "Unhealthy", "Ready"]
    first, broken, *_ = history.head_conditions()
    assert broken["lastTransitionTime"] > first["lastTransitionTime"]

    (event,) = until("the Event", lambda: events(cluster.kube, cluster.namespace, "Unhealthy"))
    assert event["type"] == "Warning"
    described = cluster.kubectl("describe", "raycluster").partition("Events:")[2]
    assert "HeadServicesReady is False: gcs: no answer" in described


def test_sigterm_is_reported_as_stopping(cluster):
    restarts = cluster.sidecar_restarts()
    with status_history(cluster.kube, cluster.namespace) as history:
        processes.kill(cluster.head(), "raywarden", signal.SIGTERM)
        until("Stopping and back", lambda: history.reasons()[1:] == ["Stopping", "Ready"])

    assert history.head_conditions()[1]["status"] == "False"
    until("the kubelet's report", lambda: cluster.sidecar_restarts() == restarts + 1)
    ended = cluster.head()["status"]["initContainerStatuses"][0]["lastState"]["terminated"]
    assert ended["exitCode"] == 0


def assert_stayed_ready(cluster, restarts, since):
    assert cluster.sidecar("/readyz").status == 200
    assert cluster.sidecar_restarts() == restarts
    assert all(holds(pod, "Ready") for _, pod in cluster.history.events[since:])
    assert holds(cluster.head(), "Ready")


def test_without_its_role_the_head_stays_ready_and_readyz_names_the_rule(cluster):
    restarts, since = cluster.sidecar_restarts(), len(cluster.history.events)
    (role,) = [obj for obj in manifest.load("rbac.yaml") if obj["kind"] == "Role"]
    cluster.kube.delete(path("roles", cluster.namespace, name_of(role)))
    try:

        def denied():
            cluster.raise_generation()  # which gives raywarden something to write
            return "add the rule {apiGroups:" in cluster.sidecar("/readyz?verbose").body

        until("/readyz to name a rule", denied)
        wait_verdict(cluster.sidecar, "kube-api", "failed", saying="403: the Role lacks")
        assert_stayed_ready(cluster, restarts, since)
    finally:
        cluster.kube.create(cluster.namespace, role)

    make_both_write(cluster)
    cluster.wait_settled()
    assert_stayed_ready(cluster, restarts, since)


def test_after_a_head_restart_a_worker_that_has_not_rejoined_is_named(heads):
    cluster = heads["with a worker"]
    cluster.wait_settled()
    (worker,) = cluster.workers()

    # Left alone, it would soon notice that its GCS is gone, end, and start again.
    with frozen(worker, "raylet"):
        processes.kill(cluster.head(), "gcs")
        cluster.wait_condition("WorkersJoined", False, "NotJoined", saying=name_of(worker))
        processes.kill(worker, "raylet")
    cluster.wait_condition("WorkersJoined", True, "AllJoined")
    assert cluster.history.deleted() == []


@pytest.mark.long
def test_suspending_an_unhealthy_cluster_leaves_the_state_to_the_operator(heads):
    cluster = heads["with a worker"]
    cluster.wait_settled()
    with (
        status_history(cluster.kube, cluster.namespace) as history,
        frozen(cluster.head(), "dashboard"),
    ):
        cluster.wait_state("unhealthy")
        cluster.edit(lambda obj: obj["spec"].update(suspend=True))
        until("the state suspended", lambda: history.states()[-1] == "suspended")

    assert history.states().count("unhealthy") == history.states().count("suspended") == 1
    assert not cluster.status().get("reason")
    assert cluster.condition(HEAD)["status"] == "False"


@pytest.mark.skipif(not REAL_OPERATOR, reason="the stand-in operator has no RayJob or RayService")
def test_state_holds_under_a_real_rayjob_and_rayservice(create):
    spec = manifest.example()["spec"]
    serve = {"applications": [{"name": "none", "import_path": "none:none"}]}
    owners = {
        "RayJob": {"submissionMode": "InteractiveMode", "rayClusterSpec": spec},
        "RayService": {"serveConfigV2": yaml.safe_dump(serve), "rayClusterConfig": spec},
    }
    clusters = [cluster_of(create, kind, fields) for kind, fields in owners.items()]
    for cluster in clusters:
        cluster.wait_settled()
        with status_history(cluster.kube, cluster.namespace, cluster.name) as history:
            with frozen(cluster.head(), "gcs"):
                cluster.wait_state("unhealthy")
            cluster.wait_settled()
            until("the history to show it", lambda h=history: len(h.states()) >= 3)
        assert history.states() == ["ready", "unhealthy", "ready"]
        assert cluster.history.deleted() == []
        cluster.kubectl("delete", "rayjobs,rayservices", "--all", "--wait=false")


def cluster_of(create, kind, fields):
    """The cluster that the operator makes for such an owner, beside one that has no pods."""
    empty = manifest.example()
    empty["spec"]["suspend"] = True
    cluster = copy.copy(create(empty))
    role = path("roles", cluster.namespace, "example-raywarden")
    any_name = [rule | {"resourceNames": []} for rule in cluster.kube.get(role)["rules"]]
    cluster.kube.patch(role, {"rules": any_name})
    owner = {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": "own"}, "spec": fields}
    cluster.kubectl("create", "-f", "-", stdin=yaml.safe_dump(owner))
    cluster.follow(cluster.head()["metadata"]["labels"]["ray.io/cluster"])
    return cluster
