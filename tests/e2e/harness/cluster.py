"""One RayCluster in a namespace of its own."""

import secrets
from collections.abc import Callable

from e2e.harness import http, manifest, observe
from e2e.harness.history import PodHistory
from e2e.harness.wait import DEADLINE, until
from testbed.bed import Bed
from testbed.kube import ApiError, Object, condition, holds, name_of, path

SIDECAR_PORT = 9265


class Cluster:
    def __init__(self, bed: Bed, spec: Object) -> None:
        """Creates the namespace, container/rbac.yaml and the RayCluster. Waits for no pod."""
        self.make_namespace(bed)
        self.follow(name_of(spec))
        for obj in [*manifest.load("rbac.yaml"), spec]:
            self.kube.create(self.namespace, obj)

    def make_namespace(self, bed: Bed, labels: dict[str, str] | None = None) -> None:
        self.bed, self.kube = bed, bed.kube
        self.namespace = f"test-{secrets.token_hex(3)}"
        metadata = {"name": self.namespace, "labels": labels}
        self.kube.create("", {"kind": "Namespace", "metadata": metadata})
        self.history = PodHistory(self.kube, self.namespace)
        until(
            "the default ServiceAccount",
            lambda: "default" in map(name_of, self.kube.items("serviceaccounts", self.namespace)),
        )

    def follow(self, name: str) -> None:
        self.name, self.url = name, path("rayclusters", self.namespace, name)

    def follow_generated(self) -> None:
        made = until("a RayCluster", lambda: self.kube.items("rayclusters", self.namespace))
        self.follow(name_of(made[0]))

    def delete(self) -> None:
        self.history.stop()
        self.kube.delete(self.url)
        self.kube.call("DELETE", path("pods", self.namespace), {"gracePeriodSeconds": 0})
        self.kube.delete(path("namespaces", name=self.namespace))

    # Reading

    def get(self) -> Object:
        return self.kube.get(self.url)

    def status(self) -> Object:
        return dict(self.get().get("status", {}))

    def condition(self, kind: str) -> Object:
        return condition(self.get(), kind)

    def pods(self, selector: str = "") -> list[Object]:
        return self.kube.items("pods", self.namespace, selector)

    def head(self) -> Object:
        return until("a head pod", lambda: self.pods("ray.io/node-type=head"))[0]

    def workers(self, group: str = "") -> list[Object]:
        return self.pods(f"ray.io/group={group}" if group else "ray.io/node-type=worker")

    def kubectl(self, *args: str, stdin: str = "") -> str:
        return self.bed.kubectl("-n", self.namespace, *args, stdin=stdin)

    def sidecar(self, route: str, method: str = "GET") -> http.Reply:
        address = until("the head's address", lambda: self.head()["status"].get("podIP"))
        return http.request(address, SIDECAR_PORT, route, method)

    def events(self, reason: str) -> list[str]:
        """The messages of raywarden's Events with that reason."""
        return [event["note"] for event in observe.events(self.kube, self.namespace, reason)]

    def wait_event(self, reason: str, saying: str) -> str:
        found = until(
            f"an Event {reason}: {saying}", lambda: [m for m in self.events(reason) if saying in m]
        )
        return found[0]

    def cut_short(self, cause: str) -> float:
        """How many workers raywarden has reported as removed with work, for that cause."""
        series = f'raywarden_work_cut_short_total{{cause="{cause}"}}'
        return observe.samples(self.sidecar("/metrics").body)[series]

    def sidecar_log(self) -> str:
        return self.kubectl("logs", name_of(self.head()), "-c", "raywarden")

    def ray_restarts(self) -> int:
        return int(self.head()["status"]["containerStatuses"][0]["restartCount"])

    def sidecar_restarts(self) -> int:
        return int(self.head()["status"]["initContainerStatuses"][0]["restartCount"])

    def python(self, script: str, pod: Object | None = None) -> str:
        """Runs a script in the Ray container of the head or of `pod`, and returns its output."""
        pod = pod or self.head()
        ray = pod["spec"]["containers"][0]["name"]
        return self.kubectl("exec", "-c", ray, name_of(pod), "--", "python", "-c", script)

    # Changing

    def edit(self, change: Callable[[Object], object]) -> int:
        """Applies `change` to the live object, and returns the resulting generation."""
        while True:
            cluster = self.get()
            change(cluster)
            try:
                return int(self.kube.call("PUT", self.url, cluster)["metadata"]["generation"])
            except ApiError as error:
                if error.code != 409:
                    raise

    def annotate(self, annotations: dict[str, str | None]) -> None:
        self.kube.patch(self.url, {"metadata": {"annotations": annotations}})

    def change_template(self, version: str = "2", group: int = 0) -> int:
        """Sets the variable VERSION in a worker template."""

        def change(cluster: Object) -> None:
            manifest.set_env(manifest.container(manifest.group(cluster, group)), VERSION=version)

        return self.edit(change)

    def raise_generation(self) -> int:
        """An edit of the spec that changes no pod."""

        def raise_maximum(cluster: Object) -> None:
            manifest.group(cluster)["maxReplicas"] += 1

        return self.edit(raise_maximum)

    def list_for_deletion(self, *pods: str, group: int = 0) -> None:
        strategy = {"workersToDelete": pods}
        self.edit(lambda cluster: manifest.group(cluster, group).update(scaleStrategy=strategy))

    # Waiting

    def wait_condition(
        self, kind: str, status: bool, reason: str = "", saying: str = "", seconds: float = DEADLINE
    ) -> Object:
        def matching() -> Object | None:
            found = self.condition(kind)
            matches = (
                found.get("status") == str(status)
                and reason in ("", found["reason"])
                and saying in found["message"]
            )
            return found if matches else None

        return until(f"{kind}={status} {reason} {saying}".strip(), matching, seconds)

    def wait_state(self, state: str) -> None:
        until(f"the state {state}", lambda: self.status().get("state") == state)

    def wait_pods_ready(self) -> None:
        """Until the head and as many workers as the spec asks for are Ready, and no others."""
        groups = self.get()["spec"].get("workerGroupSpecs", [])
        wanted = 1 + sum(group["replicas"] * group["numOfHosts"] for group in groups)

        def ready() -> bool:
            pods = self.pods("ray.io/is-ray-node=yes")
            return len(pods) == wanted and all(map(is_serving, pods))

        until(f"{wanted} ready pods", ready)

    def wait_settled(self) -> None:
        """Until raywarden reports a healthy cluster at rest, and has stamped every worker."""
        self.wait_pods_ready()
        self.wait_condition("HeadServicesReady", True, "Ready")
        self.wait_condition("WorkersJoined", True, "AllJoined")
        self.wait_condition("WorkersUpToDate", True, "UpToDate")
        self.wait_condition("WorkersDraining", False, "NoDrains")
        until("stamps", lambda: all(annotation(p, "raywarden/revision") for p in self.workers()))
        self.wait_state("ready")


def is_serving(pod: Object) -> bool:
    return holds(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]


def annotation(obj: Object, key: str) -> str | None:
    value: str | None = obj["metadata"].get("annotations", {}).get(key)
    return value
