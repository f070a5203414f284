"""A training run moves at a checkpoint. Its program is unchanged, and allows no failure."""

import shutil

import pytest

from e2e.harness import manifest, moves, nodes, observe, programs, removal, runs
from e2e.harness.group import Group, names
from e2e.harness.image import ROOT
from e2e.harness.wait import until
from testbed.bed import SHARED

long = pytest.mark.long
CURRENT = manifest.RAY_VERSIONS[0]
EACH_TRAIN = [CURRENT, runs.TRAINS]


def start(create, spec, *program):
    cluster = create(spec)
    if "--node-notices" in manifest.sidecar(spec)["args"]:
        nodes.let_read_nodes(cluster)
    cluster.wait_settled()
    return cluster, Group(cluster), programs.Job(cluster, *program)


def finish(cluster, job, restarts=1, repeated=1):
    figures = runs.figures(job.finish())
    assert figures[0] == restarts
    assert figures[1] <= repeated
    assert cluster.events("WorkCutShort") == []


def patches(cluster):
    shutil.copytree(ROOT / "agent/mover", cluster.bed.shared / "mover", dirs_exist_ok=True)
    return cluster.python(runs.PATCHES.format(mover=str(SHARED))).split()


@pytest.mark.parametrize("ray", [CURRENT, pytest.param(runs.TRAINS, marks=long)])
def test_a_rollout_names_each_setting_that_it_lacks_and_then_moves_the_run_once(create, ray):
    cluster, group, job = start(create, runs.example(ray), "training")
    old = group.pods()
    group.change_template()
    group.wait_says("WorkersBusy", "raywarden/move: training would")
    group.configure(move="training")
    group.wait_says("WorkersBusy", "the run line has 2 workers to replace, which go as one; set")
    assert group.drained() == []

    group.configure(max_unavailable="2")
    runs.wait_resumed(cluster, job)
    group.wait_replaced(old)
    assert patches(cluster) == ["[]"]
    finish(cluster, job)
    samples = observe.samples(cluster.sidecar("/metrics").body)
    assert samples['raywarden_moved_total{kind="training"}'] == 1
    assert samples["raywarden_training_move_seconds_total"] > 0


@long
def test_with_a_surge_the_new_workers_are_up_first_and_no_kill_adds_a_restart(create):
    spec = runs.example(move="training", max_surge="2")
    cluster, group, job = start(create, spec, "training", "--every=45")
    old, since = group.pods(), len(cluster.history.moments())
    group.change_template()
    group.wait_says("WorkersBusy", "the run line has never stored a checkpoint")
    moves.kill_the_mover(cluster)
    until("a drain", group.drained)
    moves.kill_raywarden(cluster)
    saying = "the run line moves at its next checkpoint; its last checkpoint is under 1m old"
    cluster.wait_condition("WorkersDraining", True, saying=saying)
    moves.kill_the_mover(cluster)
    until("a deletion", group.deleted)
    moves.kill_the_mover(cluster)
    runs.wait_resumed(cluster, job)
    moves.kill_raywarden(cluster)
    group.wait_replaced(old)
    assert min(group.open_counts(since)) == 2
    assert patches(cluster) == ["[]"]
    finish(cluster, job)


@long
def test_a_run_whose_data_only_its_own_workers_could_compute_is_not_starved(create):
    spec = runs.example(move="training", max_unavailable="2")
    cluster, group, job = start(create, spec, "training", "--data", "--every=8")
    old = group.pods()
    group.change_template()
    runs.wait_resumed(cluster, job)
    group.wait_replaced(old)
    finish(cluster, job, repeated=7)


@long
def test_a_run_whose_checkpoints_only_its_worker_has_is_named_and_left(create):
    spec = runs.example(move="training", max_unavailable="2")
    cluster, group, job = start(create, spec, "training", "--own-disk")
    group.change_template()
    group.wait_says("WorkersBusy", "the run line keeps its checkpoints on a worker's own disk")
    assert group.drained() == []
    finish(cluster, job, restarts=0, repeated=0)


@long
@pytest.mark.parametrize("ray", EACH_TRAIN)
@pytest.mark.parametrize("every", [8, 1000], ids=["with checkpoints", "with none"])
def test_with_no_setting_a_deleted_workers_run_restarts_before_the_deadline(create, ray, every):
    spec = runs.example(ray)
    runs.set_grace(spec, 50)
    cluster, group, job = start(create, spec, "training", f"--every={every}")
    removal.delete(group, group.pods()[0])
    saying = "before the deadline" if every == 8 else "has never stored a checkpoint"
    cluster.wait_condition("WorkersDraining", True, saying=saying)
    runs.wait_resumed(cluster, job)
    finish(cluster, job, repeated=1 if every == 8 else 60)


@long
def test_a_cordoned_nodes_run_moves_and_its_eviction_is_then_let_through(create):
    spec = runs.example(move="training", max_unavailable="2")
    manifest.sidecar(spec)["args"].append("--node-notices")
    cluster, group, job = start(create, spec, "training", "--every=10")
    old = group.pods()
    until("the guard", lambda: all(removal.is_guarded(cluster, pod) for pod in old))
    with removal.draining_node(group, *old):
        until("the pods to go", lambda: not set(names(old)) & set(group.names()))
    runs.wait_resumed(cluster, job)
    finish(cluster, job)


@long
@pytest.mark.parametrize(("ray", "kind"), [(CURRENT, "function"), (runs.TRAINS, "class")])
def test_each_trial_moves_at_its_own_checkpoint(create, ray, kind):
    cluster, group, job = start(create, runs.example(ray, move="training"), "long_trials", kind)
    old = group.pods()
    group.change_template()
    runs.wait_resumed(cluster, job, 2)
    group.wait_replaced(old)
    assert job.finish() == "0 trials failed, 0 iterations repeated"
    assert cluster.events("WorkCutShort") == []


@long
@pytest.mark.parametrize("ray", EACH_TRAIN)
def test_a_trial_whose_iteration_outlasts_the_deadline_restarts_and_does_not_fail(create, ray):
    spec = runs.example(ray)
    runs.set_grace(spec, 15)
    _, group, job = start(create, spec, "long_trials", "function")
    with job.stuck():
        removal.delete(group, pod := group.pods()[0])
        group.wait_gone(pod)
    group.wait_up()
    job.wait_under_way()
    assert runs.figures(job.finish())[0] == 0


@long
def test_a_sweep_that_a_restart_would_end_is_named_and_left(create):
    spec = runs.example(move="training")
    _, group, job = start(create, spec, "long_trials", "function", "--fail-fast")
    group.change_template()
    group.wait_says("WorkersBusy", "is in a sweep with fail_fast")
    assert group.drained() == []
    assert job.finish() == "0 trials failed, 0 iterations repeated"
