"""raywarden's commands, as a user runs them against a cluster of the bed's."""

import copy
import json
import subprocess
from pathlib import Path

from e2e.harness import inject
from e2e.harness.cluster import Cluster
from testbed.bed import KUBECTL
from testbed.kube import Object

IMAGE = "--image=localhost/raywarden:dev"


def raywarden(
    binary: Path, cluster: Cluster, *words: str, stdin: str = "", codes: tuple[int, ...] = (0,)
) -> str:
    env = cluster.bed.env | {"PATH": str(KUBECTL.parent)}
    argv = [str(binary), *words, "-n", cluster.namespace]
    done = subprocess.run(argv, env=env, input=stdin, capture_output=True, text=True, timeout=300)
    assert done.returncode in codes, done.stdout + done.stderr
    return done.stdout or done.stderr


def plan(binary: Path, cluster: Cluster, manifest: Object) -> dict[str, Object]:
    """What it says of each group. `manifest` may have been read from the cluster."""
    manifest = copy.deepcopy(manifest)
    manifest.pop("status", None)
    manifest["metadata"].pop("resourceVersion", None)
    words = ("plan", "-f-", "-ojson")
    text = raywarden(binary, cluster, *words, stdin=inject.dump([manifest]), codes=(0, 1))
    return {each["name"]: each for each in json.loads(text)[0]["groups"]}


def attach(binary: Path, cluster: Cluster) -> None:
    cluster.wait_pods_ready()
    cluster.kubectl("apply", "-f-", stdin=raywarden(binary, cluster, "attach", IMAGE))
    cluster.wait_settled()
