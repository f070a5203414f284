"""A task whose subtasks need what only its own worker has. A drain would hang it for good."""

import pytest

from e2e.harness import manifest, processes, removal
from e2e.harness.wait import until
from testbed.kube import name_of


def with_gpu(spec):
    """Ray counts GPUs without looking for them."""
    spec["rayStartParams"] |= {"num-gpus": "1", "num-cpus": "2"}
    manifest.add_hook(spec)


def test_the_last_source_of_a_resource_is_drained_only_when_idle(ray, add_group):
    group = add_group(1, with_gpu)
    (pod,) = group.wait_up()
    nested = ray.start("nested_tasks", pod, num_gpus=1)

    group.change_template()
    assert name_of(pod) in group.wait_says("WorkersBusy", "the last source of GPU")
    assert group.drained() == []

    nested.finish()
    group.wait_replaced([pod])


@pytest.mark.long
def test_a_surge_lets_the_last_source_drain_while_it_is_busy(ray, add_group):
    group = add_group(1, with_gpu, max_surge="1")
    (pod,) = group.wait_up()
    nested = ray.start("nested_tasks", pod, num_gpus=1)

    group.change_template()
    ray.wait_draining(pod)
    (extra,) = (each for each in group.pods() if name_of(each) != name_of(pod))
    assert ray.is_schedulable(extra)

    nested.finish()
    group.wait_replaced([pod])


def test_a_deleted_last_source_runs_the_subtasks_that_its_task_waits_for(cluster, ray, add_group):
    group = add_group(1, with_gpu)
    (pod,) = group.wait_up()
    nested = ray.start("nested_tasks", pod, num_gpus=1)

    removal.delete(group, pod)
    until("the hook", lambda: processes.find(pod, "raywarden"))
    cluster.wait_condition("WorkersDraining", True, saying=name_of(pod))

    nested.finish()
    group.wait_replaced([pod])
