"""What Serve's controller says of each deployment, and where its new replicas are starting."""

from __future__ import annotations

import time
import zlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from . import room, visits
from .cluster import Actor, Cluster, Node
from .replicas import REPLICA, Units, is_named

CURRENT_S = 3  # for how long the controller's answer is
REMEMBERED_S = 120  # and a start without one, which outlasts a restart of either


def deployment_of(replica: Actor) -> str:
    """APPLICATION/DEPLOYMENT"""
    return str(replica.row.name.removeprefix(REPLICA).rpartition("#")[0].replace("#", "/", 1))


@dataclass
class Deployment:
    target: int
    states: dict[str, str]  # by the name of each replica's actor
    message: str

    def count(self, *states: str) -> int:
        return sum(state in states for state in self.states.values())


class Deployments:
    def __init__(self, starting: list[dict[str, Any]]) -> None:
        """starting: from the last mover's report."""
        self.known: dict[str, Deployment] = {}
        self.starting = {each["name"]: each for each in starting}
        self.learned_at = 0.0

    def is_current(self) -> bool:
        return time.monotonic() - self.learned_at < CURRENT_S

    def expire(self) -> None:
        self.known = self.known if self.is_current() else {}
        oldest = time.time() - REMEMBERED_S
        self.starting = {name: each for name, each in self.starting.items() if each["at"] > oldest}

    def state_of(self, replica: Actor) -> str:
        deployment = self.known.get(deployment_of(replica))
        return deployment.states.get(replica.row.name, "") if deployment else ""

    def learn(self, cluster: Cluster, answer: dict[str, dict[str, Any]]) -> None:
        self.known = {name: Deployment(**facts) for name, facts in answer.items()}
        self.learned_at = time.monotonic()
        placed = {
            deployment_of(each): each.node
            for each in cluster.actors.values()
            if is_named(each, REPLICA) and each.node and self.state_of(each) == "STARTING"
        }
        self.starting = {
            name: self.start_of(name, placed.get(name), cluster)
            for name, each in self.known.items()
            if each.count("RUNNING") < each.target and each.count(*visits.SERVING, "RECOVERING")
        }

    def start_of(self, name: str, placed: str | None, cluster: Cluster) -> dict[str, Any]:
        """A replica that keeps failing has no node between its attempts, so the last one stands
        until another replica runs. Serve never clears its message, so only a new one is told."""
        deployment = self.known[name]
        running, mark = deployment.count("RUNNING"), zlib.crc32(deployment.message.encode())
        last = self.starting.get(name, {"node": "", "running": running, "old_message": mark})
        if deployment.count("RECOVERING"):  # which any replica is, after the controller's restart
            running = last["running"]
        node = cluster.nodes.get(placed or (last["node"] if running <= last["running"] else ""))
        host = node.id if node and not node.draining else ""
        old_message = mark if last["node"] and not host else last["old_message"]
        message = deployment.message if mark != old_message else ""
        return {
            "name": name,
            "node": host,
            "running": running,
            "message": message.strip().rpartition("\n")[2],
            "old_message": old_message,
            "at": time.time(),
        }

    def serving_on(self, node: Node, units: Units) -> dict[str, list[Actor]]:
        """By deployment, the replicas with a part on it. One that is not known may be serving."""
        found = defaultdict(list)
        for replica in (each for unit in units.on(node) for each in unit.replicas):
            if self.state_of(replica) not in ("STARTING", "STOPPING"):
                found[deployment_of(replica)].append(replica)
        return found

    def report_on(
        self, node: Node, units: Units, fits: room.Verdicts, migrating: bool
    ) -> list[dict[str, Any]]:
        reports = []
        for name, replicas in self.serving_on(node, units).items():
            rooms = [fits.get(units.of_actor[each.id], "") for each in replicas]
            report = {
                "name": name,
                "id": replicas[0].id,
                "migrating": migrating,
                "here": len(replicas),
                "homeless": rooms.count("none"),
                "room": next((each for each in ("", "avoided") if each in rooms), "free"),
            }
            if known := self.known.get(name):
                report |= {"target": known.target, "serving": known.count(*visits.SERVING)}
            reports.append(report)
        return reports
