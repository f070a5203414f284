"""Runs the test bed for as long as this process needs it, and no longer than it lives."""

import ctypes
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from testbed.kube import Kube

SCRIPT = Path(__file__).with_name("cluster")
HOME = Path(os.environ.get("RAYWARDEN_CACHE") or Path.home() / ".cache/raywarden") / "testbed"
LOGS = HOME / "log"
KUBECTL = HOME / "k8s/bin/kubectl"
NODE_IP = "10.244.0.1"  # where pods reach a program that runs outside any pod
SHARED = Path("/var/lib/shared")  # on the node: storage that any pod may mount and write to
DIES_WITH_US = ("setpriv", "--pdeathsig", "KILL")
WITH_CLUSTER_DNS = (
    *("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"'),
    LOGS / "resolv.conf",
)


class Bed:
    def __init__(self, pid: int) -> None:
        etc = Path(f"/proc/{pid}/root/run/testbed")
        self.shared = Path(f"/proc/{pid}/root{SHARED}")
        self.kube = Kube(etc / "kubeconfig", "tests")
        self.env = {
            "PATH": os.environ["PATH"],
            "KUBECONFIG": str(etc / "kubeconfig"),
            "KUBECACHEDIR": str(etc / "cache"),
        }

    def kubectl(self, *args: str, stdin: str = "") -> str:
        return _output([KUBECTL, *args], self.env, stdin)

    def import_image(self, archive: Path) -> None:
        _output([SCRIPT, "import", archive], os.environ)

    def tag_image(self, image: str, tag: str) -> None:
        """Gives it a further name."""
        old, new = (f"docker.io/library/{each}" for each in (image, tag))
        _output([SCRIPT, "exec", "ctr", "-n", "k8s.io", "images", "tag", old, new], os.environ)

    def apiserver(self, action: Literal["stop", "start", "freeze", "thaw"]) -> None:
        _output([SCRIPT, "apiserver", action], os.environ)

    @contextmanager
    def process(
        self, log: Path, *argv: str | Path, **env: str
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Runs a program on the bed's network, outside any pod. It can resolve cluster names."""
        with log.open("ab") as output:
            child = subprocess.Popen(
                [*DIES_WITH_US, *WITH_CLUSTER_DNS, *argv],
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield child
        finally:
            child.kill()
            child.wait()


def _output(argv: list[str | Path], env: Mapping[str, str], stdin: str = "") -> str:
    done = subprocess.run(argv, env=env, input=stdin, capture_output=True, text=True, timeout=180)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, argv))}: {done.stdout}{done.stderr}")
    return done.stdout


def _join_network(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0):
        raise OSError(ctypes.get_errno(), "setns")


@contextmanager
def running_bed() -> Iterator[Bed]:
    """Waits for any other bed to end, starts one, and moves this thread onto its network.

    Until the block ends, the thread and all it starts can reach the pods and nothing else.
    """
    argv: list[str | Path] = [*DIES_WITH_US, SCRIPT, "run"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True) as keeper:
        try:
            assert keeper.stdout
            if not keeper.stdout.readline():
                raise RuntimeError(f"the test bed did not start; see {LOGS / 'init.log'}")
            with (
                open("/proc/thread-self/ns/net") as outside,
                open(f"/proc/{keeper.pid}/ns/net") as inside,
            ):
                _join_network(inside.fileno())
                try:
                    yield Bed(keeper.pid)
                finally:
                    _join_network(outside.fileno())
        finally:
            keeper.kill()
