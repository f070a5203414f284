"""Starts the stand-in operator, or KubeRay's if KUBERAY_OPERATOR and KUBERAY_CRDS are set."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from testbed.bed import LOGS, Bed

HERE = Path(__file__).parent
LOG = LOGS / "operator.log"
REAL_OPERATOR = os.environ.get("KUBERAY_OPERATOR")
REAL_CRDS = os.environ.get("KUBERAY_CRDS")


@contextmanager
def running_operator(bed: Bed) -> Iterator[subprocess.Popen[bytes]]:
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
    with bed.process(LOG, *argv, **env) as operator:
        yield operator
