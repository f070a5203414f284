"""Moves that are refused, interrupted or unusual. The tests share a cluster with one worker."""

import secrets
from functools import partial

import pytest

from e2e.harness import moves, removal
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group, names
from e2e.harness.wait import until


@pytest.fixture(scope="module")
def shared(create_shared):
    return create_shared(moves.without_last_wait(moves.example(workers=1)))


@pytest.fixture
def cluster(shared):
    shared.wait_settled()
    yield shared
    shared.annotate(dict.fromkeys(moves.recipe()))


@pytest.fixture
def work(cluster):
    """Its driver ends with the test, and Serve's applications too."""
    with console_in(cluster) as ray:
        yield moves.Work(ray)
        ray("set_flag('slow-start', False)")
        ray("for name in serve.status().applications: serve.delete(name)")


@pytest.fixture
def group(cluster):
    return Group(cluster)


def begin_rollout(group):
    old = group.pods()
    group.change_template(secrets.token_hex(2))
    return old


def wait_rolled(group, old):
    until("the old pods to go", lambda: not set(names(old)) & set(group.names()), 180)
    group.cluster.wait_settled()
    assert group.cluster.events("WorkCutShort") == []


def is_open(work, group, pod):
    return work.ray.is_schedulable(pod) and not set(names([pod])) & set(group.drained())


def test_a_replica_stays_with_move_none_and_else_waits_for_room(cluster, group, work):
    cluster.annotate({"raywarden/move": "none"})
    work.deploy(model={})
    traffic = work.traffic()

    (pod,) = begin_rollout(group)
    group.wait_says("WorkersBusy", "raywarden/move: none keeps")
    assert work.mover() is None
    cluster.annotate({"raywarden/move": None})
    group.wait_says("WorkersBusy", "max-surge")
    assert is_open(work, group, pod)
    cluster.annotate(moves.recipe("serve"))
    wait_rolled(group, [pod])

    assert traffic.finish()["fewest replicas"] == {"model": 1}
    work.wait_mover_gone()


def test_an_actor_waits_for_move_and_for_one_that_cannot_restart(cluster, group, work):
    pool = work.pool(1)

    (pod,) = begin_rollout(group)
    group.wait_says("WorkersBusy", "raywarden/move: actors")
    work.ray("keeper = remote(Keeper, num_cpus=1).remote(); ray.get(keeper.append.remote(b'a'))")
    group.wait_says("WorkersBusy", "Keeper")
    cluster.annotate(moves.recipe("actors"))
    until("the surge", lambda: len(group.wait_up()) == 2)
    group.wait_says("WorkersBusy", "without max_restarts cannot be moved")
    assert work.mover() is None
    pool.wait_progress()
    assert is_open(work, group, pod)
    assert work.ray("ray.get(keeper.append.remote(b'b')).decode()") == "ab"
    work.ray("ray.kill(keeper)")
    wait_rolled(group, [pod])

    assert pool.finish()["restarts"] == [1]


def test_objects_keep_a_drained_worker_until_they_may_move(cluster, group, work):
    references = work.references(group.pods(), megabytes=30)
    cluster.annotate({"raywarden/move": "none", "raywarden/max-surge": "1"})

    old = begin_rollout(group)
    until("the advice", lambda: "raywarden/move: none keeps" in str(cluster.status()["conditions"]))
    work.ray.wait_draining(*old)
    cluster.annotate(moves.recipe("objects"))
    wait_rolled(group, old)

    assert references.finish()["spilled"] > 0


@pytest.mark.parametrize(
    "kill",
    [
        moves.kill_the_mover,
        pytest.param(moves.kill_raywarden, marks=pytest.mark.long),
        pytest.param(moves.kill_the_controller, marks=pytest.mark.long),
    ],
)
def test_a_move_resumes_and_loses_nothing(cluster, group, work, kill):
    references = work.references(group.pods(), megabytes=30)
    work.deploy(model={})
    pool, traffic = work.pool(1), work.traffic()
    cluster.annotate(moves.recipe(*moves.KINDS))
    work.ray("set_flag('slow-start', True)")

    old = begin_rollout(group)
    until("a replacement replica", lambda: "STARTING" in work.replica_states()["model"])
    kill(cluster)
    work.ray("set_flag('slow-start', False)")
    wait_rolled(group, old)

    # A new controller's first step stops the old replica or the new, by the order of a set, before
    # it can be told anything. Requests may then wait, but none may fail.
    fewest = traffic.finish()["fewest replicas"]
    assert fewest == {"model": 1} or kill is moves.kill_the_controller
    assert work.replica_states() == {"model": {"RUNNING": 1}}
    assert pool.finish()["restarts"] == [1]
    references.finish()
    work.wait_mover_gone()


@pytest.mark.long
def test_work_moves_off_a_pod_that_someone_else_deletes(cluster, group, work):
    (pod,) = group.pods()
    references = work.references([pod], megabytes=30)
    work.deploy(model={})
    pool, traffic = work.pool(1), work.traffic()
    cluster.annotate({"raywarden/move": ",".join(moves.KINDS)})
    group.edit(lambda spec: spec.update(replicas=2))
    cluster.wait_settled()

    removal.delete(group, pod)
    wait_rolled(group, [pod])

    assert traffic.finish()["fewest replicas"] == {"model": 1}
    assert pool.finish()["restarts"] == [1]
    references.finish()
    work.wait_mover_gone()
    work.ray("serve.delete('model')")
    removal.lower_replicas(group, pod)


@pytest.mark.long
def test_an_actor_with_no_name_is_restarted_only_at_a_deadline(cluster, group, work):
    pool = work.pool(1, named=False)
    cluster.annotate(moves.recipe("actors"))
    (pod,) = begin_rollout(group)
    group.wait_says("WorkersBusy", "Scorer has no name")
    assert is_open(work, group, pod)

    cluster.annotate({"raywarden/move": None})
    until("the surge", lambda: len(group.wait_up()) == 2)
    cluster.kubectl("delete", "pod", *names([pod]), "--grace-period=60", "--wait=false")
    cluster.wait_event("WorkMoved", f"away from {names([pod])[0]}")
    wait_rolled(group, [pod])
    assert pool.finish()["restarts"] == [1]


@pytest.mark.long
def test_proxies_and_every_kind_of_deployment_move(cluster, group, work):
    half = {"ray_actor_options": {"num_cpus": 0.5}}
    steady = {"min_replicas": 1, "max_replicas": 2, "target_ongoing_requests": 50}
    work.ray("serve.shutdown()")
    work.deploy(
        "EveryNode",
        autoscaled=half | {"autoscaling_config": steady},
        bundled=half | {"placement_group_bundles": [{"CPU": 0.5}, {"CPU": 0.5}]},
    )
    (pod,) = group.pods()
    traffic = work.traffic()
    cluster.annotate(moves.recipe("serve"))

    wait_rolled(group, begin_rollout(group))

    figures = traffic.finish()
    assert figures["fewest replicas"] == {"autoscaled": 1, "bundled": 1}
    assert {ip_of(each) for each in [pod, *group.pods()]} <= set(figures["proxies"])
    work.ray("serve.shutdown()")


@pytest.mark.long
def test_a_strangers_restart_holds_up_no_move_and_rollouts_may_follow_each_other(
    cluster, group, work
):
    work.ray("stuck = stuck_in_restart(Scorer)")
    references = work.references(group.pods(), megabytes=30)
    pool = work.pool(1)
    cluster.annotate(moves.recipe("actors", "objects"))
    said = set()

    def has_rolled(old):
        said.add(cluster.condition("WorkersUpToDate")["message"])
        return not set(names(old)) & set(group.names())

    for _ in range(2):
        until("the old pod to go", partial(has_rolled, begin_rollout(group)), 180)
    cluster.wait_settled()

    assert pool.finish()["restarts"] == [2]
    references.finish()
    assert [each for each in said if "failed" in each or "Raywarden" in each] == []
