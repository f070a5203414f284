"""What a cluster gets besides pods. Each object is created once and never updated."""

import copy
import secrets

from testbed.kube import Object, name_of
from testbed.standin.spec import autoscaled, head_account, head_service_name, identity, token_secret

DEFAULT_PORTS = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "serve": 8000}


def head_service(cluster: Object) -> Object:
    head = cluster["spec"]["headGroupSpec"]
    declared = head["template"]["spec"]["containers"][0].get("ports", [])
    ports = {p.get("name") or f"{p['containerPort']}-port": p["containerPort"] for p in declared}
    ports = {"metrics": 8080} | (ports or DEFAULT_PORTS)

    service = copy.deepcopy(head.get("headService", {}))
    meta, spec = service.get("metadata", {}), service.get("spec", {})
    meta["name"] = head_service_name(cluster)
    meta["labels"] = meta.get("labels", {}) | identity(cluster, "head")
    spec["selector"] = identity(cluster, "head")
    spec["ports"] = spec.get("ports", []) + [
        {"name": name, "port": port, "appProtocol": "tcp"} for name, port in sorted(ports.items())
    ]
    spec.setdefault("type", head.get("serviceType", "ClusterIP"))
    if "headService" not in head and spec["type"] == "ClusterIP":
        spec |= {"clusterIP": "None", "publishNotReadyAddresses": True}
    return {"kind": "Service", "metadata": meta, "spec": spec}


def credentials(cluster: Object) -> list[Object]:
    """Ray's token, and the autoscaler's permissions."""
    name = name_of(cluster)

    def named(kind: str, **fields: object) -> Object:
        meta = {"name": name, "labels": {"ray.io/cluster": name}}
        return {"kind": kind, "metadata": meta, **fields}

    def rule(group: str, resource: str, *verbs: str) -> Object:
        return {"apiGroups": [group], "resources": [resource], "verbs": verbs}

    wanted = []
    if token_secret(cluster) and "secretName" not in cluster["spec"]["authOptions"]:
        wanted.append(named("Secret", stringData={"auth_token": secrets.token_hex(32)}))
    if autoscaled(cluster):
        if head_account(cluster) == name:
            wanted.append(named("ServiceAccount"))
        rules = [
            rule("", "pods", "get", "list", "watch", "patch"),
            rule("", "pods/resize", "patch"),
            rule("ray.io", "rayclusters", "get", "patch"),
        ]
        subject = {"kind": "ServiceAccount", "name": head_account(cluster)}
        wanted.append(named("Role", rules=rules))
        wanted.append(
            named("RoleBinding", roleRef={"kind": "Role", "name": name}, subjects=[subject])
        )
    return wanted
