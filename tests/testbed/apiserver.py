"""A real API server with its etcd, and nothing else of Kubernetes."""

import ctypes
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from e2e.harness.image import ROOT
from e2e.harness.wait import until
from testbed.bed import KUBECTL
from testbed.certificates import issue
from testbed.kube import UNAVAILABLE, Kube, Object, path
from testbed.process import running, start, unused_port

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
KUBERAY_CRDS = ROOT.parent / "shared/kuberay/crds"
CRD_VERSIONS = ("v1.1.1", "v1.2.2", "v1.7.0")
CLONE_NEWNET = 0x40000000


def crd(version: str = CRD_VERSIONS[-1]) -> Object:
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


def private_network() -> None:
    """Leaves this thread, and all that it starts from now on, with only a loopback interface."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace; run as root")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class ApiServer:
    """A kube-apiserver, which `with` starts and stops. Its log goes into `logs`.

    `etc` has a kubeconfig, api.crt, api.key, sa.key and tokens.csv, as the test bed's does. Servers
    with the same `etcd` and `prefix` have the same objects.
    """

    def __init__(
        self, etc: Path, logs: Path, etcd: str, host: str = "127.0.0.1", prefix: str = "/registry"
    ) -> None:
        port = unused_port()
        self.etc, self.etcd = etc, etcd
        self.kube = Kube(etc / "kubeconfig", "tests")
        self.kube.url = f"https://{host}:{port}"
        self._log = logs / f"kube-apiserver-{port}.log"
        self._flags = {
            "etcd-servers": etcd,
            "etcd-prefix": prefix,
            "bind-address": host,
            "advertise-address": host,
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "service-cluster-ip-range": "10.97.0.0/16",
            "tls-cert-file": etc / "api.crt",
            "tls-private-key-file": etc / "api.key",
            "token-auth-file": etc / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://apiserver.invalid",
            "service-account-key-file": etc / "sa.key",
            "service-account-signing-key-file": etc / "sa.key",
            "disable-admission-plugins": "ServiceAccount",
        }

    def __enter__(self) -> "ApiServer":
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        flags = [f"--{flag}={value}" for flag, value in self._flags.items()]
        self.process = start(self._log, KUBECTL.with_name("kube-apiserver"), *flags)
        until("the API server", lambda: self._answers("/readyz"), 180)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def install(self, definition: Object) -> None:
        self.kube.call("POST", CRDS, definition)
        until("the CRD to be served", lambda: self._answers(path("rayclusters")))

    def _answers(self, url: str) -> bool:
        assert self.process.poll() is None, self._log.read_text()[-2000:]
        with suppress(*UNAVAILABLE):
            return bool(self.kube.text(url))
        return False


def _make_credentials(etc: Path) -> None:
    token = secrets.token_hex(16)
    issue(etc, "IP:127.0.0.1")
    subprocess.run(["openssl", "genrsa", "-out", etc / "sa.key"], check=True, capture_output=True)
    (etc / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    template = Path(__file__).with_name("config").joinpath("kubeconfig").read_text()
    (etc / "kubeconfig").write_text(template.replace("@TOKEN@", token))


@contextmanager
def running_apiserver(definition: Object | None = None) -> Iterator[ApiServer]:
    """An empty server on loopback that knows RayClusters. Call `private_network` first."""
    with tempfile.TemporaryDirectory(prefix="raywarden-apiserver-") as folder:
        etc = Path(folder)
        _make_credentials(etc)
        clients, peers = (f"http://127.0.0.1:{unused_port()}" for _ in range(2))
        etcd = [
            f"--data-dir={etc / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            "--unsafe-no-fsync",
        ]
        with (
            running(etc / "etcd.log", KUBECTL.with_name("etcd"), *etcd),
            ApiServer(etc, etc, clients) as server,
        ):
            kubeconfig = etc / "kubeconfig"
            address = server.kube.url.removeprefix("https://")
            kubeconfig.write_text(kubeconfig.read_text().replace("@API_IP@", address))
            server.install(definition or crd())
            yield server
