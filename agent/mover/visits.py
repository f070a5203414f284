"""Functions that run in other actors' processes, through `__ray_call__`.

Those lack this package, so the functions are sent by value and import nothing of it.
"""

from __future__ import annotations

import sys
import time
from typing import Any, Callable

import ray

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])

LEASE_S = 60  # outlasts the start of another mover
SERVING = ("RUNNING", "PENDING_MIGRATION")  # the states in which a replica gets requests

Stop = tuple[list[str], int]  # replicas of one deployment, and how many others must go on serving


def descendants(_: Any) -> list[int]:
    import psutil  # Ray brings its own

    return [child.pid for child in psutil.Process().children(recursive=True)]


def jobs_with_unfinished_datasets(stats: Any) -> set[str]:
    datasets = stats.datasets.values()
    return {each["job_id"] for each in datasets if each["state"] not in ("FINISHED", "FAILED")}


def has_requests(coordinator: Any) -> bool:
    return bool(coordinator._ongoing_reqs)


def deployments(controller: Any) -> list[list[str]]:
    keys = controller.deployment_state_manager._deployment_states
    return [[key.app_name, key.name] for key in keys]


def override(target: Any, name: str, method: Callable[..., Any] | None) -> None:
    """Until the lease ends, `method` gets the calls, after the target's own method. None undoes."""
    own, expiry = getattr(type(target), name).__get__(target), time.monotonic() + LEASE_S
    vars(target).pop(name, None)
    if not method:
        return

    def leased(*args: Any, **kwargs: Any) -> Any:
        if time.monotonic() < expiry:
            return method(own, *args, **kwargs)
        del vars(target)[name]
        return own(*args, **kwargs)

    setattr(target, name, leased)


def list_draining_nodes(controller: Any, deadlines: dict[str, int]) -> None:
    """For a Serve whose list of draining nodes is a stub that is always empty."""
    cache = controller.deployment_state_manager._cluster_node_info_cache
    override(cache, "get_draining_nodes", (lambda _: dict(deadlines)) if deadlines else None)


def serving(deployment: Any) -> list[Any]:
    return [each for each in deployment._replicas.get() if each.actor_details.state in SERVING]


def due_now(deployment: Any, draining: dict[str, int], stops: list[Stop]) -> dict[str, int]:
    """Serve stops a replica that has no successor only at its node's deadline. Gives the nodes
    whose deadline is now, for this deployment. Only here is the count sure to be current."""
    staying = serving(deployment)
    due: set[str] = set()
    for replicas, floor in stops:
        nodes = {each.actor_node_id for each in staying if each.actor_id in replicas} & {*draining}
        rest = [e for e in staying if e.actor_id not in replicas and e.actor_node_id not in nodes]
        if len(rest) >= floor:
            staying, due = rest, due | nodes
    return dict.fromkeys(due, 0)


def steer_migration(deployment: Any, nodes: dict[str, str], stops: list[Stop]) -> None:
    """Serve migrates a replica only for the node that its own actor is on. So while it decides
    that, each replica in `nodes` seems to be on the draining node that has a part of it."""

    def wrappers() -> list[Any]:
        return [each._actor for each in deployment._replicas.get() if each.actor_id in nodes]

    def migrate(own: Callable[..., Any], draining: dict[str, int], **kwargs: Any) -> Any:
        homes = [(each, each._node_id) for each in wrappers()]
        for each, _ in homes:
            each._node_id = nodes[each.actor_id]
        try:
            return own({**draining, **due_now(deployment, draining, stops)}, **kwargs)
        finally:
            for each, home in homes:
                each._node_id = home

    # What would fail does so here, and not in Serve's own loop.
    steered = [each._node_id for each in wrappers()]
    steered += [e.actor_node_id for e in serving(deployment) for s in stops if e.actor_id in s[0]]
    override(deployment, "migrate_replicas_on_draining_nodes", migrate if steered else None)


def let_finish(deployment: Any, deadlines: dict[str, int]) -> None:
    """Serve kills a stopping replica after 20 s, even in mid-request. A limit that the user has
    set stands."""
    for replica in (each for each in deployment._replicas.get() if each.actor_id in deadlines):
        chosen = deployment._target_state.info.deployment_config.user_configured_option_names
        if "graceful_shutdown_timeout_s" not in chosen:
            until = min(deadlines[replica.actor_id] / 1000, time.time() + LEASE_S)
            replica._shutdown_deadline = max(getattr(replica, "_shutdown_deadline", 0), until)


def describe(deployment: Any) -> dict[str, Any]:
    return {
        "target": deployment._target_state.target_num_replicas,
        "states": {
            each.replica_id.to_full_id_str(): each.actor_details.state.value
            for each in deployment._replicas.get()
        },
        "message": deployment.curr_status_info.message,
    }


def tell_controller(
    controller: Any,
    deadlines: dict[str, int] | None,
    remote_parts: dict[str, str],
    stops: list[Stop],
    finishing: dict[str, int],
) -> tuple[dict[str, dict[str, Any]], set[str]]:
    """Describes each deployment, and gives the nodes whose proxies it knows. With nothing to tell,
    it leaves the controller as Ray made it."""
    if deadlines is not None:
        list_draining_nodes(controller, deadlines)
    states = controller.deployment_state_manager._deployment_states
    for deployment in states.values():
        steer_migration(deployment, remote_parts, stops)
        let_finish(deployment, finishing)
    described = {f"{key.app_name}/{key.name}": describe(each) for key, each in states.items()}
    return described, set(controller.proxy_state_manager._proxy_states)
