"""Rollouts in whose midst raywarden, GCS or the API server fails. No hook makes up for it."""

import secrets
from contextlib import contextmanager
from functools import partial

import pytest

from e2e.harness import http, manifest, processes, redis, removal
from e2e.harness.cluster import SIDECAR_PORT, annotation
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group, has_version, names
from e2e.harness.observe import HEAD, wait_verdict
from e2e.harness.processes import frozen
from e2e.harness.wait import until
from testbed.kube import holds, name_of


@pytest.fixture(scope="module")
def shared(create_shared):
    return create_shared(manifest.example(workers=2))


@pytest.fixture
def cluster(shared):
    shared.wait_settled()
    return shared


@contextmanager
def in_mid_rollout(cluster, ray, workload="large_result"):
    """Gives two busy workers, of which the first drains. The block must let both go.

    Then the rollout must end by itself, having replaced each of them once and nothing else.
    """
    group, head = Group(cluster), cluster.head()
    old, version = group.wait_up(), secrets.token_hex(2)
    created, deleted = len(cluster.history.created()), len(cluster.history.deleted())
    earlier = len(group.drained())
    ray.hold(*old, workload=workload)
    group.change_template(version)
    (first,) = group.wait_drained(earlier + 1)
    (second,) = (pod for pod in old if name_of(pod) != name_of(first))

    yield first, second

    until("the old pods to go", lambda: not set(names(old)) & set(group.names()), 180)
    cluster.wait_settled()
    until("an empty list", lambda: "scaleStrategy" not in group.spec())
    assert sorted(cluster.history.deleted()[deleted:]) == sorted(names(old))
    assert len(cluster.history.created()) == created + 2
    assert name_of(cluster.head()) == name_of(head)
    for pod in group.pods():
        assert has_version(pod, version)
        assert annotation(pod, "raywarden/revision") != annotation(first, "raywarden/revision")


def assert_still_waiting(cluster, first, second):
    assert name_of(first) not in cluster.history.deleted()
    assert name_of(second) not in cluster.history.deleted() + Group(cluster).drained()
    assert "scaleStrategy" not in Group(cluster).spec()


def wait_draining(cluster, pod):
    """Until raywarden says so of a generation that no earlier report can have seen."""
    generation = cluster.raise_generation()

    def said():
        found = cluster.condition("WorkersDraining")
        waits = f"{name_of(pod)} waits for running tasks" in found["message"]
        return waits and found["observedGeneration"] >= generation

    until(f"the drain of {name_of(pod)}", said)


def test_killing_raywarden_mid_rollout_loses_no_task_and_replaces_no_pod_twice(cluster):
    head, restarts, ray_restarts = (
        cluster.head(),
        cluster.sidecar_restarts(),
        cluster.ray_restarts(),
    )

    with console_in(cluster) as ray, in_mid_rollout(cluster, ray) as (first, second):
        processes.kill(head, "raywarden")
        until("raywarden to restart", lambda: cluster.sidecar_restarts() == restarts + 1)
        wait_draining(cluster, first)
        assert_still_waiting(cluster, first, second)

        ray.finish(first)
        until("the first deletion", lambda: name_of(first) in cluster.history.deleted())
        processes.kill(head, "raywarden")
        wait_draining(cluster, second)
        ray.finish(second)

    assert (cluster.sidecar_restarts(), cluster.ray_restarts()) == (restarts + 2, ray_restarts)
    # Events are rationed, so only a raywarden that has just started is sure to send these.
    cluster.wait_event("DrainStarted", name_of(second))
    cluster.wait_event("WorkerListed", name_of(second))


@pytest.mark.long
def test_while_gcs_is_frozen_in_mid_drain_nothing_is_listed_and_then_it_goes_on(cluster):
    restarts = cluster.sidecar_restarts()

    # A driver needs GCS to find a large result.
    with (
        console_in(cluster) as ray,
        in_mid_rollout(cluster, ray, "small_result") as (first, second),
    ):
        with frozen(cluster.head(), "gcs"):
            Group(cluster).wait_says("GcsUnavailable")
            ray.finish(first)
            cluster.wait_condition(HEAD, False, "Unhealthy", saying="gcs: no answer")
            assert_still_waiting(cluster, first, second)
        wait_draining(cluster, second)
        ray.finish(second)

    assert cluster.sidecar_restarts() == restarts


def test_without_the_api_server_the_head_stays_ready_and_then_the_rollout_goes_on(cluster, bed):
    head, restarts, since = cluster.head(), cluster.sidecar_restarts(), len(cluster.history.events)
    get = partial(http.request, ip_of(head), SIDECAR_PORT)

    with console_in(cluster) as ray, in_mid_rollout(cluster, ray) as (first, second):
        bed.apiserver("stop")
        try:
            wait_verdict(get, "kube-api", "failed", saying="connection refused")
            ray.finish(first)
            until("the end of the drain", lambda: not processes.find(first, "raylet"))
            assert get("/readyz").status == get("/livez").status == 200
        finally:
            bed.apiserver("start")
        wait_draining(cluster, second)
        ray.finish(second)

    heads = [pod for _, pod in cluster.history.events[since:] if name_of(pod) == name_of(head)]
    assert all(holds(pod, "Ready") for pod in [*heads, cluster.head()])
    assert get("/readyz").status == 200
    assert cluster.sidecar_restarts() == restarts
    assert "watch restored" in cluster.sidecar_log()


def restart_gcs(cluster):
    """Ray ends the head's container with it, and the kubelet starts that again."""
    restarts = cluster.ray_restarts()
    processes.kill(cluster.head(), "gcs")
    until("the head's Ray to restart", lambda: cluster.ray_restarts() > restarts)


@pytest.mark.long
def test_a_rollout_ends_although_gcs_restarts_and_forgets_everything(cluster):
    """The tasks end with the GCS that knew them, whatever raywarden does."""
    restarts = cluster.sidecar_restarts()

    with console_in(cluster) as ray, in_mid_rollout(cluster, ray):
        restart_gcs(cluster)

    assert cluster.sidecar_restarts() == restarts


@pytest.mark.parametrize("version", manifest.EACH_RAY)
def test_with_redis_a_hold_outlives_a_restart_of_gcs_but_not_its_node(create, bed, version):
    spec = manifest.example(workers=2, ray=version)
    manifest.add_group(spec, "driver", 1)
    redis.enable(spec)
    with redis.running_redis(bed):
        cluster = create(spec)
        cluster.wait_settled()
        # A driver in the head would end with GCS, and take its tasks along.
        (outside_the_head,) = cluster.workers("driver")

        with console_in(cluster, outside_the_head) as ray:
            with in_mid_rollout(cluster, ray) as (first, second):
                ray.wait_draining(first)
                restart_gcs(cluster)
                cluster.wait_condition(HEAD, True)
                wait_draining(cluster, first)
                assert_still_waiting(cluster, first, second)
                ray.finish(first)
                assert cluster.events("DrainNotHeld") == cluster.events("WorkCutShort") == []

                ray.wait_draining(second)
                assert ray.holds_in_gcs() == ["CREATED"]
                removal.delete(Group(cluster), second)  # which has no hook
            until("the dead node's placement group to go", lambda: not ray.holds_in_gcs())

        assert cluster.sidecar_restarts() == 0


@pytest.mark.long
def test_a_drain_that_another_tool_began_is_reported_as_unheld(create):
    cluster = create(manifest.example(workers=1))
    cluster.wait_settled()
    (pod,) = Group(cluster).wait_up()
    with console_in(cluster) as ray:
        ray.hold(pod)
        ray.drain_as_another_tool(pod)
        cluster.wait_event("DrainNotHeld", f"{name_of(pod)} drains without a hold")
        ray.finish(pod)
