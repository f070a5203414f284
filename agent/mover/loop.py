"""Reads raywarden's order, looks, acts and writes a report, until the order ends or goes stale."""

from __future__ import annotations

import contextlib
import json
import sys
import time
from typing import Any

import ray
from ray.experimental import internal_kv

from . import helpers, room, rpc, serve
from .actors import Actors
from .cluster import NAMESPACE, Cluster, Node, look, node_of
from .deployments import Deployments
from .drivers import Drivers
from .fence import Fence
from .head import Closer
from .inventory import Inventory
from .moved import Moved
from .objects import Objects
from .replicas import REPLICA, Units, is_named
from .resumptions import Resumptions
from .runs import find_runs
from .training import Training

ORDER = b"raywarden/move/order"
REPORT = b"raywarden/move/report"
STALE_S = 60
REST_S = 0.25


def read_processes(cluster: Cluster, nodes: list[Node]) -> dict[str, list[Any]]:
    """Of these nodes, and of those where a replica's subprocess may own their actors."""
    owners = {node_of(actor.row.owner_address) for node in nodes for actor in node.actors}
    serving = {actor.node for actor in cluster.actors.values() if is_named(actor, REPLICA)}
    processes = {}
    for key in {node.id for node in nodes} | (owners & serving & cluster.nodes.keys()):
        with contextlib.suppress(rpc.Failure):
            reply = rpc.raylet(cluster.nodes[key].raylet, "GetNodeStats", timeout=2)
            processes[key] = list(reply.core_workers_stats)
    return processes


class Mover:
    def __init__(self, last_report: dict[str, Any]) -> None:
        self.moved = Moved()
        self.deployments = Deployments(last_report.get("starting", []))
        self.serve = serve.Serve(self.moved, self.deployments)
        self.drivers = Drivers()
        self.actors = Actors(self.moved, last_report.get("awaited", []))
        self.helpers = helpers.Helpers(self.moved)
        self.training = Training(Resumptions(self.moved, last_report.get("resuming", {})))
        self.objects = Objects(self.moved)
        self.fence = Fence()
        self.closer = Closer()

    def obey(self, order: dict[str, Any]) -> dict[str, Any]:
        self.moved.serial = order["serial"]
        cluster, avoid = look(), order.get("avoid", [])
        entries = {each["id"]: each for each in order.get("nodes", [])}
        nodes = [cluster.nodes[key] for key in entries if key in cluster.nodes]
        processes = read_processes(cluster, nodes)
        for key in processes:
            self.drivers.identify(cluster.nodes[key], processes[key])
        units = Units(cluster, self.drivers.parents)
        runs = find_runs(cluster, set(units.of_group))
        inventory = Inventory(cluster, units, self.drivers.parents, runs)

        # Work that left a node which takes new work could come straight back.
        draining = {node.id: entries[node.id] for node in nodes if node.draining}
        left = {key: entry for key, entry in draining.items() if entry.get("serve")}
        news = self.serve.news(cluster, units, left)
        deadlines = news.deadlines
        sources = [cluster.nodes[key] for key, entry in draining.items() if entry.get("objects")]
        ordered = [
            actor
            for key, entry in draining.items()
            for actor in cluster.nodes[key].actors
            if actor.id in entry.get("restart", []) and actor.state == "ALIVE"
        ]

        self.serve.follow(cluster, units, deadlines)
        hurried = {key: bool(entry.get("hurry")) for key, entry in draining.items()}
        self.actors.follow(cluster, [a for a in ordered if not helpers.name_of(a)], hurried)
        moving = self.serve.moving(cluster, units, deadlines) | self.actors.moving(cluster)
        self.fence.keep(cluster, avoid, moving)
        serving = order.get("watch") or any(serve.serves(node, units) for node in nodes)
        self.serve.migrate(cluster, news, serving)
        self.training.follow(cluster, runs, entries, avoid)
        self.actors.restart(cluster)
        self.helpers.end(cluster, [a for a in ordered if helpers.name_of(a)])
        objects = self.objects.move(cluster, sources, avoid)

        asking = [node for node in nodes if entries[node.id].get("room")]
        needs = {node.id: inventory.needs_on(node, node.id in deadlines) for node in asking}
        fits = room.judge(cluster, avoid, needs)
        reports = []
        for node in (node for node in nodes if node.id in processes):
            report = self.report_on(node, inventory, processes[node.id], fits.get(node.id, {}))
            report["deployments"] = self.deployments.report_on(
                node, units, fits.get(node.id, {}), node.id in deadlines
            )
            report["quiet"] = entries[node.id].get("quiet", False)
            if entries[node.id].get("objects"):
                report["objects"] = objects.get(node.id, {"left": 1, "copied": 0, "error": ""})
            reports.append(report)
        awaited = self.actors.awaited(cluster)
        return {
            "serial": order["serial"],
            "restarting": sorted({actor.row.class_name for actor in awaited}),
            "awaited": [actor.id for actor in awaited],
            "resuming": self.training.resumptions.awaited,
            "starting": list(self.deployments.starting.values()),
            "knows_serve": self.deployments.is_current(),
            "moved": self.moved.entries,
            "nodes": reports,
            "head": self.closer.follow(cluster, order.get("head", {})),
        }

    def report_on(
        self, node: Node, inventory: Inventory, processes: list[Any], fits: room.Verdicts
    ) -> dict[str, Any]:
        report = inventory.of_node(node, processes, fits)
        for actor, facts in zip(node.actors, report["actors"]):
            if facts["kind"] == "helper":
                facts["in_use"] = self.helpers.use_of(actor, inventory.cluster)
        report["runs"] = self.training.report_on(node, inventory.runs)
        report["serve_error"] = self.serve.error if serve.serves(node, inventory.units) else ""
        report["actors_error"] = self.actors.errors.get(node.id, "")
        return report


def read(key: bytes) -> dict[str, Any]:
    return dict(json.loads(internal_kv._internal_kv_get(key) or "{}"))


def run(mover: Mover) -> None:
    serial, changed_at = None, time.monotonic()
    while (began := time.monotonic()) - changed_at < STALE_S:
        try:
            order = read(ORDER)
            if order.get("serial") != serial:
                serial, changed_at = order.get("serial"), began
            if order:
                internal_kv._internal_kv_put(REPORT, json.dumps(mover.obey(order)).encode())
            # After a last report, since a move can end with its node.
            if order.get("end") or mover.closer.closed:
                return
        except (rpc.Failure, ray.exceptions.RayError) as error:
            print(rpc.explain(error), file=sys.stderr)
        # In a large cluster, leave GCS alone for at least half of the time.
        time.sleep(max(REST_S, min(time.monotonic() - began, 2)))


def main() -> None:
    ray.init(address="auto", namespace=NAMESPACE, log_to_driver=False)
    mover = Mover(read(REPORT))
    try:
        run(mover)
    except Exception as error:
        sys.excepthook(*sys.exc_info())
        sys.exit(rpc.explain(error))  # the job's message ends with this
    finally:
        mover.serve.undo()
        mover.training.undo()
