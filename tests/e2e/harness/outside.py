"""`raywarden run` outside a pod, with the permissions that it has inside one."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from e2e.harness import http
from e2e.harness.cluster import Cluster
from testbed.bed import LOGS
from testbed.kube import name_of


class Outside(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int

    def get(self, route: str) -> http.Reply:
        return http.request("127.0.0.1", self.port, route)


def log_of(cluster: Cluster) -> Path:
    return LOGS / f"raywarden-{cluster.namespace}.log"


@contextmanager
def raywarden_outside(binary: Path, cluster: Cluster, *flags: str) -> Iterator[Outside]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    head = cluster.head()
    with tempfile.NamedTemporaryFile("w") as token:
        token.write(cluster.kubectl("create", "token", f"{cluster.name}-raywarden").strip())
        token.flush()
        options = {
            "cluster": cluster.name,
            "namespace": cluster.namespace,
            "pod": name_of(head),
            "ray-host": head["status"]["podIP"],
            "kube-url": cluster.kube.url,
            "kube-token-file": token.name,
            "kube-ca-file": cluster.kube.ca_file,
            "listen": f"127.0.0.1:{port}",
        }
        argv = [f"--{flag}={value}" for flag, value in options.items()]
        with cluster.bed.process(log_of(cluster), binary, "run", *argv, *flags) as process:
            yield Outside(process, port)
