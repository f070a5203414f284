"""The processes of one pod, as this machine sees them."""

import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from e2e.harness.wait import until
from testbed.kube import Object, name_of

# How one of the first three words of each part's command line ends.
PARTS: dict[str, str | tuple[str, ...]] = {
    "gcs": "/gcs_server",
    "raylet": "/raylet/raylet",
    "dashboard": "/dashboard/dashboard.py",
    "agent": ("/dashboard/agent.py", "ray::DashboardAgent"),
    "client": "ray.util.client.server",
    "raywarden": "/raywarden",
    "controller": "ray::ServeController",
    "mover": "raywarden_mover",
}


def find(pod: Object, part: str) -> list[int]:
    # Only this pod's containers mount the hosts file that the kubelet made for it.
    mark = f"/pods/{pod['metadata']['uid']}/etc-hosts "
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_text(errors="replace").replace("\0", " ").split()
            words = [re.sub(r"^(ray::\w+)\..*", r"\1", word) for word in words[:3]]  # no method
            named = any(word.endswith(PARTS[part]) for word in words)
            if named and mark in (process / "mountinfo").read_text():
                found.append(int(process.name))
    return sorted(found)


def pid_of(pod: Object, part: str) -> int:
    return until(f"{part} to run in {name_of(pod)}", lambda: find(pod, part))[0]


def kill(pod: Object, part: str, number: signal.Signals = signal.SIGKILL) -> None:
    os.kill(pid_of(pod, part), number)


def is_frozen(pid: int) -> bool:
    return "\nState:\tT" in Path(f"/proc/{pid}/status").read_text()


@contextmanager
def frozen(pod: Object, part: str) -> Iterator[None]:
    """SIGSTOP for the length of the block."""
    pid = pid_of(pod, part)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        if pid in find(pod, part):
            os.kill(pid, signal.SIGCONT)
