"""Handles to other jobs' actors that have no name."""

from __future__ import annotations

from typing import Any, Callable

import ray

from . import rpc
from .cluster import Actor


class Stranger:
    """Stands in for the actor's class, which would import the user's modules here."""

    def __ray_call__(self, visit: Callable[..., Any], *arguments: Any) -> Any:
        raise NotImplementedError


def handle_of(actor: Actor) -> Any:
    """It has only `__ray_call__`. The owner does not learn of it, so it keeps nothing alive."""
    row, worker = actor.row, ray._private.worker.global_worker
    python = row.function_descriptor.python_function_descriptor
    descriptor = ray._raylet.PythonFunctionDescriptor(
        python.module_name, python.function_name, python.class_name, python.function_hash
    )
    worker.function_actor_manager._loaded_actor_classes[descriptor.function_id] = Stranger
    handle = rpc.messages("core_worker").ActorHandle(
        actor_id=row.actor_id,
        owner_address=row.owner_address,
        creation_job_id=row.job_id,
        actor_creation_task_function_descriptor=row.function_descriptor,
        actor_cursor=b"\xff" * 8 + row.actor_id + b"\1\0\0\0",  # the result of its creation
        max_pending_calls=-1,
        allow_out_of_order_execution=True,
    )
    return worker.core_worker.deserialize_and_register_actor_handle(
        handle.SerializeToString(), None, True
    )
