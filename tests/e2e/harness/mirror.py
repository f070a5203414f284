"""A copy of a real head's objects in a second, real API server that has no operator or kubelet.

A test there is the only other writer, may change the CRD, and needs no pod of its own.
"""

import copy
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from e2e.harness import manifest
from e2e.harness.cluster import Cluster
from e2e.harness.image import ROOT
from e2e.harness.outside import Outside
from e2e.harness.wait import until
from testbed.bed import KUBECTL, LOGS, Bed
from testbed.kube import UNAVAILABLE, Kube, Object, condition, name_of, path

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
KUBERAY_CRDS = ROOT.parent / "shared/kuberay/crds"
CRD_VERSIONS = ("v1.1.1", "v1.2.2", "v1.7.0")


def crd(version: str) -> Object:
    """KubeRay's, if it is beside the checkout; else the stand-in's, with that version's status."""
    real = KUBERAY_CRDS / version / "ray.io_rayclusters.yaml"
    source = real if real.exists() else ROOT / "tests/testbed/standin/crd.yaml"
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    found: Object = yaml.load(source.read_text(), loader)
    if version == "v1.1.1" and source != real:
        schema = found["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        status = schema["properties"]["status"]["properties"]
        head = status["head"]["properties"]
        del status["conditions"], head["podName"], head["serviceName"]
    return found


def _unused_port() -> int:
    with socket.create_server(("", 0)) as unused:
        return int(unused.getsockname()[1])


def _answers(kube: Kube, url: str) -> bool:
    with suppress(*UNAVAILABLE):
        return bool(kube.text(url))
    return False


@contextmanager
def second_apiserver(bed: Bed, version: str) -> Iterator[Kube]:
    """An empty API server with that version's RayCluster CRD."""
    kubeconfig = Path(bed.env["KUBECONFIG"])
    etc, host, port = kubeconfig.parent, urlsplit(bed.kube.url).hostname, _unused_port()
    flags = {
        "etcd-servers": "http://127.0.0.1:2379",
        "etcd-prefix": f"/second-{secrets.token_hex(3)}",
        "bind-address": host,
        "advertise-address": host,
        "secure-port": port,
        "service-cluster-ip-range": "10.97.0.0/16",
        "tls-cert-file": etc / "api.crt",
        "tls-private-key-file": etc / "api.key",
        "token-auth-file": etc / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://second.invalid",
        "service-account-key-file": etc / "sa.key",
        "service-account-signing-key-file": etc / "sa.key",
        "disable-admission-plugins": "ServiceAccount",
    }
    argv = [f"--{flag}={value}" for flag, value in flags.items()]
    kube = Kube(kubeconfig, "tests")
    kube.url = f"https://{host}:{port}"
    with bed.process(
        LOGS / f"kube-apiserver-{port}.log", KUBECTL.with_name("kube-apiserver"), *argv
    ):
        until("the second API server", lambda: _answers(kube, "/readyz"))
        kube.call("POST", CRDS, crd(version))
        until("the CRD to be served", lambda: _answers(kube, path("rayclusters")))
        yield kube


def upgrade_crd(kube: Kube, version: str) -> None:
    wanted = crd(version)
    replace = {"op": "replace", "path": "/spec/versions", "value": wanted["spec"]["versions"]}
    kube.patch(f"{CRDS}/{name_of(wanted)}", [replace])


class Mirror:
    def __init__(self, kube: Kube, real: Cluster, binary: Path, lacking: str = "") -> None:
        """Copies the RayCluster and its head pod, but no status and no Service.

        The Role has no rule for the resource `lacking`.
        """
        self.kube, self._bed, self._binary = kube, real.bed, binary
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
    def raywarden(self, *flags: str) -> Iterator[Outside]:
        """Runs it under the Role, aimed at the real head. A failure prints what it said."""
        port = _unused_port()
        account = path("serviceaccounts", self.namespace, "example-raywarden/token")
        with tempfile.NamedTemporaryFile("w") as token:
            token.write(self.kube.call("POST", account, {"spec": {}})["status"]["token"])
            token.flush()
            options = {
                "namespace": self.namespace,
                "pod": name_of(self.head),
                "ray-host": self.head["status"]["podIP"],
                "kube-url": self.kube.url,
                "kube-token-file": token.name,
                "kube-ca-file": self.kube.ca_file,
                "listen": f"127.0.0.1:{port}",
            }
            argv = [f"--{flag}={value}" for flag, value in options.items()]
            with self._bed.process(self._log, self._binary, "run", *argv, *flags) as process:
                try:
                    yield Outside(process, port)
                except AssertionError:
                    print(self.log(), yaml.safe_dump(self.status()), sep="\n")
                    raise
