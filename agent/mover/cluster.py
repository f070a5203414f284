"""One look at the cluster's nodes, actors and placement groups."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import ray

from . import rpc

NAMESPACE = "raywarden"  # of the mover's own actors
# A node's share of a placement group shows among its resources, as NAME_group[_INDEX]_ID.
GROUP_RESOURCE = re.compile(r"(.+)_group_(?:(\d+)_)?([0-9a-f]{36})")


@dataclass(eq=False)
class Actor:
    id: str
    state: str
    node: str  # empty until it has a process
    group: str  # its placement group, if any
    row: Any  # ActorTableData

    def is_of(self, package: str) -> bool:
        """Whether the name of its class's module begins so."""
        module = self.row.function_descriptor.python_function_descriptor.module_name
        return bool(module.startswith(package))


@dataclass
class Node:
    id: str
    ip: str
    raylet: str
    head: bool
    draining: bool
    labels: dict[str, str]
    total: dict[str, float]
    actors: list[Actor] = field(default_factory=list)  # the users'
    helpers: list[Actor] = field(default_factory=list)  # the mover's

    def bundles(self) -> list[tuple[str, int]]:
        """The placement group and index of each bundle on it."""
        matches = map(GROUP_RESOURCE.fullmatch, self.total)
        return [(m[3], int(m[2])) for m in matches if m and m[1] == "bundle" and m[2]]


@dataclass
class Cluster:
    nodes: dict[str, Node]  # those alive
    actors: dict[str, Actor]  # the users', alive or starting
    groups: dict[str, Any]  # PlacementGroupTableData, of those with a bundle on a node


def node_of(address: Any) -> str:
    # The first field, which 2.39 calls raylet_id.
    return str(getattr(address, address.DESCRIPTOR.fields_by_number[1].name).hex())


def read_nodes() -> dict[str, Node]:
    draining = {n.node_id for n in rpc.gcs("NodeResourceInfo", "GetDrainingNodes").draining_nodes}
    resources = rpc.gcs("NodeResourceInfo", "GetAllTotalResources").resources_list
    totals = {entry.node_id: entry.resources_total for entry in resources}
    return {
        row.node_id.hex(): Node(
            id=row.node_id.hex(),
            ip=row.node_manager_address,
            raylet=rpc.endpoint(row.node_manager_address, row.node_manager_port),
            head=row.is_head_node,
            draining=row.node_id in draining,
            labels=dict(row.labels),
            total=dict(totals.get(row.node_id, {})),
        )
        for row in rpc.gcs("NodeInfo", "GetAllNodeInfo").node_info_list
        if row.state == row.ALIVE
    }


def read_actors() -> list[Actor]:
    actors = {}
    # In the order of an actor's life, so that one which changes state meanwhile is still seen.
    for state in ("PENDING_CREATION", "RESTARTING", "ALIVE", "RESTARTING"):
        reply = rpc.gcs("ActorInfo", "GetAllActorInfo", filters={"state": state})
        for row in reply.actor_table_data:
            node = node_of(row.address) if row.address.worker_id else ""
            group = row.placement_group_id.hex() if row.placement_group_id.strip(b"\xff") else ""
            actors[row.actor_id] = Actor(row.actor_id.hex(), state, node, group, row)
    return sorted(actors.values(), key=lambda actor: actor.id)


def look() -> Cluster:
    cluster = Cluster(read_nodes(), {}, {})
    for actor in read_actors():
        own = actor.row.ray_namespace == NAMESPACE
        if not own:
            cluster.actors[actor.id] = actor
        if node := cluster.nodes.get(actor.node):
            (node.helpers if own else node.actors).append(actor)

    # GCS never prunes its table of placement groups, so ask only for those in use.
    job = ray.get_runtime_context().get_job_id()
    for group in {group for node in cluster.nodes.values() for group, _ in node.bundles()}:
        reply = rpc.gcs(
            "PlacementGroupInfo", "GetPlacementGroup", placement_group_id=bytes.fromhex(group)
        )
        row = reply.placement_group_table_data
        if row.state != row.REMOVED and row.bundles and row.creator_job_id.hex() != job:
            cluster.groups[group] = row
    return cluster
