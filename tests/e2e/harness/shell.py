"""Runs in a Ray pod: a driver that takes Python from one TCP connection, a JSON string a line.

Prints its port and detaches, so that it outlives `kubectl exec` and the API server. Answers each
line with one: the value of an expression, null for statements, or the error. Ends with the
connection. Nothing that it starts is ever retried or restarted, so every interruption shows.
"""

import json
import math
import os
import socket
import sys
import threading
import time
import traceback
from functools import partial
from typing import Any

import ray  # type: ignore[import-not-found]


def work(seconds: float = math.inf) -> tuple[str, float]:
    """Runs for that long, or until the test releases its pod. Gives the pod's name and the time."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not os.path.exists("/tmp/release"):
        time.sleep(0.02)
    return os.environ["RAY_CLOUD_INSTANCE_ID"], time.time()


def burn(seconds: float) -> tuple[str, float]:
    """Like `work`, but fills a core."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass
    return os.environ["RAY_CLOUD_INSTANCE_ID"], time.time()


class Keeper:
    def pod(self) -> str:
        return os.environ["RAY_CLOUD_INSTANCE_ID"]


def on(ip: str, code: Any) -> Any:
    """A function or class, bound to the node with that address."""
    once = {"max_restarts": 0, "num_cpus": 0} if isinstance(code, type) else {"max_retries": 0}
    return ray.remote(resources={f"node:{ip}": 0.01}, **once)(code)


class Load(threading.Thread):
    """Keeps `slots` tasks submitted: a new one follows each that ends, until `finish`."""

    def __init__(self, code: Any, slots: int, seconds: float, cpus: int = 1) -> None:
        super().__init__(daemon=True)
        task = ray.remote(num_cpus=cpus, max_retries=0)(code)
        self._submit = partial(task.remote, seconds)
        self._pending = [self._submit() for _ in range(slots)]
        self._renewing = True
        self.finished: list[str] = []
        self.lost: list[str] = []
        self.start()

    def run(self) -> None:
        while self._pending:
            (done,), self._pending = ray.wait(self._pending)
            try:
                self.finished.append(ray.get(done)[0])
            except ray.exceptions.RayError as error:
                self.lost.append(f"{type(error).__name__}: {error}")
            if self._renewing:
                self._pending.append(self._submit())

    def finish(self) -> None:
        self._renewing = False
        self.join()
        assert not self._pending, "the load's thread failed"


def detach() -> None:
    """Goes on in the background, with the first connection as stdin, stdout and stderr."""
    with socket.create_server(("", 0)) as server:
        print(server.getsockname()[1], flush=True)
        if os.fork():
            os._exit(0)
        os.setsid()
        for stream in range(3):
            os.dup2(server.fileno(), stream)
        connection, _ = server.accept()
    with connection:
        for stream in range(3):
            os.dup2(connection.fileno(), stream)


def main() -> None:
    detach()
    ray.init(log_to_driver=False, logging_level="ERROR")
    scope = dict(globals())
    for line in sys.stdin:
        source = json.loads(line)
        try:
            try:
                code = compile(source, "<test>", "eval")
            except SyntaxError:
                code = compile(source, "<test>", "exec")
            answer = json.dumps({"value": eval(code, scope)}, default=repr)
        except Exception:
            answer = json.dumps({"error": traceback.format_exc()})
        sys.stdout.write(f"\nanswer: {answer}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
