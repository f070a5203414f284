"""Processes that do not outlive the thread that started them, and ports for them."""

import random
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from testbed.bed import DIES_WITH_US


def unused_port() -> int:
    """One below those that the kernel gives to clients, so that none takes it in the meantime."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with suppress(OSError), socket.create_server(("", port)):
            return port


def start(
    log: Path, *argv: str | Path, env: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """It inherits no variable: a proxy or a pod's credentials would lead it elsewhere."""
    whole = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **(env or {})}
    with log.open("ab") as output:
        return subprocess.Popen(
            [*DIES_WITH_US, *argv],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=whole,
        )


@contextmanager
def running(
    log: Path, *argv: str | Path, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with start(log, *argv, env=env) as process:
        try:
            yield process
        finally:
            process.kill()
