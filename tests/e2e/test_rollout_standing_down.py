"""When raywarden must leave an old worker alone, and says why."""

import signal

import pytest

from e2e.harness import manifest
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group
from e2e.harness.outside import log_of, raywarden_outside
from e2e.harness.processes import frozen
from e2e.harness.wait import until
from testbed.kube import name_of

PAUSE = "raywarden/paused"


@pytest.mark.long
def test_a_dry_run_changes_nothing_and_the_last_worker_waits_for_nested_tasks(binary, create):
    cluster = create(manifest.example(workers=1, ray="2.39.0", sidecar=False))
    cluster.wait_pods_ready()
    group = Group(cluster)
    (pod,) = group.pods()

    def logged(text):
        return lambda: text in log_of(cluster).read_text()

    with raywarden_outside(binary, cluster, "--dry-run"):
        until("a decision to record", logged('event="dry run" action=record'))
        until("a decision to stamp", logged('event="dry run" action=stamp'))
        group.change_template()
        until(
            "a decision to drain", logged(f"action=begin-drain group=workers pods={name_of(pod)}")
        )
    written = [cluster.get(), *cluster.pods()]
    managers = {entry["manager"] for obj in written for entry in obj["metadata"]["managedFields"]}
    reporters = {
        e.get("reportingComponent") for e in cluster.kube.items("events", cluster.namespace)
    }
    assert "raywarden" not in managers | reporters

    with console_in(cluster) as ray, raywarden_outside(binary, cluster):
        group.wait_up()
        ray(f"keeper = on({ip_of(pod)!r}, Keeper).remote(); ray.get(keeper.pod.remote())")
        group.change_template("3")
        group.wait_says("WorkersBusy", "1 actor (Keeper, of job")

        # Were the only worker drained now, the second subtask could never start.
        nested = ray.start("nested_tasks", pod)
        ray("ray.kill(keeper)")
        group.wait_says("WorkersBusy", "the last source of CPU")
        assert group.drained() == []
        nested.finish()
        group.wait_replaced([pod])


def pause(value):
    return {"metadata": {"annotations": {PAUSE: value}}}


def merged(patch, value):
    return patch | {"metadata": patch.get("metadata", {}) | pause(value)["metadata"]}


@pytest.fixture(scope="module")
def group(create_shared, operator):
    """One idle worker of an old revision. Only the pause keeps it from being replaced.

    The operator sleeps through the tests below, since on waking it acts on specs that it missed.
    """
    spec = manifest.example(workers=1)
    spec["metadata"] |= pause("true")["metadata"]
    cluster = create_shared(spec)
    cluster.wait_settled()
    paused = Group(cluster)
    paused.change_template()
    paused.wait_says("Paused")
    operator.send_signal(signal.SIGSTOP)
    yield paused
    operator.send_signal(signal.SIGCONT)


def origin(kind):
    return {"metadata": {"labels": {"ray.io/originated-from-crd": kind}}}


CAUSES = {
    "Suspended": ({"spec": {"suspend": True}}, {"spec": {"suspend": None}}),
    "UpgradeStrategyRecreate": (
        {"spec": {"upgradeStrategy": {"type": "Recreate"}}},
        {"spec": {"upgradeStrategy": None}},
    ),
    "ManagedByRayService": (origin("RayService"), origin(None)),
    "HeadOutdated": ({"spec": {"rayVersion": "2.99.0"}}, {"spec": {"rayVersion": "2.61.0"}}),
}


@pytest.mark.parametrize("reason", CAUSES)
def test_it_stands_down(group, reason):
    cluster = group.cluster
    cause, cure = CAUSES[reason]

    cluster.kube.patch(cluster.url, merged(cause, None))
    try:
        group.wait_says(reason)
    finally:
        cluster.kube.patch(cluster.url, merged(cure, "true"))

    group.wait_says("Paused")
    assert group.drained() == []


def test_it_stands_down_while_gcs_is_silent(group):
    with frozen(group.cluster.head(), "gcs"):
        group.wait_says("GcsUnavailable")
        group.cluster.annotate({PAUSE: "false", "raywarden/when": "sometimes"})
        group.wait_says("InvalidSetting")
        group.cluster.annotate({"raywarden/when": None})
        group.wait_says("GcsUnavailable")
        group.cluster.annotate({PAUSE: "true"})
    group.wait_says("Paused")
    assert group.drained() == []


def test_a_raywarden_whose_pod_is_not_the_head_stands_down(binary, group):
    with raywarden_outside(binary, group.cluster, "--pod=an-earlier-head") as stranger:
        until("its plan", lambda: 'reason="NotLiveHead"' in stranger.get("/metrics").body)
    assert group.cluster.condition("WorkersUpToDate")["reason"] == "Paused"


def test_it_stands_down_while_the_cluster_is_being_deleted(group):
    """The last of these, as there is no way back."""
    cluster = group.cluster
    cluster.kube.patch(cluster.url, {"metadata": {"finalizers": ["example.com/hold"]}})
    cluster.kube.delete(cluster.url)
    cluster.annotate({PAUSE: None})
    try:
        group.wait_says("Suspended", "being deleted")
        assert group.drained() == []
    finally:
        cluster.kube.patch(cluster.url, {"metadata": {"finalizers": None}})
