"""The ways to start a rollout. Each gives the pods that must be replaced, and may be repeated."""

from collections.abc import Callable
from datetime import UTC, datetime

from e2e.harness.group import Group
from testbed.kube import path


def template(group: Group, pods: list[str], number: int) -> list[str]:
    group.configure(max_surge=None, max_unavailable=None)
    group.change_template(str(number))
    return pods


def surge(group: Group, pods: list[str], number: int) -> list[str]:
    group.configure(max_surge="1", max_unavailable="0")
    group.change_template(str(number))
    return pods


def restart_at(group: Group, pods: list[str], number: int) -> list[str]:
    now = datetime.now(UTC).strftime("%FT%TZ")
    group.configure(max_surge=None, max_unavailable=None, restart_at=now)
    return pods


def replace(group: Group, pods: list[str], number: int) -> list[str]:
    chosen = pods[number % len(pods)]
    group.configure(max_surge=None, max_unavailable=None)
    patch = {"metadata": {"annotations": {"raywarden/replace": "true"}}}
    group.cluster.kube.patch(path("pods", group.cluster.namespace, chosen), patch)
    return [chosen]


CHANGES: dict[str, Callable[[Group, list[str], int], list[str]]] = {
    "template": template,
    "surge": surge,
    "restart-at": restart_at,
    "replace": replace,
}
