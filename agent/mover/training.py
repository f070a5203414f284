"""Asks training runs about their checkpoints, and has them leave draining nodes.

Its changes in them are in checkpoints.py. They are renewed every second, go with the restart, and
lapse by themselves if the mover dies. A run that is on no draining node is never restarted, so no
repeated order can restart it twice.
"""

from __future__ import annotations

import contextlib
import time
from typing import Any

import ray

from . import checkpoints, rpc
from .checkpoints import Wish
from .cluster import Cluster, Node
from .handles import handle_of
from .resumptions import Resumptions
from .runs import Run

OLDEST_RAY = (2, 54)
RENEW_S = 1
ANSWER_S = 5


class Contact:
    """What one run has told, and has been told."""

    def __init__(self, run: Run) -> None:
        self.handle = handle_of(run.leader)
        self.visit = checkpoints.visit_trial if run.is_trial() else checkpoints.visit_run
        self.facts: dict[str, Any] = {}
        self.stored_at = self.interval = 0.0
        self.told: Wish | None = None
        self.answers: list[Any] = []  # awaited, the oldest first
        self.asked_at = 0.0
        self.error = ""

    def tell(self, wish: Wish | None) -> None:
        """A new wish waits for no answer, since a trial gives one only after its iteration."""
        now = time.monotonic()
        if wish == self.told and (self.answers or now < self.asked_at + RENEW_S):
            return
        timed = wish and wish._replace(stored_at=self.stored_at, interval=self.interval)
        self.asked_at = self.asked_at if self.answers else now
        self.answers.append(self.handle.__ray_call__.remote(self.visit, not self.stored_at, timed))
        self.told = wish

    def listen(self) -> None:
        while self.answers and ray.wait(self.answers[:1], timeout=0)[0]:
            try:
                self.learn(ray.get(self.answers.pop(0)))
                self.error = ""
            except ray.exceptions.RayActorError:  # it is ending
                pass
            except Exception as error:
                self.error = f"cannot be asked: {rpc.explain(error)}"

    def learn(self, facts: dict[str, Any]) -> None:
        if self.stored_at and facts.get("checkpoint") != self.facts.get("checkpoint"):
            self.interval = max(self.interval, time.time() - self.stored_at)
            self.stored_at = time.time()
        self.stored_at = self.stored_at or min(facts.get("stored_at", 0), time.time())
        self.facts |= facts

    def obstacle(self, run: Run) -> str | None:
        """None while its first answer is awaited."""
        if self.error or self.facts.get("obstacle"):
            return self.error or str(self.facts["obstacle"])
        if self.facts and not self.facts.get("checkpoint"):
            return "has never stored a checkpoint"
        if self.facts:
            return "" if self.stored_at else "keeps its checkpoints on a worker's own disk"
        if time.monotonic() < self.asked_at + ANSWER_S:
            return None
        return "answers only after its iteration" if run.is_trial() else "does not answer"


def obstacle_to(run: Run) -> str:
    if rpc.VERSION < OLDEST_RAY:
        return "can be moved only from Ray {}.{}".format(*OLDEST_RAY)
    return run.obstacle


class Training:
    def __init__(self, resumptions: Resumptions) -> None:
        self.resumptions = resumptions
        self.contacts: dict[str, Contact] = {}  # by the id of the run's leader

    def follow(
        self, cluster: Cluster, runs: list[Run], entries: dict[str, Any], avoid: list[str]
    ) -> None:
        """entries: those of the order, by node."""
        nodes = [cluster.nodes[key] for key in entries if key in cluster.nodes]
        wanted = {
            run.leader.id: run
            for run in runs
            if run.leader.state == "ALIVE" and not obstacle_to(run)
            if any(map(run.is_on, nodes)) or self.resumptions.may_await(run)
        }
        for key in self.contacts.keys() - wanted.keys():
            if (contact := self.contacts.pop(key)).told and key in cluster.actors:
                contact.tell(None)
        for key, run in wanted.items():
            contact = self.contacts[key] = self.contacts.get(key) or Contact(run)
            contact.listen()
            contact.tell(wish := self.wish_for(run, cluster, entries, avoid))
            if name := contact.facts.get("name"):
                self.resumptions.note(run, name, contact.stored_at, wish.nodes if wish else ())
        self.resumptions.follow(cluster)

    def wish_for(
        self, run: Run, cluster: Cluster, entries: dict[str, Any], avoid: list[str]
    ) -> Wish | None:
        key, open_nodes = run.leader.id, [n for n in cluster.nodes.values() if not n.draining]
        left = {
            node: entries[node]
            for node in run.nodes & entries.keys()
            if cluster.nodes[node].draining and key in entries[node].get("runs", {})
        }
        if not left:
            return None
        soon = any(entry["runs"][key] for entry in left.values())
        deadline = min(entry["training"] for entry in left.values()) / 1000
        # It would never reach its next checkpoint. A rollout drains it just after one.
        if soon and self.contacts[key].facts.get("hungry"):
            deadline *= any(node.total.get("CPU") for node in open_nodes)
        later = frozenset(avoid).intersection(node.id for node in open_nodes)
        return Wish(frozenset(left), deadline, soon, later)

    def report_on(self, node: Node, runs: list[Run]) -> list[dict[str, Any]]:
        reports = []
        for run in (each for each in runs if each.is_on(node)):
            contact = self.contacts.get(run.leader.id)
            facts = contact.facts if contact else {}
            obstacle = obstacle_to(run) or (contact.obstacle(run) if contact else None)
            if run.leader.node == node.id and run.leader not in run.workers:
                obstacle = "has its driver or controller here, which cannot be moved"
            stored_at = contact.stored_at if contact else 0
            reports.append(
                {
                    "id": run.leader.id,
                    "name": facts.get("name", run.leader.row.class_name),
                    "nodes": sorted(run.nodes),
                    "obstacle": obstacle,
                    "age": int(time.time() - stored_at) if stored_at else -1,
                    "hungry": facts.get("hungry", False),
                    "streams": facts.get("streams", False),
                }
            )
        return reports

    def undo(self) -> None:
        for contact in (each for each in self.contacts.values() if each.told):
            with contextlib.suppress(ray.exceptions.RayError):
                contact.tell(None)
                ray.wait(contact.answers[-1:], timeout=RENEW_S)
