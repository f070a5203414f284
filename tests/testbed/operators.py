"""Starts the stand-in operator, or KubeRay's if KUBERAY_OPERATOR and KUBERAY_CRDS are set."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from testbed.bed import LOGS, Bed

HERE = Path(__file__).parent
LOG = LOGS / "operator.log"
REAL_OPERATOR = os.environ.get("KUBERAY_OPERATOR")
REAL_CRDS = os.environ.get("KUBERAY_CRDS")


class Operator(ExitStack):
    def __init__(self, bed: Bed, argv: list[str], env: dict[str, str]) -> None:
        super().__init__()
        self._running = partial(bed.process, LOG, *argv, **env)
        self._process = self.enter_context(self._running())

    def send_signal(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def kill_and_restart(self) -> None:
        self.close()
        self._process = self.enter_context(self._running())


@contextmanager
def running_operator(bed: Bed) -> Iterator[Operator]:
    if bool(REAL_OPERATOR) != bool(REAL_CRDS):
        raise RuntimeError("set both KUBERAY_OPERATOR and KUBERAY_CRDS, or neither")
    bed.kubectl("apply", "--server-side", "-f", REAL_CRDS or str(HERE / "standin/crd.yaml"))
    bed.kubectl("wait", "--for=condition=Established", "crd", "--all")
    if REAL_OPERATOR:
        argv = [REAL_OPERATOR, "--enable-leader-election=false", "--metrics-addr=0"]
        # KubeRay's wait-gcs-ready container starts Python every 5 s, which is slow.
        env = {"ENABLE_INIT_CONTAINER_INJECTION": "false"}
        # A test's Redis ends with the test, so the Job that would empty it could never finish.
        env["ENABLE_GCS_FT_REDIS_CLEANUP"] = "false"
    else:
        argv = [sys.executable, "-m", "testbed.standin"]
        env = {"PYTHONPATH": str(HERE.parent)}
    with Operator(bed, argv, env) as operator:
        yield operator
