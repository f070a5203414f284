"""What Serve's controller says of each deployment, and where its new replicas are starting."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from . import room, visits
from .cluster import Actor, Cluster, Node
from .replicas import REPLICA, Units, is_named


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

    def state_of(self, replica: Actor) -> str:
        deployment = self.known.get(deployment_of(replica))
        return deployment.states.get(replica.row.name, "") if deployment else ""

    def learn(self, cluster: Cluster, answer: dict[str, dict[str, Any]]) -> None:
        self.known = {name: Deployment(**facts) for name, facts in answer.items()}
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
        until another replica runs."""
        deployment, last = self.known[name], self.starting.get(name, {})
        running = deployment.count("RUNNING", "RECOVERING")
        node = cluster.nodes.get(placed or (running <= last.get("running", -1) and last["node"]))
        return {
            "name": name,
            "node": node.id if node and not node.draining else "",
            "running": running,
            "message": deployment.message.strip().rpartition("\n")[2],
        }

    def serving_on(self, node: Node, units: Units) -> dict[str, list[Actor]]:
        """By deployment, the replicas with a part on it. One that is not known may be serving."""
        found = defaultdict(list)
        for replica in (each for unit in units.on(node) for each in unit.replicas):
            if self.state_of(replica) not in ("STARTING", "STOPPING"):
                found[deployment_of(replica)].append(replica)
        return found

    def report_on(self, node: Node, units: Units, fits: room.Verdicts) -> list[dict[str, Any]]:
        reports = []
        for name, replicas in self.serving_on(node, units).items():
            rooms = [fits.get(units.of_actor[each.id], "") for each in replicas]
            report = {
                "name": name,
                "id": replicas[0].id,
                "here": len(replicas),
                "homeless": rooms.count("none"),
                "room": next((each for each in ("", "avoided") if each in rooms), "free"),
            }
            if known := self.known.get(name):
                report |= {"target": known.target, "serving": known.count(*visits.SERVING)}
            reports.append(report)
        return reports
