"""A copy of a real head's objects in a second, real API server that has no operator or kubelet.

A test there is the only other writer, may change the CRD, and needs no pod of its own.
"""

import copy
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from e2e.harness import manifest
from e2e.harness.cluster import Cluster
from e2e.harness.wait import until
from testbed.apiserver import CRDS, ApiServer, crd
from testbed.bed import LOGS, Bed
from testbed.kube import Kube, Object, condition, name_of, path
from testbed.sidecar import Sidecar, running_sidecar


@contextmanager
def second_apiserver(bed: Bed, version: str) -> Iterator[Kube]:
    """An empty API server with that version's RayCluster CRD, on the bed's etcd."""
    etc, host = Path(bed.env["KUBECONFIG"]).parent, str(urlsplit(bed.kube.url).hostname)
    prefix = f"/second-{secrets.token_hex(3)}"
    with ApiServer(etc, LOGS, "http://127.0.0.1:2379", host, prefix) as server:
        server.install(crd(version))
        yield server.kube


def upgrade_crd(kube: Kube, version: str) -> None:
    wanted = crd(version)
    replace = {"op": "replace", "path": "/spec/versions", "value": wanted["spec"]["versions"]}
    kube.patch(f"{CRDS}/{name_of(wanted)}", [replace])


class Mirror:
    def __init__(self, kube: Kube, real: Cluster, binary: Path, lacking: str = "") -> None:
        """Copies the RayCluster and its head pod, but no status and no Service.

        The Role has no rule for the resource `lacking`.
        """
        self.kube, self._binary = kube, binary
        self.namespace = f"mirror-{secrets.token_hex(3)}"
        self.url = path("rayclusters", self.namespace, real.name)
        self.head = real.head()
        self._log = LOGS / f"raywarden-{self.namespace}.log"
        kube.create("", {"kind": "Namespace", "metadata": {"name": self.namespace}})
        for obj in manifest.load("rbac.yaml"):
            if obj["kind"] == "Role":
                obj["rules"] = [rule for rule in obj["rules"] if lacking not in rule["resources"]]
            kube.create(self.namespace, obj)
        kube.create(self.namespace, real.get() | {"metadata": {"name": real.name}, "status": {}})
        self.add_pod(name_of(self.head))

    def add_pod(self, name: str, labels: dict[str, str] | None = None) -> None:
        """A copy of the head's, running and ready for an hour or more."""
        meta = {"name": name, "labels": self.head["metadata"]["labels"] | (labels or {})}
        self.kube.create(
            self.namespace, {"kind": "Pod", "metadata": meta, "spec": self.head["spec"]}
        )
        status = copy.deepcopy(self.head["status"])
        running = {"running": {"startedAt": "2020-01-01T00:00:00Z"}}
        status["containerStatuses"][0]["state"] = running
        self.kube.patch(path("pods", self.namespace, f"{name}/status"), {"status": status})

    def make_head_unready(self) -> None:
        url = path("pods", self.namespace, f"{name_of(self.head)}/status")
        self.kube.patch(url, {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})

    def add_service(self, name: str, **spec: object) -> Object:
        """One with the labels of a head Service."""
        keys = ("ray.io/cluster", "ray.io/node-type", "ray.io/identifier")
        meta = {"name": name, "labels": {key: self.head["metadata"]["labels"][key] for key in keys}}
        ports = [{"name": "gcs-server", "port": 6379}]
        whole = {"ports": ports, "publishNotReadyAddresses": True} | spec
        return self.kube.create(
            self.namespace, {"kind": "Service", "metadata": meta, "spec": whole}
        )

    def remove_service(self, name: str) -> None:
        self.kube.delete(path("services", self.namespace, name))

    def set_status(self, **fields: object) -> None:
        self.kube.patch(f"{self.url}/status", {"status": fields})

    def status(self) -> Object:
        return dict(self.kube.get(self.url).get("status", {}))

    def condition(self, kind: str) -> Object:
        return condition(self.kube.get(self.url), kind)

    def wait_reason(self, kind: str, reason: str) -> Object:
        until(f"{kind} to say {reason}", lambda: self.condition(kind).get("reason") == reason)
        return self.condition(kind)

    def log(self) -> str:
        return self._log.read_text()

    @contextmanager
    def raywarden(self, *flags: str) -> Iterator[Sidecar]:
        """Runs it under the Role, aimed at the real head. A failure prints what it said."""
        head = self.head | {"metadata": {"name": name_of(self.head), "namespace": self.namespace}}
        account = "example-raywarden"
        with running_sidecar([self._binary], self.kube, head, account, self._log, *flags) as own:
            try:
                yield own
            except AssertionError:
                print(self.log(), yaml.safe_dump(self.status()), sep="\n")
                raise
