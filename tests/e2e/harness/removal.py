"""The ways in which people remove a worker."""

from collections.abc import Callable

from e2e.harness.group import Group
from testbed.kube import Object, name_of, path


def list_by_hand(group: Group, pod: Object) -> None:
    group.edit(lambda spec: spec.update(scaleStrategy={"workersToDelete": [name_of(pod)]}))


def lower_replicas(group: Group, pod: Object) -> None:
    """The operator chooses the victim, which is `pod` only in a group of one."""
    group.edit(lambda spec: spec.update(replicas=spec["replicas"] - 1))


def delete(group: Group, pod: Object) -> None:
    group.cluster.kubectl("delete", "pod", name_of(pod), "--wait=false")


def evict(group: Group, pod: Object) -> None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    url = path("pods", group.cluster.namespace, f"{name_of(pod)}/eviction")
    group.cluster.kube.call("POST", url, eviction)


WAYS: dict[str, Callable[[Group, Object], None]] = {
    "listed by hand": list_by_hand,
    "lowered replicas": lower_replicas,
    "kubectl delete pod": delete,
    "eviction": evict,
}
