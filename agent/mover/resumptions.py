"""Follows each training run that is to move until it runs again, to say what that cost."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import Any

from .cluster import Cluster
from .helpers import job_is_running
from .moved import Moved
from .runs import Run

PATIENCE_S = 15 * 60  # a trial that has ended looks like one that waits for room


class Resumptions:
    def __init__(self, moved: Moved, inherited: dict[str, dict[str, Any]]) -> None:
        """inherited: what an earlier mover awaited."""
        self.moved = moved
        self.awaited = inherited  # by job and name, since a trial comes back as another actor

    def may_await(self, run: Run) -> bool:
        return any(each["job"] == run.leader.row.job_id.hex() for each in self.awaited.values())

    def note(self, run: Run, name: str, stored_at: float, leaves: Collection[str]) -> None:
        """leaves: the nodes that it has been told to leave."""
        job, workers = run.leader.row.job_id.hex(), [each.id for each in run.workers]
        key, running = f"{job}/{name}", {each.state for each in run.workers} == {"ALIVE"}
        was = self.awaited.get(key)
        if was and running and not set(workers) & set(was["workers"]):
            began = max(each.row.start_time for each in run.workers) / 1000
            since = stored_at if 0 < stored_at <= began else was["seen_at"]
            self.moved.add(was["node"], "training", name, seconds=max(0, round(began - since)))
            del self.awaited[key]
        elif leaves and running and not was:
            self.awaited[key] = {
                "job": job,
                "node": min(leaves),
                "workers": workers,
                "controller": "" if run.is_trial() else run.leader.id,
                "seen_at": time.time(),
            }

    def follow(self, cluster: Cluster) -> None:
        for key, was in list(self.awaited.items()):
            if all(each in cluster.actors for each in was["workers"]):
                was["seen_at"] = time.time()
            elif time.time() > was["seen_at"] + PATIENCE_S or not (
                was["controller"] in cluster.actors
                if was["controller"]
                else job_is_running(was["job"])
            ):
                del self.awaited[key]
