"""Head and worker pods. Workers get no wait-gcs-ready container, which KubeRay can omit too."""

import copy

from testbed.kube import Object, name_of
from testbed.standin import command, spec

SHELL = ["/bin/bash", "-c", "--"]
CLUSTER_FIELDS = {
    "RAY_CLUSTER_NAME": "metadata.labels['ray.io/cluster']",
    "RAY_CLUSTER_NAMESPACE": "metadata.namespace",
}
NODE_FIELDS = {
    "RAY_CLOUD_INSTANCE_ID": "metadata.name",
    "RAY_NODE_TYPE_NAME": "metadata.labels['ray.io/group']",
}


def head(cluster: Object) -> Object:
    group = cluster["spec"]["headGroupSpec"]
    params = command.start_params(group, {"dashboard-host": "0.0.0.0"})
    if spec.autoscaled(cluster):
        params["no-monitor"] = "true"
    pod = _pod(cluster, group, params, "127.0.0.1")
    pod["metadata"].setdefault("annotations", {})[spec.RECREATE_HASH] = spec.recreate_hash(cluster)
    if spec.autoscaled(cluster):
        _add_autoscaler(cluster, pod)
    return pod


def worker(cluster: Object, group: Object, labels: dict[str, str]) -> Object:
    params = command.start_params(group, {"address": f"{_head_host(cluster)}:{_port(cluster)}"})
    pod = _pod(cluster, group, params, _head_host(cluster))
    pod["metadata"]["labels"] |= labels
    _add_env(pod["spec"]["containers"][0], _head_env(cluster))
    return pod


def _pod(cluster: Object, group: Object, params: dict[str, str], gcs_host: str) -> Object:
    is_head = "groupName" not in group
    pod: Object = {"kind": "Pod", "metadata": {}} | copy.deepcopy(group["template"])
    meta, ray = pod["metadata"], pod["spec"]["containers"][0]
    suffix = "head" if is_head else f"{group['groupName']}-worker"
    meta["generateName"] = f"{name_of(cluster)}-{suffix}-".lower()
    meta["labels"] = (
        meta.get("labels", {})
        | group.get("labels", {})
        | spec.identity(cluster, "head" if is_head else "worker")
        | {"ray.io/is-ray-node": "yes", "ray.io/group": group.get("groupName", "headgroup")}
    )

    start = command.ray_start(params, is_head)
    own = " ".join(ray.get("command", []) + ray.get("args", []))
    overwrite = cluster["metadata"].get("annotations", {}).get("ray.io/overwrite-container-cmd")
    if "ray start" not in own and overwrite != "true":
        script = f"ulimit -n ${{RAY_START_ULIMIT_OPEN_FILES:-65536}}; {start}"
        ray |= {"command": SHELL, "args": [f"{own} && {script}" if own else script]}

    values = {
        "KUBERAY_GEN_RAY_START_CMD": start,
        "RAY_PORT": _port(cluster),
        "RAY_ADDRESS": f"{gcs_host}:{_port(cluster)}",
    }
    _add_env(ray, _values(values) + _fields(CLUSTER_FIELDS | NODE_FIELDS) + _token_env(cluster))
    for container in pod["spec"].get("initContainers", []):
        _add_env(container, _head_env(cluster))
    if all(port.get("name") != "metrics" for port in ray.setdefault("ports", [])):
        ray["ports"].append({"name": "metrics", "containerPort": 8080})
    for key, probe in command.probes(
        params, is_head, cluster["spec"].get("rayVersion", "")
    ).items():
        ray.setdefault(key, probe)
    _share(pod, [ray], "shared-mem", "/dev/shm", {"medium": "Memory"})
    if _autoscaler_version(cluster) == "v2":
        pod["spec"]["restartPolicy"] = "Never"
    return pod


def _add_autoscaler(cluster: Object, pod: Object) -> None:
    ray = pod["spec"]["containers"][0]
    options = cluster["spec"].get("autoscalerOptions", {})
    size = {"cpu": "500m", "memory": "512Mi"}
    autoscaler = {
        "name": "autoscaler",
        "image": options.get("image", ray["image"]),
        "command": SHELL,
        "args": [
            "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME)"
            " --cluster-namespace $(RAY_CLUSTER_NAMESPACE)"
        ],
        "env": _fields(CLUSTER_FIELDS | {"RAY_HEAD_POD_NAME": "metadata.name"})
        + _values({"KUBERAY_CRD_VER": "v1"})
        + _token_env(cluster)
        + options.get("env", []),
        "resources": options.get("resources", {"requests": size, "limits": size}),
        "volumeMounts": list(options.get("volumeMounts", [])),
    }
    pod["spec"]["containers"].append(autoscaler)
    pod["spec"]["serviceAccountName"] = spec.head_account(cluster)
    _share(pod, [ray, autoscaler], "ray-logs", "/tmp/ray", {})
    if version := _autoscaler_version(cluster):
        _add_env(ray, _values({"RAY_enable_autoscaler_v2": str(version == "v2").lower()}))


def _autoscaler_version(cluster: Object) -> str:
    options = cluster["spec"].get("autoscalerOptions", {})
    return options.get("version", "") if spec.autoscaled(cluster) else ""


def _port(cluster: Object) -> str:
    return str(cluster["spec"]["headGroupSpec"].get("rayStartParams", {}).get("port", "6379"))


def _head_host(cluster: Object) -> str:
    return f"{spec.head_service_name(cluster)}.{cluster['metadata']['namespace']}.svc.cluster.local"


def _head_env(cluster: Object) -> list[Object]:
    return _values({"FQ_RAY_IP": _head_host(cluster), "RAY_IP": spec.head_service_name(cluster)})


def _token_env(cluster: Object) -> list[Object]:
    secret = spec.token_secret(cluster)
    if not secret:
        return []
    source = {"secretKeyRef": {"name": secret, "key": "auth_token"}}
    return [*_values({"RAY_AUTH_MODE": "token"}), {"name": "RAY_AUTH_TOKEN", "valueFrom": source}]


def _values(values: dict[str, str]) -> list[Object]:
    return [{"name": name, "value": value} for name, value in values.items()]


def _fields(fields: dict[str, str]) -> list[Object]:
    return [{"name": k, "valueFrom": {"fieldRef": {"fieldPath": v}}} for k, v in fields.items()]


def _add_env(container: Object, variables: list[Object]) -> None:
    own = {variable["name"] for variable in container.setdefault("env", [])}
    container["env"] += [variable for variable in variables if variable["name"] not in own]


def _share(pod: Object, containers: list[Object], name: str, at: str, empty_dir: Object) -> None:
    pod["spec"].setdefault("volumes", []).append({"name": name, "emptyDir": empty_dir})
    for container in containers:
        mounts = container.setdefault("volumeMounts", [])
        if all(mount["mountPath"] != at for mount in mounts):
            mounts.append({"name": name, "mountPath": at})
