"""`raywarden run` outside a pod."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from e2e.harness import http
from testbed.kube import Kube, Object, name_of
from testbed.process import running, unused_port


class Sidecar(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int
    log_file: Path
    token_file: Path

    def get(self, route: str) -> http.Reply:
        return http.request("127.0.0.1", self.port, route)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")


@contextmanager
def running_sidecar(
    command: Sequence[str | Path],
    kube: Kube,
    head: Object,
    account: str,
    log: Path,
    *flags: str,
    env: Mapping[str, str] | None = None,
) -> Iterator[Sidecar]:
    """Runs it as if in the pod `head`, with that service account. `flags` have the last word.

    `command` is the binary, after any programs that wrap it.
    """
    namespace, port = head["metadata"]["namespace"], unused_port()
    with tempfile.TemporaryDirectory() as folder:
        token = Path(folder, "token")
        token.write_text(kube.token(namespace, account))
        options = {
            "namespace": namespace,
            "pod": name_of(head),
            "ray-host": head["status"]["podIP"],
            "kube-url": kube.url,
            "kube-token-file": token,
            "kube-ca-file": kube.ca_file,
            "listen": f"127.0.0.1:{port}",
        }
        argv = [f"--{flag}={value}" for flag, value in options.items()]
        with running(log, *command, "run", *argv, *flags, env=env) as process:
            yield Sidecar(process, port, log, token)
