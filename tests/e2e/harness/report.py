"""What to show about a cluster when a test has failed."""

from collections.abc import Callable, Iterator
from functools import partial

import yaml

from e2e.harness.cluster import Cluster
from e2e.harness.outside import log_of
from testbed import operators
from testbed.kube import UNAVAILABLE, name_of


def describe(cluster: Cluster) -> str:
    parts = []
    try:
        for title, read in _sections(cluster):
            try:
                parts.append(f"## {title}\n{read()}")
            except RuntimeError as error:
                parts.append(f"## {title}\n{error}")
    except UNAVAILABLE as error:
        parts.append(f"## The API server does not answer: {error}")
    return "\n".join(parts)


def _sections(cluster: Cluster) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "RayCluster", lambda: _summary(cluster)
    yield "Pods", lambda: cluster.kubectl("get", "pods", "-o", "wide")
    yield "Deleted pods", lambda: " ".join(cluster.history.deleted())
    yield "Events", lambda: _tail(cluster.kubectl("events"), 20)
    yield "Operator", lambda: _operator_log(cluster)
    for pod in cluster.pods():
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
            lines = 100 if container["name"] == "raywarden" else 10
            logs = ("logs", f"--tail={lines}", name_of(pod), "-c", container["name"])
            yield f"{name_of(pod)} {container['name']}", partial(cluster.kubectl, *logs)
    if log_of(cluster).exists():
        yield "raywarden outside the pod", lambda: _tail(log_of(cluster).read_text(), 100)


def _summary(cluster: Cluster) -> str:
    obj = cluster.get()
    groups = obj["spec"].get("workerGroupSpecs", [])
    shown = ("groupName", "replicas", "scaleStrategy")
    summary = {
        "annotations": obj["metadata"].get("annotations"),
        "groups": [{key: group.get(key) for key in shown} for group in groups],
        "status": obj.get("status"),
    }
    return yaml.safe_dump(summary, default_flow_style=None, width=200)


def _operator_log(cluster: Cluster) -> str:
    """Its lines about this cluster, and any that are no log lines, such as a traceback."""
    lines = operators.LOG.read_text().splitlines()
    ours = [line for line in lines if cluster.namespace in line or line[:1] not in "{0123456789"]
    return "\n".join(line[:300] for line in ours[-15:])


def _tail(text: str, lines: int) -> str:
    return "\n".join(text.splitlines()[-lines:])
