"""What the tests of faults share: a kubelet's eye on raywarden, and a rollout under way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from testbed.sidecar import Sidecar


@contextmanager
def staying_ready(sidecar: Sidecar) -> Iterator[Sidecar]:
    """Waits for /readyz to pass, and fails if it does not go on passing, or raywarden exits."""
    until("the head to be ready", lambda: sidecar.get("/readyz").status == 200)
    failures = []
    over = threading.Event()

    def probe() -> None:
        while not over.wait(0.3):
            if (reply := sidecar.get("/readyz")).status != 200:
                failures.append(reply)

    kubelet = threading.Thread(target=probe)
    kubelet.start()
    try:
        yield sidecar
    finally:
        over.set()
        kubelet.join()
    assert sidecar.process.poll() is None
    assert not failures, failures[0]


def api_check(sidecar: Sidecar) -> str:
    """The line of the check `kube-api`."""
    lines = sidecar.get("/readyz?verbose").body.splitlines()
    return next((line for line in lines if "kube-api" in line), "")


def wait_complaint(sidecar: Sidecar, words: str) -> None:
    until(f"the check kube-api to say {words!r}", lambda: words in api_check(sidecar))


def wait_well(sidecar: Sidecar) -> None:
    wait_complaint(sidecar, "kube-api ok")


def wait_logged(sidecar: Sidecar, words: str) -> None:
    until(f"the log to say {words!r}", lambda: words in sidecar.log())


def begin_rollout(cluster: FakeCluster) -> str:
    """Returns the busy worker that drains first."""
    cluster.wait_adopted()
    cluster.roll()
    return until("a drain", cluster.draining)[0]


def end_rollout(cluster: FakeCluster, sidecar: Sidecar) -> None:
    """Sees it through: each worker is replaced once, and nothing is left behind."""
    cluster.finish_rollout()
    wait_well(sidecar)
    cluster.check_promises()
    assert len(cluster.removed) == cluster.size
    until("the list to go", lambda: not cluster.listed())
