"""Pod objects that look as if a kubelet ran them."""

from datetime import UTC, datetime

from testbed.kube import Kube, Object, name_of, path


def report_running(kube: Kube, pod: Object, ip: str, started_at: float) -> Object:
    """Makes it Running and Ready, and returns it."""
    since = datetime.fromtimestamp(started_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    containers = [
        {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": since}},
        }
        for container in pod["spec"]["containers"]
    ]
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": since}
        for kind in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    ]
    status = {
        "phase": "Running",
        "podIP": ip,
        "conditions": conditions,
        "containerStatuses": containers,
    }
    url = path("pods", pod["metadata"]["namespace"], f"{name_of(pod)}/status")
    return kube.patch(url, {"status": status})
