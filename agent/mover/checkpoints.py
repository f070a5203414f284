"""Visits to Train's controller and to Tune's trials, which restart them at a checkpoint.

Neither restart counts as a failure. Train's is the one by which it resizes a run. A trial raises
the error that Tune gets from a node that was preempted.
"""

from __future__ import annotations

import os
import sys
import time
from typing import Any, Callable, NamedTuple

import ray

from .visits import override

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])

MARGIN_S = 8  # for the workers to stop before a deadline
SLACK = 1.25  # the next checkpoint may take this much longer than the last ones
POLL_S = 0.2  # Train itself hears of a checkpoint only within 2 s, and all after it is repeated


class Wish(NamedTuple):
    """To leave some nodes. Times are in Unix seconds."""

    nodes: frozenset[str]
    deadline: float
    soon: bool  # at the next checkpoint, and not at the last that fits
    avoid: frozenset[str]  # the open nodes that will be replaced later
    stored_at: float = 0  # the last checkpoint
    interval: float = 0  # the longest between two

    def is_due(self, at_checkpoint: bool) -> bool:
        now, end = time.time(), self.deadline - MARGIN_S
        interval = max(self.interval, now - self.stored_at if self.stored_at else 0)
        return now >= end or (at_checkpoint and (self.soon or now + SLACK * interval >= end))


def stored_at(filesystem: Any, path: str) -> float:
    """When a checkpoint's last file was written, or 0 if this node sees none."""
    from pyarrow.fs import FileSelector

    files = filesystem.get_file_info(FileSelector(path, allow_not_found=True, recursive=True))
    return float(max((each.mtime_ns / 1e9 for each in files if each.mtime_ns), default=0))


def steer_run(controller: Any, wish: Wish) -> None:
    from ray.train.v2._internal.execution.controller import state
    from ray.train.v2._internal.execution.failure_handling import FailureDecision
    from ray.train.v2._internal.execution.scaling_policy import ResizeDecision

    # What would fail does so here, and not in Train's own loop.
    group, manager = controller._worker_group, controller._checkpoint_manager
    scaling = controller._train_run_context.scaling_config
    again = ResizeDecision(len(group), group._worker_group_context.resources_per_worker)
    pause = controller._health_check_interval_s - POLL_S

    def forgive(own: Callable[..., Any], training_failed_error: Exception) -> Any:
        """The node may end before its deadline."""
        of_workers = type(training_failed_error).__name__ == "WorkerGroupError"
        return FailureDecision.RETRY if of_workers else own(training_failed_error)

    def elsewhere(*_: Any, **__: Any) -> dict[str, str]:
        return {"ray.io/node-id": f"!in({','.join(wish.avoid)})"}

    placed_freely = wish.avoid and not scaling.label_selector and not scaling.use_tpu
    patches = [
        (controller._failure_policy, "make_decision", forgive),
        (controller._scaling_policy, "on_controller_start_worker_group", elsewhere),
    ][: 2 if placed_freely else 1]
    for target, name, _ in patches:
        override(target, name, None)

    async def step(own: Callable[[], Any]) -> Any:
        before = manager.latest_checkpoint_result
        controller._latest_poll_time = time.monotonic() - pause
        for patch in patches:
            override(*patch)
        try:
            result = await own()
        finally:
            for target, name, _ in patches:
                override(target, name, None)
            if controller._worker_group is not group:
                override(controller, "_step", None)
        runs_on = type(result.next_state).__name__ in ("RunningState", "PreemptingState")
        stored = manager.latest_checkpoint_result is not before
        if controller._worker_group is group and runs_on and wish.is_due(stored):
            result.next_state = state.ResizingState(again)
        return result

    override(controller, "_step", step)


def visit_run(controller: Any, with_time: bool, wish: Wish | None) -> dict[str, Any]:
    """With no wish, or once its workers are elsewhere, it leaves the controller as Ray made it."""
    group, latest = (
        controller._worker_group,
        controller._checkpoint_manager.latest_checkpoint_result,
    )
    override(controller, "_step", None)
    if wish and group and any(each.metadata.node_id in wish.nodes for each in group.get_workers()):
        steer_run(controller, wish)

    given = (getattr(each, "_datasets", {}) for each in controller._callbacks)
    lazy = [type(each).__name__ != "MaterializedDataset" for all in given for each in all.values()]
    facts = {"name": controller._run_config.name, "hungry": any(lazy), "streams": all(lazy)}
    if latest:
        facts["checkpoint"] = f"{latest.checkpoint.path} {id(latest)}"
    if latest and with_time:
        facts["stored_at"] = stored_at(latest.checkpoint.filesystem, latest.checkpoint.path)
    return facts


def renew_cleaner(controller: Any, ended: str) -> None:
    """Has Train make another PlacementGroupCleaner, if its own is the actor that was ended."""
    for callback in controller._callbacks:
        if getattr(callback, "_cleaner", None) and callback._cleaner._actor_id.hex() == ended:
            callback.after_controller_start(controller._train_run_context)
            if controller._worker_group:
                callback.after_worker_group_start(controller._worker_group)


def steer_trial(trial: Any, wish: Wish) -> None:
    storage = trial._storage
    index = storage.current_checkpoint_index
    wish = wish._replace(interval=max(wish.interval, trial._time_total / max(1, index + 1)))

    def step(own: Callable[[], Any]) -> Any:
        """Tune has taken note of any checkpoint before it asks for another iteration. A function
        stores that within the iteration, and a class after it."""
        nonlocal index
        reported = getattr(trial, "_last_training_result", None)
        stored = reported.checkpoint if reported else storage.current_checkpoint_index != index
        if wish.is_due(bool(stored)):
            words = "raywarden moves this trial off its node. It resumes from its checkpoint."
            raise ray.exceptions.RayActorError(error_msg=words, preempted=True)
        result = own()
        index = storage.current_checkpoint_index
        return result

    override(trial, "step", step)


def obstacle_to_trial(storage: Any) -> str:
    if os.environ.get("RAY_TRAIN_COUNT_PREEMPTION_AS_FAILURE", "0") != "0":
        return "would fail, since RAY_TRAIN_COUNT_PREEMPTION_AS_FAILURE is set"
    try:
        path = f"{storage.experiment_fs_path}/tuner.pkl"
        with storage.storage_filesystem.open_input_stream(path) as file:
            config = ray.cloudpickle.loads(file.readall())["_run_config"].failure_config
    except FileNotFoundError:
        return "was not started by a Tuner, so it is unknown whether its sweep has fail_fast"
    return "is in a sweep with fail_fast, which a restart would end" if config.fail_fast else ""


def visit_trial(trial: Any, with_time: bool, wish: Wish | None) -> dict[str, Any]:
    """It is answered only between two iterations."""
    if not any(each.__module__.startswith("ray.tune.") for each in type(trial).__mro__):
        return {"obstacle": "is no trial of Tune's"}
    storage = trial._storage
    facts = {"name": trial.trial_name}
    override(trial, "step", None)
    if wish:
        steer_trial(trial, wish)
    if storage.current_checkpoint_index >= 0:
        facts["checkpoint"] = storage.checkpoint_fs_path
    if "checkpoint" in facts and with_time:
        facts["stored_at"] = stored_at(storage.storage_filesystem, storage.checkpoint_fs_path)
        facts["obstacle"] = obstacle_to_trial(storage)
    return facts
