"""A worker whose process owns what lives elsewhere. Ray calls it idle, and would let it go."""

import pytest

from e2e.harness import manifest, removal
from e2e.harness.console import console_in
from testbed.kube import name_of


def test_an_owner_stays_schedulable_until_nothing_that_it_owns_is_in_use(ray, add_group):
    group = add_group(1, when="idle")
    (pod,) = group.wait_up()
    in_use = ray.start("owned_actor", pod)

    group.change_template()
    assert "1 actor that it owns" in group.wait_says("WorkersBusy", f"{name_of(pod)} stays open")

    for workload, owned in [("owned_object", "1 object"), ("forgotten_subtask", "1 task")]:
        following = ray.start(workload, pod)
        in_use.finish()
        group.wait_says("WorkersBusy", f"{name_of(pod)} stays open for {owned} that it owns")
        in_use = following
    assert group.drained() == []

    in_use.finish()
    group.wait_replaced([pod])


@pytest.mark.long
def test_the_end_of_its_job_frees_an_owner(cluster, add_group):
    group = add_group(1)
    (pod,) = group.wait_up()

    with console_in(cluster) as job:
        job.start("owned_actor", pod)
        job.start("owned_object", pod)
        group.change_template()
        group.wait_says("WorkersBusy", "that it owns")
        assert group.drained() == []

    group.wait_replaced([pod])


def test_only_always_with_force_removes_an_owner_and_that_is_reported(cluster, ray, add_group):
    group = add_group(1, manifest.add_hook, when="always", drain_timeout="2s")
    (pod,) = group.wait_up()
    owned = ray.start("owned_actor", pod)

    group.change_template()
    group.wait_says("WorkersBusy", "1 actor that it owns")
    assert group.drained() == []

    group.configure(on_timeout="force")
    group.wait_replaced([pod])
    assert "ActorDiedError" in owned.outcome()
    assert "that it owns" in cluster.wait_event("WorkCutShort", f"{name_of(pod)} was removed with")


@pytest.mark.parametrize(
    "way", [removal.roll, pytest.param(removal.delete, marks=pytest.mark.long)]
)
def test_a_task_that_becomes_an_owner_in_mid_drain_keeps_its_worker(cluster, ray, add_group, way):
    group = add_group(1, manifest.add_hook)
    (pod,) = group.wait_up()
    late = ray.start("late_owner", pod)

    way(group, pod)
    ray.wait_draining(pod)
    late.give_cue()
    late.wait_for_cue()
    owning = f"{name_of(pod)} waits for 1 object that it owns"
    cluster.wait_condition("WorkersDraining", True, saying=owning)

    late.finish()
    group.wait_replaced([pod])
