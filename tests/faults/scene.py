"""What the tests of faults share: a kubelet's eye on raywarden, and a rollout under way."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2e.harness.wait import until
from fakes.cluster import ACCOUNT, FakeCluster
from fakes.head import FakeHead
from testbed.kube import Object
from testbed.sidecar import Sidecar

REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


@contextmanager
def staying_ready(sidecar: Sidecar) -> Iterator[Sidecar]:
    """Waits for /readyz to pass, and fails if it does not go on passing, or raywarden exits."""
    wait_ready(sidecar)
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


def wait_check(sidecar: Sidecar, words: str) -> None:
    until(f"/readyz to say {words!r}", lambda: words in sidecar.get("/readyz?verbose").body)


def wait_complaint(sidecar: Sidecar, words: str) -> None:
    until(f"the check kube-api to say {words!r}", lambda: words in api_check(sidecar))


def wait_well(sidecar: Sidecar) -> None:
    wait_complaint(sidecar, "kube-api ok")


def wait_logged(sidecar: Sidecar, words: str) -> None:
    until(f"the log to say {words!r}", lambda: words in sidecar.log())


def wait_said(cluster: FakeCluster, words: str) -> Object:
    def found() -> Object | None:
        said = cluster.condition("WorkersUpToDate")
        return said if words in said.get("message", "") else None

    return until(f"WorkersUpToDate to say {words!r}", found)


def wait_calls(head: FakeHead, count: int, method: str = "GetAllNodeInfo") -> None:
    """By default, until raywarden has looked at Ray and decided that many more times."""
    goal = head.calls[method] + count
    until(f"{count} more calls of {method}", lambda: head.calls[method] >= goal)


def wait_ready(sidecar: Sidecar) -> None:
    until("the head to be ready", lambda: sidecar.get("/readyz").status == 200)


def failed_checks(sidecar: Sidecar) -> set[str]:
    """Those of Ray's parts that it has ever logged as failed."""
    return set(re.findall(r"event=check name=(\S+) state=failed", sidecar.log()))


def is_allowed(cluster: FakeCluster, rule: Object) -> bool:
    resource, _, subresource = rule["resources"][0].partition("/")
    asked = {
        "namespace": cluster.namespace,
        "group": rule["apiGroups"][0],
        "resource": resource,
        "subresource": subresource,
        "name": rule.get("resourceNames", [cluster.name])[0],
        "verb": rule["verbs"][0],
    }
    user = f"system:serviceaccount:{cluster.namespace}:{ACCOUNT}"
    review = {"spec": {"user": user, "resourceAttributes": asked}}
    return bool(cluster.kube.call("POST", REVIEWS, review)["status"]["allowed"])


def descriptors(sidecar: Sidecar) -> int:
    return len(list(Path(f"/proc/{sidecar.process.pid}/fd").iterdir()))


def begin_rollout(cluster: FakeCluster) -> str:
    """Returns the busy worker that drains first, once raywarden has seen that it does."""
    cluster.wait_adopted()
    cluster.roll()
    cluster.wait_reason("WorkersDraining", "Draining")
    return cluster.draining()[0]


def end_rollout(cluster: FakeCluster, sidecar: Sidecar) -> None:
    """Sees it through: each worker is replaced once, and nothing is left behind."""
    cluster.finish_rollout()
    wait_well(sidecar)
    cluster.check_promises()
    assert len(cluster.removed) == cluster.size
    until("the list to go", lambda: not cluster.listed())
