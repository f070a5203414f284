"""Names and numbers that follow from a RayCluster's spec."""

import copy
import hashlib
import json
from fractions import Fraction

from testbed.kube import Object, name_of

RECREATE_HASH = "ray.io/upgrade-strategy-recreate-hash"
UNITS = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "k": 10**3, "M": 10**6, "G": 10**9}


def quantity(value: object) -> Fraction:
    text = str(value)
    if text.endswith("m"):
        return Fraction(text[:-1]) / 1000
    unit = next((unit for unit in UNITS if text.endswith(unit)), "")
    return Fraction(text.removesuffix(unit)) * UNITS.get(unit, 1)


def identity(cluster: Object, node_type: str) -> dict[str, str]:
    return {
        "ray.io/cluster": name_of(cluster),
        "ray.io/node-type": node_type,
        "ray.io/identifier": f"{name_of(cluster)}-{node_type}",
    }


def selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def head_service_name(cluster: Object) -> str:
    custom = cluster["spec"]["headGroupSpec"].get("headService", {})
    return custom.get("metadata", {}).get("name") or f"{name_of(cluster)}-head-svc"


def autoscaled(cluster: Object) -> bool:
    return bool(cluster["spec"].get("enableInTreeAutoscaling"))


def head_account(cluster: Object) -> str:
    """The head's ServiceAccount under autoscaling."""
    pod = cluster["spec"]["headGroupSpec"]["template"]["spec"]
    return pod.get("serviceAccountName") or name_of(cluster)


def token_secret(cluster: Object) -> str | None:
    options = cluster["spec"].get("authOptions", {})
    if options.get("mode") != "token":
        return None
    return options.get("secretName") or name_of(cluster)


def replicas(group: Object) -> int:
    clamped = max(group["minReplicas"], min(group["replicas"], group["maxReplicas"]))
    return 0 if group.get("suspend") else int(clamped)


def recreate_hash(cluster: Object) -> str:
    spec = copy.deepcopy(cluster["spec"])
    spec.pop("upgradeStrategy", None)
    for group in [spec["headGroupSpec"], *spec.get("workerGroupSpecs", [])]:
        for key in ("replicas", "minReplicas", "maxReplicas", "scaleStrategy"):
            group.pop(key, None)
        for key in ("tolerations", "schedulingGates"):
            group["template"]["spec"].pop(key, None)
    return hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:32]
