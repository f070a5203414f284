"""The whole status: the operator's own fields anew, and everything else carried along."""

import copy
import time
from fractions import Fraction

from testbed.kube import Object, condition, holds, name_of
from testbed.standin.spec import UNITS, quantity, replicas

PROVISIONED = "RayClusterProvisioned"
SUSPENDING = "RayClusterSuspending"
SUSPENDED = "RayClusterSuspended"
TOTALS = {"cpu": "desiredCPU", "memory": "desiredMemory", "gpu": "desiredGPU", "tpu": "desiredTPU"}
NO_CAUSE_TO_WRITE = ("lastUpdateTime", "observedGeneration", *TOTALS.values())


def differs(old: Object, new: Object) -> bool:
    old = _without_empty(old)
    return any(old.get(key) != new.get(key) for key in old | new if key not in NO_CAUSE_TO_WRITE)


def rewritten(
    cluster: Object, pods: list[Object], service: Object, complete: bool, refusal: str | None
) -> Object:
    old = cluster.get("status", {})
    status: Object = copy.deepcopy(old) | _totals(cluster)
    heads = [pod for pod in pods if pod["metadata"]["labels"].get("ray.io/node-type") == "head"]
    head = heads[0] if heads else None
    status |= _counts(cluster, [pod for pod in pods if pod not in heads])
    all_ready = bool(pods) and all(holds(pod, "Ready") for pod in pods)
    if complete and all_ready and len(pods) == status["desiredWorkerReplicas"] + 1:
        status |= {"state": "ready", "reason": ""}
    if cluster["spec"].get("suspend") and not pods:
        status["state"] = "suspended"
    if status.get("state") != old.get("state"):
        status.setdefault("stateTransitionTimes", {})[status["state"]] = _now()

    if refusal:
        reason = "FailedCreateWorkerPod" if head else "FailedCreateHeadPod"
        _set(status, "ReplicaFailure", True, reason, refusal)
    elif complete:
        kept = [each for each in status.get("conditions", []) if each["type"] != "ReplicaFailure"]
        status["conditions"] = kept
    _set_head_ready(status, head)
    if not holds(cluster, PROVISIONED) and not holds(cluster, SUSPENDED):
        reason = "AllPodRunningAndReadyFirstTime" if all_ready else "RayClusterPodsProvisioning"
        _set(status, PROVISIONED, all_ready, reason)
    _set_suspension(status, cluster, pods)

    for port in service["spec"].get("ports", []):
        if "name" in port:
            number = port.get("nodePort") or port["targetPort"]
            status.setdefault("endpoints", {})[port["name"]] = str(number)
    status["head"] = _head(head, service)
    status |= {"lastUpdateTime": _now(), "observedGeneration": cluster["metadata"]["generation"]}
    return _without_empty(status)


def _counts(cluster: Object, workers: list[Object]) -> Object:
    groups = [g for g in cluster["spec"].get("workerGroupSpecs", []) if not g.get("suspend")]
    most = sum(group["maxReplicas"] * group["numOfHosts"] for group in groups)
    return {
        "desiredWorkerReplicas": sum(replicas(group) * group["numOfHosts"] for group in groups),
        "minWorkerReplicas": sum(group["minReplicas"] * group["numOfHosts"] for group in groups),
        "maxWorkerReplicas": min(most, 2**31 - 1),
        "availableWorkerReplicas": sum(pod["status"]["phase"] == "Running" for pod in workers),
        "readyWorkerReplicas": sum(holds(pod, "Ready") for pod in workers),
    }


def _totals(cluster: Object) -> Object:
    totals = dict.fromkeys(TOTALS.values(), Fraction())
    for group in [cluster["spec"]["headGroupSpec"], *cluster["spec"].get("workerGroupSpecs", [])]:
        pods = 0 if group.get("suspend") else group.get("replicas", 1) * group.get("numOfHosts", 1)
        for container in group["template"]["spec"]["containers"]:
            resources = container.get("resources", {})
            amounts = resources.get("limits", {}) | resources.get("requests", {})
            for name, amount in amounts.items():
                if field := TOTALS.get(name.rpartition("/")[2]):
                    totals[field] += quantity(amount) * pods
    return {field: _spelled(total) for field, total in totals.items()}


def _spelled(amount: Fraction) -> str:
    for unit in ("Gi", "Mi"):
        if amount and amount % UNITS[unit] == 0:
            return f"{amount // UNITS[unit]}{unit}"
    return str(amount) if amount.denominator == 1 else f"{int(amount * 1000)}m"


def _head(pod: Object | None, service: Object) -> Object:
    pod_ip = pod and pod["status"].get("podIP")
    service_ip = service["spec"].get("clusterIP")
    return _without_empty(
        {
            "podName": pod and name_of(pod),
            "podIP": pod_ip,
            "serviceName": name_of(service),
            "serviceIP": pod_ip if service_ip == "None" else service_ip,
        }
    )


def _set_head_ready(status: Object, head: Object | None) -> None:
    if not head:
        _set(status, "HeadPodReady", False, "HeadPodNotFound")
    elif holds(head, "Ready"):
        _set(status, "HeadPodReady", True, "HeadPodRunningAndReady")
    else:
        why = condition(head, "Ready")
        _set(status, "HeadPodReady", False, why.get("reason", "Unknown"), why.get("message", ""))


def _set_suspension(status: Object, cluster: Object, pods: list[Object]) -> None:
    suspend = cluster["spec"].get("suspend")
    if holds(cluster, SUSPENDING):
        if not pods:
            _set(status, PROVISIONED, False, "RayClusterPodsProvisioning")
            _set(status, SUSPENDING, False, SUSPENDING)
            _set(status, SUSPENDED, True, SUSPENDED)
    elif holds(cluster, SUSPENDED):
        # Only an explicit `suspend: false` resumes; removing the field does not.
        _set(status, SUSPENDED, suspend is not False, SUSPENDED)
    else:
        _set(status, SUSPENDED, False, SUSPENDED)
        _set(status, SUSPENDING, bool(suspend), SUSPENDING)


def _set(status: Object, kind: str, true: bool, reason: str, message: str = "") -> None:
    entry = condition({"status": status}, kind)
    if not entry:
        status.setdefault("conditions", []).append(entry)
    if entry.get("status") != str(true):
        entry["lastTransitionTime"] = _now()
    entry |= {"type": kind, "status": str(true), "reason": reason, "message": message}


def _without_empty(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value}


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
