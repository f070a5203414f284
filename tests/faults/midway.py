"""Getting into the middle of a rollout, and seeing what raywarden does there."""

import re
from pathlib import Path

from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from fakes.head import FakeHead
from testbed.sidecar import Sidecar


def begin_rollout(cluster: FakeCluster) -> str:
    """Returns the worker that drains, and waits for its task."""
    cluster.wait_adopted()
    cluster.roll()
    cluster.wait_reason("WorkersDraining", "Draining")
    (pod,) = cluster.draining()
    return pod


def wait_calls(head: FakeHead, count: int, method: str = "GetAllNodeInfo") -> None:
    """By default, until raywarden has looked at Ray and decided that many more times."""
    goal = head.calls[method] + count
    until(f"{count} more calls of {method}", lambda: head.calls[method] >= goal)


def wait_ready(sidecar: Sidecar) -> None:
    until("the head to be ready", lambda: sidecar.get("/readyz").status == 200)


def failed_checks(sidecar: Sidecar) -> set[str]:
    """Those of Ray's parts that it has ever logged as failed."""
    return set(re.findall(r"event=check name=(\S+) state=failed", sidecar.log()))


def descriptors(sidecar: Sidecar) -> int:
    return len(list(Path(f"/proc/{sidecar.process.pid}/fd").iterdir()))
