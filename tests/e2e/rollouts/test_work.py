"""What runs on a worker decides when it may go."""

import time

import pytest

from e2e.harness import manifest
from e2e.harness.cluster import annotation
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import has_version, names
from e2e.harness.wait import until
from testbed.kube import name_of


def test_template_change_replaces_busy_workers_one_by_one_and_loses_no_task(
    cluster, ray, add_group
):
    """The control, with no raywarden, is in test_operator.py."""
    group = add_group(3)
    head, old = cluster.head(), group.wait_up()
    ray.start_load(cluster.workers(), ["large_result"])
    try:
        start = len(cluster.history.events)
        group.change_template()
        group.wait_says("RollingOut")
        group.wait_replaced(old)
    finally:
        outcome = ray.finish_load()

    assert outcome.lost == []
    assert {each.pod for each in outcome.finished} >= set(names(old))
    assert len(group.created()) == 6
    assert min(group.open_counts(start)) == 2
    assert name_of(cluster.head()) == name_of(head)
    for pod in group.pods():
        assert has_version(pod, 2)
        assert annotation(pod, "raywarden/revision") != annotation(old[0], "raywarden/revision")


def test_an_actor_a_placement_group_and_a_driver_each_keep_a_worker_open(cluster, ray, add_group):
    group = add_group(1)
    (pod,) = group.wait_up()
    ip = ip_of(pod)
    ray(f"keeper = on({ip!r}, Keeper).remote(); ray.get(keeper.pod.remote())")

    group.change_template()
    job = ray("ray.get_runtime_context().get_job_id()")
    keeper = f"1 actor (Keeper, of job {job}, since 20"
    group.wait_says("WorkersBusy", f"{name_of(pod)} stays open for {keeper}")
    assert ray(f"ray.get(on({ip!r}, lambda: 'open').remote())") == "open"
    assert ray("ray.get(keeper.pod.remote())") == name_of(pod)

    ray(f"bundles = ray.util.placement_group([{{'node:{ip}': 0.01}}]); bundles.wait(60)")
    ray("ray.kill(keeper)")
    group.wait_says("WorkersBusy", "stays open for 1 placement group bundle")

    with console_in(cluster, pod) as driver:
        ray("ray.util.remove_placement_group(bundles)")
        group.wait_says("WorkersBusy", "stays open for 1 job driver")
        # Ray would not wait for a driver, so even `always` does.
        group.configure(when="always", paused="true")
        group.wait_says("Paused")
        group.configure(paused=None)
        group.wait_says("WorkersBusy", "stays open for 1 job driver")
        assert group.drained() == []
        assert driver("len(ray.nodes())") > 0

    group.wait_replaced([pod])


@pytest.mark.long
def test_when_idle_waits_for_tasks_without_draining(ray, add_group):
    group = add_group(1, when="idle")
    (pod,) = group.wait_up()
    ray.hold(pod)

    group.change_template()
    group.wait_says("WorkersBusy", f"{name_of(pod)} stays open for running tasks")
    assert group.drained() == []

    ray.finish(pod)
    group.wait_replaced([pod])


@pytest.mark.long
def test_objects_hold_a_drain_past_its_timeout_until_they_are_dropped(cluster, ray, add_group):
    group = add_group(1, drain_timeout="2s")
    (pod,) = group.wait_up()
    kept = ray.start("kept_reference", pod)

    group.change_template()
    group.wait_says("DrainTimedOut", f"{name_of(pod)} is still held by objects in its store (1, ")
    cluster.wait_condition("WorkersDraining", True, saying="overdue since")
    assert group.deleted() == []

    kept.finish()
    group.wait_replaced([pod])


@pytest.mark.long
@pytest.mark.parametrize("shape", [manifest.add_hook, None], ids=["with the hook", "with no hook"])
def test_force_means_now_and_each_actor_that_it_ends_is_reported(cluster, ray, add_group, shape):
    """The hook's grace period is longer than this test waits."""
    forcing = {"when": "always", "on_timeout": "force", "drain_timeout": "2s"}
    group = add_group(3, shape, max_unavailable="2", **forcing)
    old = group.wait_up()
    actors = [ray.start("actor", pod) for pod in old]
    before = cluster.cut_short("forced")

    group.change_template()
    group.wait_replaced(old)

    assert all("ActorDiedError" in actor.outcome() for actor in actors)
    for name in names(old):
        report = cluster.wait_event("WorkCutShort", f"{name} was removed with 1 actor")
        assert "raywarden/on-timeout: wait" in report or "raywarden/when" in report
        assert "longer" not in report
    assert cluster.cut_short("forced") == before + 3


STREAM = """
import threading
from concurrent.futures import ThreadPoolExecutor
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
def overlap(node, stop):
    near = NodeAffinitySchedulingStrategy(node, soft=True, _spill_on_unavailable=True)
    living = []
    while not stop.wait(1):
        # Ray puts an actor that needs nothing on any node, whatever it prefers.
        living.append(remote(Keeper, num_cpus=0.01, scheduling_strategy=near).remote())
        pods = ray.get([each.pod.remote() for each in living], timeout=60)
        for each in living[:-2]:
            ray.kill(each)
        del living[:-2]
    return pods
stop = threading.Event()
"""


@pytest.mark.long
def test_a_stream_of_actors_that_overlap_holds_up_no_rollout(cluster, ray, add_group):
    group = add_group(1)
    (pod,) = group.wait_up()
    (node,) = ray.living_nodes(pod)

    def living():
        return {each["NodeManagerHostname"] for each in ray("ray.nodes()") if each["Alive"]}

    # GCS lists the nodes of earlier tests for 15 s, and an actor that is sent to one dies.
    until("GCS to miss them", lambda: living() <= set(names(cluster.pods("ray.io/is-ray-node"))))
    ray(STREAM)
    ray(f"stream = ThreadPoolExecutor().submit(overlap, {node['NodeID']!r}, stop)")
    until("an actor", lambda: "raywarden/guard" in group.pods()[0]["metadata"]["labels"])

    group.change_template()
    group.wait_replaced([pod])

    ray("stop.set()")
    assert name_of(pod) not in ray("stream.result()")
    assert not [each for each in cluster.events("WorkCutShort") if name_of(pod) in each]


SERVE = """
from ray import serve
@serve.deployment(
    ray_actor_options={"num_cpus": 0, "resources": {"serving": 1}},
    # Serve itself stops a replica before a drain's deadline. This one takes too long over it.
    graceful_shutdown_wait_loop_s=15,
)
def where():
    return os.environ["RAY_CLOUD_INSTANCE_ID"]
serve.start(proxy_location="Disabled")
app = serve.run(where.bind())
def serving_pod():
    try:
        return app.remote().result(timeout_s=5)
    except Exception:
        return None
"""


def offer_serving(spec):
    spec["rayStartParams"]["resources"] = '"{\\"serving\\": 1}"'


def test_a_bundle_that_a_drain_strands_is_placed_elsewhere(cluster, ray, add_group):
    group = add_group(2, offer_serving, when="always")
    pods = group.wait_up()
    ray("stranded = ray.util.placement_group([{'serving': 1}]); stranded.wait(60)")
    (pod,) = until("the bundle", lambda: [each for each in pods if ray.uses(each, "serving")])

    cluster.kubectl("annotate", "pod", name_of(pod), "raywarden/replace=true")
    ray.wait_draining(pod)
    time.sleep(1)  # raylets hear of it some 100 ms after GCS, and nothing shows when they have
    ray("inside = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(stranded)")
    ray("late = remote(Keeper, scheduling_strategy=inside).remote()")

    assert ray("ray.get(late.pod.remote(), timeout=60)") != name_of(pod)
    ray("ray.util.remove_placement_group(stranded)")
    group.wait_replaced([pod])
    assert not [each for each in cluster.events("WorkCutShort") if name_of(pod) in each]


@pytest.mark.long
def test_a_replica_that_cannot_move_goes_only_with_always_and_force(cluster, ray, add_group):
    group = add_group(1, offer_serving)
    (pod,) = group.wait_up()
    ray(SERVE)

    group.change_template()
    group.wait_says("WorkersBusy", "1 actor (ServeReplica")
    assert ray("serving_pod()") == name_of(pod)

    group.configure(when="always", on_timeout="force", drain_timeout="2s")
    group.wait_replaced([pod])
    until("the new worker to serve", lambda: ray("serving_pod()") == group.names()[0])
    cluster.wait_event("WorkCutShort", f"{name_of(pod)} was removed with 1 actor")
    ray("serve.shutdown()")
