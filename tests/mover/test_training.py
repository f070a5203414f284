"""Which actors make a training run, and when it restarts."""

import time

import pytest

from agent.mover import runs
from agent.mover.checkpoints import MARGIN_S, Wish
from agent.mover.moved import Moved
from agent.mover.resumptions import Resumptions
from mover.fakes import FakeCluster

TRAIN = "ray.train.v2"
TRIAL = {"serialized_runtime_env": f'{{"env_vars": {{"{runs.TUNES_MARK}": "1"}}}}'}


def add_workers(cluster, owner, *nodes, **fields):
    group = cluster.add_group("", *nodes)
    for node in nodes:
        key = f"{owner}-{node}"
        cluster.add(key, node, "RayTrainWorker", group, module=TRAIN, owner=owner, **fields)


def add_run(cluster, key, *nodes):
    cluster.add(key, "head", "TrainController", module=TRAIN, actor_id=key.encode())
    add_workers(cluster, key, *nodes)


def test_each_controller_leads_the_workers_that_it_made():
    cluster = FakeCluster("head", "a", "b", "c")
    add_run(cluster, "one", "a", "b")
    add_run(cluster, "two", "b", "c")
    found = {run.leader.id: run.nodes for run in runs.find_runs(cluster, set())}
    assert found == {"one": {"a", "b"}, "two": {"b", "c"}}


def test_workers_with_no_controller_are_named_as_unsupported():
    cluster = FakeCluster("a", "b")
    add_workers(cluster, "driver", "a", "b")
    (run,) = runs.find_runs(cluster, set())
    assert run.obstacle == runs.UNSUPPORTED


def test_a_trial_goes_with_its_actors_but_not_with_bundles_for_tasks():
    cluster = FakeCluster("a", "b")
    group = cluster.add_group("", "a", "b")
    cluster.add("trial", "a", "Mine", group, **TRIAL)
    cluster.add("other", "a", "Mine", cluster.add_group("", "a"))
    (run,) = runs.find_runs(cluster, set())
    assert "bundles for tasks" in run.obstacle

    cluster.add("child", "b", "Child", group, owner="trial", **TRIAL)
    (run,) = runs.find_runs(cluster, set())
    assert (run.leader.id, run.nodes, run.obstacle) == ("trial", {"a", "b"}, "")
    assert runs.find_runs(cluster, {group}) == []


@pytest.mark.parametrize(
    ("left", "soon", "at_checkpoint", "due"),
    [
        (1000, True, True, True),
        (1000, True, False, False),
        (1000, False, True, False),  # another checkpoint fits
        (110, False, True, True),  # it may not
        (110, False, False, False),
        (-1, False, False, True),  # none came in time
    ],
)
def test_a_run_goes_at_the_last_checkpoint_that_fits(left, soon, at_checkpoint, due):
    now = time.time()
    wish = Wish(frozenset("a"), now + MARGIN_S + left, soon, frozenset(), now, interval=100)
    assert wish.is_due(at_checkpoint) == due


def test_a_move_is_told_once_even_by_the_next_mover():
    before, after, moved = FakeCluster("head", "a"), FakeCluster("head", "b"), Moved()
    add_run(before, "one", "a")
    after.add("one", "head", "TrainController", module=TRAIN, actor_id=b"one")
    add_workers(after, "one", "b", start_time=1_012_000)
    first = Resumptions(Moved(), {})
    first.note(*runs.find_runs(before, set()), "line", 990, {"a"})

    second = Resumptions(moved, first.awaited)
    for _ in range(2):
        second.note(*runs.find_runs(after, set()), "line", 1000, ())
    assert [(each["node"], each["seconds"]) for each in moved.entries] == [("a", 12)]
