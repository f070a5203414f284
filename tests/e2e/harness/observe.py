"""What raywarden says about a head: routes, metrics, Events, and every status it wrote."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from e2e.harness.http import Reply
from e2e.harness.wait import until
from testbed.kube import Kube, Object, condition, name_of

Get = Callable[[str], Reply]

HEAD = "HeadServicesReady"
OWN_CONDITIONS = (HEAD, "WorkersJoined", "WorkersUpToDate", "WorkersDraining")
READS = ("GET", "LIST", "WATCH")


def verdicts(get: Get) -> dict[str, str]:
    """For each check, the rest of its line in /readyz?verbose, such as "failed: ..."."""
    return dict(re.findall(r"^\[.\](\S+) (.*)$", get("/readyz?verbose").body, re.MULTILINE))


def wait_verdict(get: Get, check: str, beginning: str, saying: str = "") -> str:
    def matching() -> str | None:
        verdict = verdicts(get).get(check, "")
        return verdict if verdict.startswith(beginning) and saying in verdict else None

    return until(f"the check {check} to say {beginning} {saying}", matching)


def blamed(message: str) -> set[str]:
    """The checks that a message of HeadServicesReady names as failing."""
    return set(re.findall(r"(?:^|; )([a-z-]+): ", message))


def samples(page: str) -> dict[str, float]:
    """A page of Prometheus metrics, by name and labels as they are written."""
    lines = (line.rpartition(" ") for line in page.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, _, value in lines}


def events(kube: Kube, namespace: str, reason: str = "") -> list[Object]:
    """raywarden's own."""
    found = kube.get(f"/apis/events.k8s.io/v1/namespaces/{namespace}/events")["items"]
    own = (event for event in found if event.get("reportingController") == "raywarden")
    return [event for event in own if reason in ("", event["reason"])]


def writes(kube: Kube) -> dict[str, int]:
    """The API server's count of writes, failed ones too, by "VERB resource/subresource"."""
    counts: dict[str, int] = {}
    for series, value in samples(kube.text("/metrics")).items():
        labels = dict(re.findall(r'(\w+)="([^"]*)"', series))
        if series.startswith("apiserver_request_total{") and labels["verb"] not in READS:
            resource = ".".join(filter(None, [labels["resource"], labels["group"]]))
            key = f"{labels['verb']} {resource}/{labels['subresource']}".removesuffix("/")
            counts[key] = counts.get(key, 0) + int(value)
    return counts


def own_writes(kube: Kube) -> int:
    """Those of the kinds that only raywarden makes, and its own share of the Events."""
    counts = writes(kube)
    kinds = ["PATCH rayclusters.ray.io", "PATCH rayclusters.ray.io/status", "PATCH pods"]
    kinds += ["POST pods/eviction", "APPLY poddisruptionbudgets.policy"]
    found = kube.get("/api/v1/events")["items"]
    own = (each for each in found if each.get("reportingComponent") == "raywarden")
    told = sum(int(each.get("series", {}).get("count", 1)) for each in own)
    return sum(counts.get(kind, 0) for kind in kinds) + told


class StatusHistory(NamedTuple):
    versions: list[Object]

    def states(self) -> list[str]:
        """The values that `state` went through."""
        states = (each.get("status", {}).get("state", "") for each in list(self.versions))
        return [state for state, _ in itertools.groupby(states)]

    def head_conditions(self) -> list[Object]:
        found = (condition(each, HEAD) for each in list(self.versions))
        return [each for each, _ in itertools.groupby(found) if each]

    def reasons(self) -> list[str]:
        reasons = (each["reason"] for each in self.head_conditions())
        return [reason for reason, _ in itertools.groupby(reasons)]


@contextmanager
def status_history(kube: Kube, namespace: str, name: str = "example") -> Iterator[StatusHistory]:
    """Records every version of a RayCluster, from the present one on."""
    history = StatusHistory([])

    def record(_event: str, cluster: Object) -> None:
        if name_of(cluster) == name:
            history.versions.append(cluster)

    stop = kube.watch("rayclusters", namespace, record)
    try:
        until("the RayCluster's watch", lambda: history.versions)
        yield history
    finally:
        stop.set()
