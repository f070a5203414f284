"""The ways in which people remove workers. Each returns once the removal has been asked for."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus

from e2e.harness import manifest
from e2e.harness.cluster import Cluster
from e2e.harness.group import Group, names
from e2e.harness.wait import until
from testbed.bed import KUBECTL, LOGS
from testbed.kube import ApiError, Object, name_of, path

DRAIN_LOG = LOGS / "kubectl-drain.log"


def roll(group: Group, *pods: Object) -> None:
    """KubeRay alone would leave the pods as they are, so without the sidecar they are listed."""
    group.change_template()
    if not manifest.has_sidecar(group.cluster.get()):
        list_by_hand(group, *pods)


def list_by_hand(group: Group, *pods: Object) -> None:
    group.edit(lambda spec: spec.update(scaleStrategy={"workersToDelete": names(list(pods))}))


def lower_replicas(group: Group, *pods: Object) -> None:
    """The operator chooses the victims, which are `pods` only if the group has no others."""
    group.edit(lambda spec: spec.update(replicas=spec["replicas"] - len(pods)))


def delete(group: Group, *pods: Object) -> None:
    group.cluster.kubectl("delete", "pod", *names(list(pods)), "--wait=false")


def evict(group: Group, *pods: Object) -> None:
    for name in names(list(pods)):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        url = path("pods", group.cluster.namespace, f"{name}/eviction")
        group.cluster.kube.call("POST", url, eviction)


def drain_node(group: Group, *pods: Object) -> None:
    with draining_node(group, *pods):
        until("the evictions", lambda: set(names(list(pods))) <= set(group.deleted()))


@contextmanager
def draining_node(group: Group, *pods: Object) -> Iterator[None]:
    """The bed has one node, so the drain is confined to these pods, and the cordon is lifted."""
    node, label = pods[0]["spec"]["nodeName"], f"testbed/drain={name_of(pods[0])}"
    group.cluster.kubectl("label", "pod", *names(list(pods)), label)
    argv = ("drain", node, f"--pod-selector={label}", "--force", "--delete-emptydir-data")
    try:
        with group.cluster.bed.process(DRAIN_LOG, KUBECTL, *argv):
            yield
    finally:
        group.cluster.kubectl("uncordon", node)


@contextmanager
def refused_drain(group: Group, *pods: Object) -> Iterator[None]:
    """`kubectl drain` has been refused each of these pods, and goes on asking."""
    until("the guard", lambda: all(is_guarded(group.cluster, pod) for pod in pods))
    with draining_node(group, *pods):
        refusals = [f'error when evicting pods/"{name}"' for name in names(list(pods))]
        until("the refusals", lambda: all(each in DRAIN_LOG.read_text() for each in refusals))
        assert not set(names(list(pods))) & set(group.deleted())
        yield


def is_guarded(cluster: Cluster, pod: Object) -> bool:
    """Whether a dry run of its eviction is refused."""
    name = name_of(pod)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    url = path("pods", cluster.namespace, f"{name}/eviction", dryRun="All")
    try:
        cluster.kube.call("POST", url, eviction)
    except ApiError as error:
        if error.code != HTTPStatus.TOO_MANY_REQUESTS:
            raise
        return True
    return False


def usual_ways(stack: ExitStack) -> dict[str, Callable[..., None]]:
    """For workers with lasting work. `kubectl drain` goes on until `stack` is closed."""
    return {
        "rollout": roll,
        "deletion": delete,
        "kubectl drain": lambda group, *pods: stack.enter_context(refused_drain(group, *pods)),
    }


DELETIONS: dict[str, Callable[..., None]] = {
    "listed by hand": list_by_hand,
    "lowered replicas": lower_replicas,
    "kubectl delete pod": delete,
    "eviction": evict,
}
WAYS = {"template rollout": roll, **DELETIONS, "node cordoned and drained": drain_node}
