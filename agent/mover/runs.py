"""Finds training runs among the actors: those of Ray Train, and each of Tune's trials."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from .cluster import Actor, Cluster, Node

TUNES_MARK = "PL_DISABLE_FORK"  # it sets this variable for each trial, whatever the class
UNSUPPORTED = "is not of Ray Train V2, the only Train that can be moved"


@dataclass(eq=False)
class Run:
    """What one restart moves."""

    leader: Actor  # Train's controller, or the trial
    workers: list[Actor] = field(default_factory=list)
    parts: list[Actor] = field(default_factory=list)  # the other actors that Train made for it
    groups: set[str] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)  # those with a worker or a bundle
    obstacle: str = ""  # as words that follow its name

    def is_trial(self) -> bool:
        return not self.leader.is_of("ray.train.")

    def actors_on(self, node: Node) -> list[Actor]:
        everyone = {each.id: each for each in (self.leader, *self.workers, *self.parts)}
        return [each for each in everyone.values() if each.node == node.id]

    def is_on(self, node: Node) -> bool:
        return node.id in self.nodes or node.id == self.leader.node


def is_watcher(actor: Actor) -> bool:
    """Train's PreemptionWatcher keeps nothing, and is made to be restarted."""
    return bool(actor.is_of("ray.train.") and actor.row.class_name == "PreemptionWatcher")


def is_trains(actor: Actor) -> bool:
    return actor.is_of("ray.train.") and not actor.row.is_detached


def is_tunes(actor: Actor) -> bool:
    row = actor.row
    return bool(actor.group and not row.max_restarts and TUNES_MARK in row.serialized_runtime_env)


def train_runs(cluster: Cluster) -> list[Run]:
    actors = list(filter(is_trains, cluster.actors.values()))
    runs = {  # by the process that owns their actors
        each.row.address.worker_id or each.row.actor_id: Run(each)
        for each in actors
        if each.row.class_name == "TrainController"
    }
    for actor in (each for each in actors if each.row.class_name != "TrainController"):
        run = runs.setdefault(actor.row.owner_address.worker_id, Run(actor, obstacle=UNSUPPORTED))
        (run.workers if actor.group else run.parts).append(actor)
    for run in runs.values():
        made = (
            k for k, v in cluster.groups.items() if v.creator_actor_id == run.leader.row.actor_id
        )
        run.groups = {*made, *(each.group for each in run.workers)}
    return list(runs.values())


def trials(cluster: Cluster, taken: set[str]) -> list[Run]:
    """taken: the placement groups that are no trial's."""
    members = defaultdict(list)
    for actor in (each for each in cluster.actors.values() if each.group not in taken):
        members[actor.group].append(actor)
    runs = []
    for group, actors in members.items():
        processes = {each.row.address.worker_id for each in actors}
        roots = (each for each in actors if each.row.owner_address.worker_id not in processes)
        if leader := next(filter(is_tunes, roots), None):
            runs.append(Run(leader, actors, groups={group}))
            if group in cluster.groups and len(cluster.groups[group].bundles) > len(actors):
                runs[-1].obstacle = "has bundles for tasks, which could not start in a drain"
    return runs


def find_runs(cluster: Cluster, serves: set[str]) -> list[Run]:
    """serves: the placement groups of Serve's replicas."""
    runs = train_runs(cluster)
    runs += trials(cluster, {"", *serves, *(group for run in runs for group in run.groups)})
    of_group = {group: run for run in runs for group in run.groups}
    for node in cluster.nodes.values():
        for group in {group for group, _ in node.bundles()} & of_group.keys():
            of_group[group].nodes.add(node.id)
    for run in runs:
        run.nodes.update(each.node for each in run.workers if each.node)
    return runs
