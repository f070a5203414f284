"""What the report says of each node's actors: their kind, and whether they could leave."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from . import actors, helpers, room
from .cluster import Actor, Cluster, Node
from .drivers import drivers_among
from .needs import Need, need_of, tied
from .replicas import PROXY, Unit, Units, is_named
from .runs import Run, is_watcher

RESTARTED = ("actor", "pooled", "idled")  # the kinds that leave so


@dataclass
class Inventory:
    cluster: Cluster
    units: Units
    parents: dict[bytes, str]  # of the drivers that are known
    runs: list[Run] = field(default_factory=list)

    def kind_of(self, actor: Actor) -> str:
        if is_named(actor, PROXY):
            return "proxy"
        if actor.id in self.units.of_actor:
            return "replica"
        if helpers.name_of(actor):
            return "helper"
        node = self.cluster.nodes[actor.node]
        if any(run.is_on(node) and actor in run.actors_on(node) for run in self.runs):
            return "training"
        if is_watcher(actor):
            return "idled"
        if actors.is_pooled(actor):
            return "idled" if actors.is_idled(actor, self.cluster) else "pooled"
        return "actor"

    def needs_on(self, node: Node, migrating: bool) -> dict[str | Unit, list[Need]]:
        """Once Serve migrates a replica, the new one has its room unless it is seen to wait."""
        cluster = self.cluster
        needs: dict[str | Unit, list[Need]] = {
            each.id: [need_of(each)] for each in node.actors if self.kind_of(each) in RESTARTED
        }
        for unit in self.units.on(node):
            needs[unit] = unit.needs(cluster) if not migrating or unit.awaits_node(cluster) else []
        return needs

    def describe(self, actor: Actor, node: Node, stats: Any) -> dict[str, Any]:
        """stats: the CoreWorkerStats of its process, if it has one yet."""
        kind = self.kind_of(actor)
        facts: dict[str, Any] = {"id": actor.id, "class": actor.row.class_name, "kind": kind}
        if kind in RESTARTED:
            facts["restartable"] = stats is not None and actors.restartable(actor, node)
            facts["named"] = bool(actor.row.name)
            facts["tied"] = tied(actor)
            facts["owner"] = stats is not None and actors.owns(actor, stats, self.cluster)
        return facts

    def of_node(self, node: Node, processes: list[Any], fits: room.Verdicts) -> dict[str, Any]:
        stats = {each.actor_id.hex(): each for each in processes}
        described = [self.describe(each, node, stats.get(each.id)) for each in node.actors]
        for facts in described:
            facts["room"] = fits.get(facts["id"], "")
        parents = [self.parents.get(each.worker_id) for each in drivers_among(processes)]
        trained = [g for g, _ in node.bundles() if any(g in run.groups for run in self.runs)]
        return {
            "id": node.id,
            "actors": described,
            "bundles": len(self.units.bundles_on(node)) + len(trained),
            "serve_drivers": sum(map(bool, parents)),
            "unknown_drivers": parents.count(None),
        }
