"""Restarts actors, which Ray then places on a node that is not draining."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from . import rpc
from .calls import Calls
from .cluster import Actor, Cluster, Node
from .moved import Moved
from .needs import Need, creation_spec, need_of, tied

ASK_AGAIN_S = 10  # an actor does not say that it has heard


def is_pooled(actor: Actor) -> bool:
    """Ray Data retries the calls of its pools' actors, and counts on their restart."""
    return bool(actor.is_of("ray.data.") and actor.row.class_name.startswith("MapWorker("))


def is_idled(actor: Actor, cluster: Cluster) -> bool:
    """From Ray 2.60, Ray Data gives its actors on a draining node no more work, but keeps them."""
    node = cluster.nodes.get(actor.node)
    return bool(is_pooled(actor) and rpc.VERSION >= (2, 60) and node and node.draining)


def has_restart(row: Any, preempted: bool) -> bool:
    excused = getattr(row, "num_restarts_due_to_node_preemption", None)
    if excused is not None and preempted:  # 2.39 counts every restart
        return bool(row.max_restarts != 0)
    return bool(row.max_restarts == -1 or row.max_restarts > row.num_restarts - (excused or 0))


def has_arguments(actor: Actor) -> bool:
    """Whether the objects that its constructor was given still exist, as far as can be known."""
    spec = creation_spec(actor)
    for ref in (arg.object_ref for arg in (spec.args if spec else []) if arg.object_ref.object_id):
        try:
            (place,) = rpc.locations(ref.owner_address, [ref.object_id])
        except rpc.Failure:
            return False
        if not place.node_ids and not place.spilled_url:
            return False
    return True


def restartable(actor: Actor, node: Node) -> bool:
    preempted = actor.row.preempted or not node.draining  # as it will be once it drains
    return actor.state == "ALIVE" and has_restart(actor.row, preempted) and has_arguments(actor)


def owns(actor: Actor, stats: Any, cluster: Cluster) -> bool:
    """stats: the CoreWorkerStats of its process."""
    return bool(stats.num_owned_objects or stats.num_owned_actors) or any(
        group.creator_actor_id == actor.row.actor_id and not group.is_detached
        for group in cluster.groups.values()
    )


def was_ended_by_its_owner(actor: Actor) -> bool:
    """Such as a pool that has shrunk. Then it is no fault that the actor did not come back."""
    row = rpc.gcs("ActorInfo", "GetActorInfo", actor_id=actor.row.actor_id).actor_table_data
    death = row.death_cause.actor_died_error_context
    return death.reason in (death.OWNER_DIED, death.RAY_KILL, death.OUT_OF_SCOPE, death.REF_DELETED)


def ask_to_exit(actor: Actor) -> None:
    """Directly, since through GCS a graceful kill turns forceful after 5 s."""
    try:
        rpc.worker(
            actor.row.address, "KillActor", timeout=0.5, intended_actor_id=actor.row.actor_id
        )
    except rpc.Failure as error:  # one that obeys never replies
        if error.code().name not in ("DEADLINE_EXCEEDED", "UNAVAILABLE"):
            raise


@dataclass
class Restart:
    actor: Actor  # as it was
    calls: Calls | None = None
    due: bool = False
    asked_at: float = 0


class Actors:
    def __init__(self, moved: Moved, inherited: list[str]) -> None:
        """inherited: the actors whose return an earlier mover awaited."""
        self.moved = moved
        self.inherited = inherited
        self.restarts: dict[str, Restart] = {}
        self.errors: dict[str, str] = {}  # by node

    def follow(self, cluster: Cluster, ordered: list[Actor], draining: dict[str, bool]) -> None:
        """Forgets the restarts that are over or withdrawn, and marks those that are due.

        draining: by node, whether its actors are about to be killed.
        """
        wanted = {actor.id for actor in ordered}
        for key, restart in list(self.restarts.items()):
            was, now = restart.actor, cluster.actors.get(key)
            back = now and now.state == "ALIVE" and now.row.address != was.row.address
            if restart.asked_at and (back or not (now or was_ended_by_its_owner(was))):
                self.moved.add(was.node, "actors", was.row.class_name, count=1 if back else 0)
            if not now or back or not (restart.asked_at or key in wanted):
                del self.restarts[key]
        for actor in ordered:
            self.restarts.setdefault(actor.id, Restart(actor))
        away = {actor.id for actor in cluster.actors.values() if actor.state != "ALIVE"}
        self.inherited = [key for key in self.inherited if key in away]

        self.errors = {}
        taken = {actor.row.class_name for actor in self.awaited(cluster)}
        for key, restart in self.restarts.items():
            actor = cluster.actors[key]
            if restart.asked_at:
                stays = actor.row.address == restart.actor.row.address and actor.node in draining
                in_turn = stays and restart.asked_at < time.monotonic() - ASK_AGAIN_S
            else:
                hurried = draining.get(actor.node) or is_idled(actor, cluster)
                in_turn = hurried or actor.row.class_name not in taken
            restart.due = in_turn and self.is_due(actor, cluster)
            if restart.due:
                taken.add(actor.row.class_name)

    def is_due(self, actor: Actor, cluster: Cluster) -> bool:
        restart, name = self.restarts[actor.id], actor.row.class_name
        try:
            if tied(actor):
                raise rpc.Obstacle(f"{name} can run on no other node")
            if not restartable(actor, cluster.nodes[actor.node]):
                raise rpc.Obstacle(f"Ray would not restart {name}")
            restart.calls = calls = restart.calls or Calls(actor.row.address)
            allowed = calls.allow_exit()
            if allowed and owns(actor, calls.stats, cluster):
                raise rpc.Obstacle(f"{name} owns objects, actors or placement groups")
            return allowed
        except Exception as error:
            self.errors[actor.node] = rpc.explain(error)
            return False

    def moving(self, cluster: Cluster) -> dict[str, list[Need]]:
        """The needs of those that are about to leave, or have left and have no new node yet."""
        return {
            key: [need_of(restart.actor)]
            for key, restart in self.restarts.items()
            if restart.due
            or (restart.asked_at and cluster.actors[key].node in ("", restart.actor.node))
        }

    def restart(self, cluster: Cluster) -> None:
        for key, restart in self.restarts.items():
            due, restart.due = restart.due, False
            actor = cluster.actors[key]
            if due and self.is_due(actor, cluster):  # the fence has taken time
                try:
                    ask_to_exit(actor)
                    restart.asked_at, restart.calls = time.monotonic(), None
                except Exception as error:
                    self.errors[actor.node] = rpc.explain(error)

    def awaited(self, cluster: Cluster) -> list[Actor]:
        """Those that were asked to exit and are not back. Others' restarts hold nothing up."""
        asked = [key for key, restart in self.restarts.items() if restart.asked_at]
        return [cluster.actors[key] for key in asked + self.inherited]
