"""Ends the detached actors that Ray's own libraries leave behind, once nothing uses them.

Most are tied to the node of the job that first needed them, so they cannot be restarted elsewhere.
Their library looks them up by name, and makes another if there is none.

A dataset is running if _StatsActor lists it as unfinished and its job has not ended. Ending Ray
Data's helpers loses only the dashboard's list of past datasets, but a dataset that starts in that
very moment can fail. The actors of Ray Workflows, which later Rays lack, count as a user's.
"""

from __future__ import annotations

import time
from typing import Any, Callable

import ray

from . import checkpoints, rpc, visits
from .cluster import Actor, Cluster
from .handles import handle_of
from .moved import Moved
from .replicas import is_named
from .serve import CONTROLLER

LOOK_EVERY_S = 5  # while they are in use, which can be for days


def read_jobs(**filters: str) -> list[Any]:
    """An older Ray ignores the filters."""
    fields = rpc.messages("gcs_service").GetAllJobInfoRequest.DESCRIPTOR.fields_by_name
    wishes = {
        "skip_submission_job_info_field": True,
        "skip_is_running_tasks_field": True,
        **filters,
    }
    reply = rpc.gcs("JobInfo", "GetAllJobInfo", **{k: v for k, v in wishes.items() if k in fields})
    return list(reply.job_info_list)


def job_is_running(job: str) -> bool:
    rows = read_jobs(job_or_submission_id=job)
    return any(row.job_id.hex() == job and not row.is_dead for row in rows)


def ask(actor: Actor, visit: Callable[[Any], Any]) -> Any:
    handle = ray.get_actor(actor.row.name, actor.row.ray_namespace)
    return ray.get(handle.__ray_call__.remote(visit), timeout=2)


def datasets(_: Actor, cluster: Cluster) -> str:
    """All of the cluster's datasets share these actors, and each registers with _StatsActor."""
    for stats in (each for each in cluster.actors.values() if name_of(each) == "_StatsActor"):
        for job in filter(job_is_running, sorted(ask(stats, visits.jobs_with_unfinished_datasets))):
            return f"is in use while Ray Data runs in the job {job}"
    return ""


def requesters(helper: Actor, cluster: Cluster) -> str:
    """They keep their handle, and _StatsActor does not know those that are older than it."""
    busy = ask(helper, visits.has_requests)
    return datasets(helper, cluster) or ("is in use while it has requests" if busy else "")


def its_job(helper: Actor, cluster: Cluster) -> str:
    job = helper.row.job_id
    others = any(each.row.job_id == job and not name_of(each) for each in cluster.actors.values())
    busy = others or job_is_running(job.hex())
    return f"is in use while the job {job.hex()} or its actors run" if busy else ""


def its_deployment(helper: Actor, cluster: Cluster) -> str:
    """Routers keep their handle, even while the deployment has no replica."""
    names = helper.row.ray_namespace.split("::")[1:]  # its application's and its deployment's
    controllers = (each for each in cluster.actors.values() if is_named(each, CONTROLLER))
    busy = any(names in ask(each, visits.deployments) for each in controllers)
    return "is in use while its deployment exists" if busy else ""


def nobody(_: Actor, __: Cluster) -> str:
    return ""


# For each class, who uses it: a function that says so in words, or gives "" if none does.
USERS: dict[str, Callable[[Actor, Cluster], str]] = {
    "_StatsActor": datasets,
    "_StatsSummaryActor": datasets,
    "_UsageCollectionActor": datasets,
    "_MemActor": datasets,
    "ActorLocationTracker": datasets,
    "AutoscalingRequester": datasets,
    "_AutoscalingCoordinatorActor": requesters,
    "ShuffleFileServer": its_job,
    "PlacementGroupCleaner": nobody,  # its controller is told to make another
    "Info": its_job,
    "NCCLUniqueIDStore": its_job,
    "PrefixTreeActor": its_deployment,
    "TelemetryAgent": nobody,
    "_TelemetryAgent": nobody,
}


def name_of(actor: Actor) -> str:
    """Its class if it is a helper, and else empty."""
    name = str(actor.row.class_name)
    return name if actor.row.is_detached and actor.is_of("ray.") and name in USERS else ""


def renew_cleaner(ended: Actor, cluster: Cluster) -> None:
    """No answer is awaited: a controller that waits for room gives none until this node is gone."""
    for actor in cluster.actors.values():
        if actor.row.class_name == "TrainController" and actor.row.job_id == ended.row.job_id:
            handle_of(actor).__ray_call__.remote(checkpoints.renew_cleaner, ended.id)


class Helpers:
    def __init__(self, moved: Moved) -> None:
        self.moved = moved
        self.uses: dict[str, tuple[float, str]] = {}  # by helper, when it was last asked

    def use_of(self, helper: Actor, cluster: Cluster, age: float = LOOK_EVERY_S) -> str:
        """Why it may not end yet, as seen at most `age` ago, or else empty."""
        if helper.id not in self.uses or time.monotonic() - self.uses[helper.id][0] >= age:
            try:
                use = USERS[name_of(helper)](helper, cluster)
            except Exception as error:
                use = f"may be in use: {rpc.explain(error)}"
            self.uses[helper.id] = time.monotonic(), use
        return self.uses[helper.id][1]

    def end(self, cluster: Cluster, ordered: list[Actor]) -> None:
        # _StatsActor speaks for the others, so it goes last.
        for helper in sorted(ordered, key=lambda each: name_of(each) == "_StatsActor"):
            if not self.use_of(helper, cluster, age=0):
                wish = {"actor_id": helper.row.actor_id, "force_kill": True, "no_restart": True}
                rpc.gcs("ActorInfo", "KillActorViaGcs", **wish)
                self.moved.add(helper.node, "helpers", helper.row.class_name)
                if name_of(helper) == "PlacementGroupCleaner":
                    renew_cleaner(helper, cluster)
