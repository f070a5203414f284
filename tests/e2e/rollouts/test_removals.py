"""Workers that someone else removes."""

import re

import pytest

from e2e.harness import manifest, removal
from e2e.harness.cluster import annotation
from e2e.harness.group import Group
from e2e.harness.wait import until
from testbed.kube import name_of, path


def wait_gone(group, pod):
    until("the pod to go", lambda: name_of(pod) not in group.names())


def cut_short(cluster, cause):
    line = rf'raywarden_work_cut_short_total{{cause="{cause}"}} (\d+)'
    return int(re.search(line, cluster.sidecar("/metrics").body)[1])


@pytest.mark.parametrize("way", removal.WAYS)
def test_a_removed_worker_finishes_its_task_first(cluster, ray, add_group, way):
    group = add_group(1, manifest.add_hook)
    (pod,) = group.wait_up()
    ray.hold(pod)

    removal.WAYS[way](group, pod)
    until("the deletion to begin", group.deleted)
    url = path("pods", cluster.namespace, name_of(pod))
    deadline = cluster.kube.get(url)["metadata"]["deletionTimestamp"]
    waiting = f"{name_of(pod)} waits for running tasks until {deadline}"
    cluster.wait_condition("WorkersDraining", True, saying=waiting)

    ray.finish(pod)
    wait_gone(group, pod)
    until("an empty list", lambda: not group.spec().get("scaleStrategy"))
    cluster.wait_condition("WorkersDraining", False)
    assert not [message for message in cluster.events("WorkCutShort") if name_of(pod) in message]


def with_fake_hook(spec):
    """It waits for a drain, but begins none."""
    script = "while ps -C raylet -o stat= | grep -qv Z; do sleep 0.2; done"
    manifest.container(spec)["lifecycle"] = {
        "preStop": {"exec": {"command": ["bash", "-c", script]}}
    }
    manifest.pod_spec(spec)["terminationGracePeriodSeconds"] = 600


def test_a_pod_listed_by_someone_else_is_drained(cluster, ray, add_group):
    group = add_group(1, with_fake_hook)
    (pod,) = group.wait_up()
    ray.hold(pod)

    removal.list_by_hand(group, pod)
    cluster.wait_condition("WorkersDraining", True, "Draining", saying=name_of(pod))
    ray.finish(pod)

    # Only a drain ends the raylet, and so the hook, before the grace period does.
    wait_gone(group, pod)
    until("an empty list", lambda: "scaleStrategy" not in group.spec())
    cluster.wait_condition("WorkersDraining", False, "NoDrains")


@pytest.mark.parametrize(
    ("shape", "cause", "remedy"),
    [
        (lambda spec: manifest.add_hook(spec, grace=5), "grace-period", "longer than 5s"),
        (None, "no-hook", "raywarden drain --self"),
    ],
    ids=["with a short grace period", "with no hook"],
)
def test_a_task_that_is_cut_short_is_reported(cluster, ray, add_group, shape, cause, remedy):
    group = add_group(1, shape)
    (pod,) = group.wait_up()
    ray.hold(pod)
    before = cut_short(cluster, cause)

    # Nothing ends this task, so only the kubelet can.
    removal.lower_replicas(group, pod)
    wait_gone(group, pod)

    assert ray(f"ray.wait([tasks[{name_of(pod)!r}]], timeout=60)[1]") == []
    with pytest.raises(AssertionError, match=r"NodeDiedError|WorkerCrashedError"):
        ray(f"ray.get(tasks.pop({name_of(pod)!r}))")
    report = cluster.wait_event("WorkCutShort", f"{name_of(pod)} was removed with running tasks")
    assert remedy in report
    assert cut_short(cluster, cause) == before + 1


@pytest.mark.long
def test_a_worker_that_is_being_deleted_counts_against_the_budget(cluster, ray, add_group):
    group = add_group(2, manifest.add_hook)
    going, other = group.wait_up()
    ray.hold(going)
    removal.delete(group, going)
    cluster.wait_condition("WorkersDraining", True, saying=name_of(going))

    cluster.kubectl("annotate", "pod", name_of(other), "raywarden/replace=true")
    group.wait_says("RollingOut", f"waiting for {name_of(going)} to be deleted")
    assert group.drained() == []

    ray.finish(going)
    group.wait_replaced([going, other])
    assert group.drained() == [name_of(other)]


def test_stale_names_leave_the_list_and_nothing_else_changes(cluster, add_group):
    group = add_group(0)
    before = cluster.get()["spec"]

    stale = [f"example-{group.name}-worker-{n:05}" for n in range(22)]
    group.edit(lambda spec: spec.update(scaleStrategy={"workersToDelete": stale}))
    until("an empty list", lambda: "scaleStrategy" not in group.spec())

    assert cluster.get()["spec"] == before


@pytest.mark.usefixtures("_operator_asleep")
def test_a_listed_head_or_stranger_is_not_drained_and_its_name_is_not_lost(cluster, add_group):
    group = add_group(0)
    head, neighbour = name_of(cluster.head()), Group(cluster).names()[0]
    spec = {"containers": [{"name": "c", "image": "absent:1"}], "nodeName": "absent"}
    cluster.kube.create(cluster.namespace, {"kind": "Pod", "metadata": {"name": "x"}, "spec": spec})

    def listed():
        return group.spec().get("scaleStrategy", {}).get("workersToDelete")

    names = [head, "stale", neighbour, "x"]
    group.edit(lambda spec: spec.update(scaleStrategy={"workersToDelete": names}))
    try:
        cluster.wait_event("ForeignPodListed", f"{head}, which is the head")
        cluster.wait_event("ForeignPodListed", f"{neighbour}, which is not of this group")
        cluster.wait_event("ForeignPodListed", "x, which is not of this cluster")
        until("the stale name to go", lambda: listed() == [head, neighbour, "x"])
        assert not any(annotation(pod, "raywarden/drain") for pod in cluster.pods())
        assert cluster.condition("WorkersDraining")["status"] == "False"
        assert not [m for m in cluster.events("DrainStarted") if head in m or neighbour in m]
    finally:
        # Awake, the operator would delete all three.
        group.edit(lambda spec: spec.pop("scaleStrategy"))
        cluster.kube.delete(path("pods", cluster.namespace, "x", gracePeriodSeconds="0"))
