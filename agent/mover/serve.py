"""Has Serve's controller migrate replicas and proxies off draining nodes.

Its changes in the controller are in visits.py. They are renewed every second and undone at the end,
and lapse by themselves if the mover dies. A proxy on a draining node first fails its health check,
and stops after about 30 s.
"""

from __future__ import annotations

import contextlib
import time
from typing import Any, NamedTuple

import ray

from . import rpc, visits
from .cluster import Actor, Cluster, Node
from .deployments import Deployments
from .moved import Moved
from .needs import Need
from .replicas import NAMESPACE, PROXY, REPLICA, Units, is_named

CONTROLLER = "SERVE_CONTROLLER_ACTOR"
FOLLOWS_DRAINS = (2, 60)  # from this Ray on, Serve needs no telling which nodes drain
RENEW_S = 1
ANSWER_S = 15
REACTION_S = 2  # for the controller to make a replacement


def serves(node: Node, units: Units) -> bool:
    return any(is_named(actor, PROXY) for actor in node.actors) or bool(units.on(node))


def remote_parts(cluster: Cluster, units: Units, deadlines: dict[str, int]) -> dict[str, str]:
    """For each replica that Serve would leave alone, a draining node that has a part of it."""
    return {
        replica.id: node
        for node in sorted(deadlines, key=deadlines.__getitem__, reverse=True)
        for unit in units.on(cluster.nodes[node])
        if not any(replica.node in deadlines for replica in unit.replicas)
        for replica in unit.replicas
    }


class News(NamedTuple):
    """For the controller."""

    deadlines: dict[str, int]  # by node
    remote_parts: dict[str, str]
    stops: list[visits.Stop]
    finishing: dict[str, int]  # the deadline of each stopping replica that still has requests


NO_NEWS = News({}, {}, [], {})


def has_requests(replica: Actor) -> bool:
    with contextlib.suppress(ValueError, ray.exceptions.RayError):
        handle = ray.get_actor(replica.row.name, NAMESPACE)
        return bool(ray.get(handle.get_num_ongoing_requests.remote(), timeout=RENEW_S))
    return False


def retire(proxy: Actor) -> None:
    """As the controller would: it fails its health check, and ends once it has had no request."""
    with contextlib.suppress(ValueError, ray.exceptions.RayError):
        handle = ray.get_actor(proxy.row.name, NAMESPACE)
        handle.update_draining.remote(True)
        if ray.get(handle.is_drained.remote(), timeout=RENEW_S):
            ray.kill(handle)


class Serve:
    def __init__(self, moved: Moved, deployments: Deployments) -> None:
        self.moved, self.deployments = moved, deployments
        self.controller: Any = None
        self.process = b""  # the controller's
        self.told = NO_NEWS
        self.told_at = 0.0
        self.answer: Any = None  # awaited
        self.error = ""
        self.heard_at: dict[str, float] = {}  # when the controller learned of each node
        self.leaving: dict[str, tuple[Actor, str]] = {}  # each replica, and the node that it frees

    def follow(self, cluster: Cluster, units: Units, deadlines: dict[str, int]) -> None:
        for key, (replica, node) in list(self.leaving.items()):
            if key not in cluster.actors:
                self.moved.add(node, "serve", replica.row.class_name)
                del self.leaving[key]
        for node in deadlines:
            for unit in units.on(cluster.nodes[node]):
                self.leaving |= {replica.id: (replica, node) for replica in unit.replicas}

    def moving(
        self, cluster: Cluster, units: Units, deadlines: dict[str, int]
    ) -> dict[str, list[Need]]:
        """The needs of the replicas whose replacements have no node yet, or are yet to be made."""
        now = time.monotonic()
        return {
            unit.replicas[0].id: unit.needs(cluster)
            for node in deadlines
            for unit in units.on(cluster.nodes[node])
            if unit.replicas
            and (now - self.heard_at.get(node, now) < REACTION_S or unit.awaits_node(cluster))
        }

    def news(self, cluster: Cluster, units: Units, entries: dict[str, dict[str, Any]]) -> News:
        """entries: those of the order, for the nodes that Serve is to leave."""
        deadlines = {node: entry["serve"] for node, entry in entries.items()}
        stops = [
            ([each.id for each in replicas], entry["stop"][replicas[0].id])
            for node, entry in entries.items()
            for replicas in self.deployments.serving_on(cluster.nodes[node], units).values()
            if replicas[0].id in entry.get("stop", {})
        ]
        finishing = {
            key: deadlines[node]
            for key, (replica, node) in self.leaving.items()
            if node in deadlines and self.deployments.state_of(replica) == "STOPPING"
            if has_requests(replica)
        }
        return News(deadlines, remote_parts(cluster, units, deadlines), stops, finishing)

    def migrate(self, cluster: Cluster, news: News, wanted: bool) -> None:
        """With no news, this only asks the controller, if that is wanted."""
        self.deployments.expire()
        if not wanted and not any(self.told):
            return
        actor = next((a for a in cluster.actors.values() if is_named(a, CONTROLLER)), None)
        if not actor:
            self.deployments.learn(cluster, {})
        if not actor or actor.state != "ALIVE":
            self.process, self.error = b"", "the Serve controller is not running"
            return
        try:
            if actor.row.address.worker_id != self.process:
                self.controller = ray.get_actor(actor.row.name, NAMESPACE)
                self.process, self.answer, self.told_at = actor.row.address.worker_id, None, 0
                self.heard_at, self.error = {}, ""
            if not self.answer and (news != self.told or time.monotonic() - self.told_at > RENEW_S):
                self.tell(news)
            self.listen(cluster, 0.5)
        except Exception as error:
            self.answer, self.error = None, rpc.explain(error)

    def tell(self, news: News) -> None:
        self.told, self.told_at = news, time.monotonic()
        unknown = news.deadlines if rpc.VERSION < FOLLOWS_DRAINS else None
        self.answer = self.controller.__ray_call__.remote(
            visits.tell_controller, unknown, *news[1:]
        )

    def listen(self, cluster: Cluster, timeout: float) -> None:
        if self.answer and ray.wait([self.answer], timeout=timeout)[0]:
            deployments, proxies = ray.get(self.answer)
            self.deployments.learn(cluster, deployments)
            self.retire_orphans(cluster, proxies)
            self.error, self.answer, now = "", None, time.monotonic()
            self.heard_at = {node: self.heard_at.get(node, now) for node in self.told.deadlines}
        elif self.answer and time.monotonic() - self.told_at > ANSWER_S:
            self.error = "the Serve controller does not answer"

    def retire_orphans(self, cluster: Cluster, known: set[str]) -> None:
        """A controller that has restarted takes no proxy of a draining node back."""
        for node in (cluster.nodes.get(key) for key in self.told.deadlines.keys() - known):
            if node and not any(is_named(actor, REPLICA) for actor in node.actors):
                for proxy in (actor for actor in node.actors if is_named(actor, PROXY)):
                    retire(proxy)

    def undo(self) -> None:
        if any(self.told):
            self.tell(NO_NEWS)
            ray.wait([self.answer], timeout=rpc.TIMEOUT_S)
