"""Every workload at once, on workers that are then removed.

Whatever keeps a worker alive also protects the rest of the work on it. So the workloads that Ray
does not wait for have workers of their own, and on each worker the most exposed one ends last.
"""

from collections.abc import Callable

from e2e.harness import removal
from e2e.harness.console import Console
from e2e.harness.group import Group
from e2e.harness.wait import until
from testbed.kube import Object

WORKERS = 3
PREVENT_A_DRAIN = ["actor", "placement_group"]
END_IN_THE_DRAIN = [
    "kept_reference",
    "late_owner",
    "small_result",
    "nested_tasks",
    "spilled_results",
    "streaming_generator",
]
OWNERS = ["owned_actor", "owned_task", "owned_object", "forgotten_subtask"]


def make_room(spec: Object) -> None:
    """Shapes a group for `run`."""
    spec["rayStartParams"]["num-cpus"] = "16"


def leave_it_to_the_hold(group: Group) -> None:
    """Neither a budget nor the guard then keeps a worker."""
    group.configure(max_unavailable=str(WORKERS), guard="off")


def run(ray: Console, group: Group, pods: list[Object], way: Callable[..., None]) -> dict[str, str]:
    """Removes the group's pods, and gives for each workload what went wrong, or nothing."""
    busy, owning, driving = pods
    places = dict.fromkeys([*PREVENT_A_DRAIN, *END_IN_THE_DRAIN, "large_result"], busy)
    places |= dict.fromkeys(OWNERS, owning) | {"driver": driving}
    assert sorted(places) == sorted(ray.workloads())
    runs = {workload: ray.launch(workload, pod) for workload, pod in places.items()}
    for each in runs.values():
        each.wait_for_cue()

    def finish(workloads: list[str]) -> dict[str, str]:
        return {workload: runs[workload].outcome() for workload in workloads}

    def has_begun() -> bool:
        found = group.cluster.condition("WorkersUpToDate")
        spared = found.get("reason") == "WorkersBusy" and group.name in found["message"]
        cordoned = group.cluster.kubectl("get", "nodes", "-ojsonpath={..unschedulable}")
        refused = cordoned and removal.is_guarded(group.cluster, busy)
        return bool(spared or refused or not ray.is_schedulable(busy))

    way(group, *pods)
    until("the removal to begin", has_begun)
    errors = finish(PREVENT_A_DRAIN)
    ray.wait_draining(busy)
    errors |= finish(END_IN_THE_DRAIN)
    until("an empty object store", lambda: not ray.uses(busy, "object_store_memory"))
    errors |= finish(["large_result"])
    # By now the other two would be gone as well, if nothing protected them.
    group.wait_gone(busy)
    errors |= finish([*OWNERS, "driver"])
    group.wait_gone(*pods)
    return {workload: errors[workload] for workload in ray.workloads()}
