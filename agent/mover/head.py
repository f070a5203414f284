"""Says what would end with the head, and closes an idle one to new jobs.

Ray has no way to refuse a job. So the processes that accept jobs and clients are stopped, and only
then is the last look taken: whatever they had accepted is in GCS by then. If there is any, they
go on, and have only been slow. If not, they stay stopped until the pod ends, and whoever calls them
gets an error.
"""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray.experimental import internal_kv

from . import helpers, rpc, visits
from .cluster import Actor, Cluster, look, node_of
from .doors import Doors
from .replicas import NAMESPACE as SERVE
from .replicas import PROXY, REPLICA, is_named
from .serve import CONTROLLER

OWN_JOB = "raywarden-mover"
SUPERVISOR = "_ray_internal_job_actor_"  # begins its name, and the job's id follows
JOB_KEY = b"_ray_internal_job_info_"
QUIET_S = 10  # after a job's end, for whoever submitted it to learn of that
LOOK_EVERY_S = 1


class Head:
    """One look. With `survives`, only what is on the head itself ends with it."""

    def __init__(self, cluster: Cluster, node: str, survives: bool) -> None:
        self.cluster, self.node, self.survives = cluster, node, survives

    def ends(self, node: str) -> bool:
        return not self.survives or node == self.node

    def actors(self) -> Iterator[str]:
        for actor in self.cluster.actors.values():
            row = actor.row
            if row.name.startswith(SUPERVISOR):
                job = row.name.removeprefix(SUPERVISOR)
                if job != OWN_JOB and self.ends(actor.node or self.node):
                    yield f"the job {job}"
            elif is_named(actor, CONTROLLER):
                yield from self.applications(actor)
            elif is_named(actor, REPLICA) and self.survives and self.ends(actor.node):
                yield f"a replica of {row.class_name.partition(':')[2]} on it"
            elif self.ends(actor.node) and not keeps_nothing(actor):
                yield f"the actor {row.class_name} {row.name}".rstrip()

    def applications(self, controller: Actor) -> Iterator[str]:
        names = {name for name, _ in helpers.ask(controller, visits.deployments)}
        proxies = {each.node for each in self.cluster.actors.values() if is_named(each, PROXY)}
        if not self.survives:
            yield from (f"the Serve application {name}" for name in names)
        elif names and proxies == {self.node}:
            yield "Serve, whose only proxy is on it"

    def drivers(self) -> Iterator[str]:
        own = ray.get_runtime_context().get_job_id()
        for row in helpers.read_jobs():
            users = not row.config.ray_namespace.startswith("_ray_internal_dashboard")
            ends = self.ends(node_of(row.driver_address))
            if users and ends and not row.is_dead and row.job_id.hex() != own:
                yield f"the driver or client of the job {row.job_id.hex()}"

    def groups(self) -> Iterator[str]:
        for key, row in self.cluster.groups.items():
            if not self.survives:
                yield f"the placement group {row.name or key}"

    def submissions(self) -> Iterator[str]:
        """A job is recorded before it has a supervisor, and its history goes with GCS."""
        store = internal_kv.internal_kv_get_gcs_client()
        keys = set(store.internal_kv_keys(JOB_KEY, b"job")) - {JOB_KEY + OWN_JOB.encode()}
        for key, value in store.internal_kv_multi_get(list(keys), b"job").items():
            job, name = json.loads(value), key.removeprefix(JOB_KEY).decode()
            if job["status"] == "PENDING":
                yield f"the job {name}"
            elif not self.survives and time.time() < (job.get("end_time") or 0) / 1000 + QUIET_S:
                yield f"{QUIET_S}s to pass since the last job's end"

    def work(self) -> str:
        """Of the first kind that there is, since a job has actors and a driver too."""
        for kind in (self.actors, self.drivers, self.groups, self.submissions):
            if found := sorted(set(kind()), key=lambda each: ("actor" in each, each)):
                return ", ".join(found[:3]) + (", and more" if found[3:] else "")
        return ""


def keeps_nothing(actor: Actor) -> bool:
    """Serve's own are its controller's to speak for."""
    serves = actor.row.ray_namespace == SERVE and actor.is_of("ray.serve.")
    history = actor.is_of("ray.train.") and actor.row.class_name == "TrainStateActor"
    return serves or history or is_named(actor, REPLICA) or bool(helpers.name_of(actor))


class Closer:
    def __init__(self) -> None:
        self.closed = ""  # the head's node id, once it is
        self.doors: Doors | None = None
        self.work, self.looked_at = "", 0.0

    def follow(self, cluster: Cluster, wish: dict[str, Any]) -> dict[str, Any]:
        """Gives its part of the report."""
        try:
            if wish and not self.closed:
                self.try_closing(Head(cluster, wish["id"], wish["survives"]), wish["close"])
        except Exception as error:
            self.work = f"work that cannot be seen ({rpc.explain(error)})"
        return {"work": self.work if wish else None, "closed": self.closed}

    def try_closing(self, head: Head, close: bool) -> None:
        if time.monotonic() >= self.looked_at + LOOK_EVERY_S:
            self.looked_at = time.monotonic()
            self.work = head.work()
        if self.work or not close or head.node != ray.get_runtime_context().get_node_id():
            return
        self.doors = Doors(head.node)
        try:
            self.doors.shut()
            self.work = Head(look(), head.node, head.survives).work()
            self.closed = "" if self.work else head.node
        finally:
            if not self.closed:
                self.doors.open()
