"""The `ray start` command line, and the default probes."""

import json
import math

from testbed.kube import Object
from testbed.standin.spec import quantity

FLAGS_WITH_A_VALUE = ("include-dashboard", "include-log-monitor", "log-color")
RESOURCE_FLAGS = {"cpu": "num-cpus", "memory": "memory", "gpu": "num-gpus"}


def start_params(group: Object, defaults: dict[str, str]) -> dict[str, str]:
    params = {"metrics-export-port": "8080", "dashboard-agent-listen-port": "52365"} | defaults
    resources = group["template"]["spec"]["containers"][0].get("resources", {})
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    params |= _amounts({"cpu": requests.get("cpu", 0)} | limits, keep_zero=False)
    params |= group.get("rayStartParams", {})
    params |= _amounts(group.get("resources", {}), keep_zero=True)
    custom = {
        name: float(quantity(amount))
        for name, amount in group.get("resources", {}).items()
        if not _flag(name)
    }
    if custom:
        params["resources"] = f"'{json.dumps(custom)}'"
    if labels := group.get("labels"):
        params["labels"] = ",".join(f"{key}={value}" for key, value in sorted(labels.items()))
    return params | {"block": "true"}


def _flag(resource: str) -> str:
    return RESOURCE_FLAGS.get(resource.lower().rpartition("/")[2], "")


def _amounts(resources: Object, keep_zero: bool) -> dict[str, str]:
    whole = {_flag(name): math.ceil(quantity(amount)) for name, amount in resources.items()}
    return {flag: str(n) for flag, n in whole.items() if flag and (n or keep_zero)}


def ray_start(params: dict[str, str], is_head: bool) -> str:
    words = ["ray start --head" if is_head else "ray start"]
    for flag, value in sorted(params.items()):
        if flag in FLAGS_WITH_A_VALUE or value.lower() not in ("true", "false"):
            words.append(f"--{flag}={value}")
        elif value.lower() == "true":
            words.append(f"--{flag}")
    return " ".join(words)


def probes(params: dict[str, str], is_head: bool, ray_version: str) -> Object:
    agent = int(params["dashboard-agent-listen-port"])
    probe: Object = {"periodSeconds": 5, "timeoutSeconds": 5 if is_head else 2}
    if [int(part) for part in ray_version.split(".")[:2] if part.isdigit()] >= [2, 53]:
        probe["httpGet"] = {"path": "/api/healthz", "port": agent}
    else:
        asks = [(2, agent, "local_raylet_healthz")]
        if is_head:
            asks.append((10, int(params.get("dashboard-port", 8265)), "gcs_healthz"))
        script = " && ".join(
            f"wget --tries 1 -T {seconds} -q -O- http://localhost:{port}/api/{route} | grep success"
            for seconds, port, route in asks
        )
        probe["exec"] = {"command": ["bash", "-c", script]}
    return {
        "readinessProbe": probe | {"initialDelaySeconds": 10, "failureThreshold": 10},
        "livenessProbe": probe | {"initialDelaySeconds": 30, "failureThreshold": 120},
    }
