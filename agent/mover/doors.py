"""The head's doors are the processes that accept jobs and clients.

A mover is started through one of them, so if it died while they are shut, no other could come to
open them. A porter waits beside it for that.
"""

from __future__ import annotations

import subprocess
import sys
from typing import Any

import ray

from . import rpc

DOORS = ("dashboard/dashboard.py", "ray.util.client.server")
AT_END_OF_INPUT = ["sh", "-c", 'read _; exec "$@"', "sh"]


def find() -> list[Any]:
    """`ray start` started them, beside the raylet under which this runs."""
    import psutil  # Ray brings its own

    raylet = next(each for each in psutil.Process().parents() if each.name() == "raylet")
    beside = (each for each in raylet.parent().children() if each.status() != "zombie")
    doors = [each for each in beside if any(word.endswith(DOORS) for word in each.cmdline())]
    if not doors:
        raise rpc.Obstacle("the process of its Jobs API cannot be found")
    return doors


class Doors:
    """Keep this for as long as they are shut: the porter's input ends with it."""

    def __init__(self, head: str) -> None:
        self.processes = find()
        porter = [sys.executable, "-m", f"{__package__}.porter"]
        porter += [ray.get_runtime_context().gcs_address, head]
        porter += [str(each.pid) for each in self.processes]
        # Ray ends a job's whole process group.
        self.porter = subprocess.Popen(
            AT_END_OF_INPUT + porter, stdin=subprocess.PIPE, start_new_session=True
        )

    def shut(self) -> None:
        for each in self.processes:
            each.suspend()

    def open(self) -> None:
        for each in self.processes:
            each.resume()
        self.porter.kill()
        self.porter.communicate()
