"""Which of a worker group's pods to delete and to create."""

import secrets
from dataclasses import dataclass, field
from itertools import count, islice

from testbed.kube import Object, name_of
from testbed.standin.spec import autoscaled, replicas

REPLICA_NAME = "ray.io/worker-group-replica-name"
REPLICA_INDEX = "ray.io/worker-group-replica-index"
HOST_INDEX = "ray.io/replica-host-index"

Replica = list[Object]


@dataclass
class Plan:
    delete: list[str]
    create: list[dict[str, str]] = field(default_factory=list)  # each new pod's own labels
    complete: bool = True  # if not, later groups wait for the next pass


def has_failed(pod: Object) -> bool:
    if pod["status"]["phase"] in ("Failed", "Succeeded"):
        return True
    ray = pod["spec"]["containers"][0]["name"]
    statuses = pod["status"].get("containerStatuses", [])
    ended = any(each["name"] == ray and "terminated" in each["state"] for each in statuses)
    return ended and pod["spec"]["restartPolicy"] == "Never"


def plan(cluster: Object, group: Object, pods: list[Object]) -> Plan:
    hosts = group["numOfHosts"]
    by_name: dict[str, Replica] = {}
    for pod in pods:
        key = pod["metadata"]["labels"].get(REPLICA_NAME) if hosts > 1 else name_of(pod)
        if key:
            by_name.setdefault(key, []).append(pod)
    present = list(by_name.values())

    broken = [each for each in present if len(each) < hosts or any(map(has_failed, each))]
    if broken:
        return Plan(_names(broken), complete=False)

    listed = group.get("scaleStrategy", {}).get("workersToDelete", [])
    doomed = [each for each in present if any(name_of(pod) in listed for pod in each)]
    if hosts > 1 and doomed:
        return Plan(_names(doomed), complete=False)
    # A single-host group's list is obeyed whoever the pods belong to.
    delete = list(listed) if hosts == 1 else []

    kept = [each for each in present if each not in doomed]
    missing = replicas(group) - len(kept)
    if missing < 0:
        return Plan(delete if autoscaled(cluster) else delete + _names(kept[:-missing]))
    taken = {each[0]["metadata"]["labels"].get(REPLICA_INDEX) for each in kept}
    free = (index for index in map(str, count()) if index not in taken)
    return Plan(delete, [pod for index in islice(free, missing) for pod in _labels(group, index)])


def _names(chosen: list[Replica]) -> list[str]:
    return [name_of(pod) for replica in chosen for pod in replica]


def _labels(group: Object, index: str) -> list[dict[str, str]]:
    if group["numOfHosts"] == 1:
        return [{REPLICA_INDEX: index}]
    shared = {REPLICA_INDEX: index, REPLICA_NAME: f"{group['groupName']}-{secrets.token_hex(3)}"}
    return [shared | {HOST_INDEX: str(host)} for host in range(group["numOfHosts"])]
