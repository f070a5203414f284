"""A Ray driver in a pod, which keeps its actors, tasks and objects from one call to the next."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from e2e.harness import processes
from e2e.harness.cluster import Cluster
from e2e.harness.wait import DEADLINE, until
from testbed.kube import Object, name_of

SHELL = Path(__file__).with_name("shell.py")


class Outcome(NamedTuple):
    finished: list[str]  # for each finished task, the pod that ran it
    lost: list[str]  # for each lost task, Ray's error


class Console:
    def __init__(self, connection: socket.socket, output: TextIO) -> None:
        self._connection, self._output = connection, output
        self("tasks = {}")

    def __call__(self, source: str) -> Any:
        """Runs Python among the names of shell.py, and gives the value of an expression."""
        self._connection.sendall(f"{json.dumps(source)}\n".encode())
        others = []
        for line in self._output:
            if line.startswith("answer: "):
                answer = json.loads(line.partition(" ")[2])
                assert "error" not in answer, answer["error"]
                return answer["value"]
            others.append(line)
        raise AssertionError("the driver ended: " + "".join(others))

    def hold(self, *pods: Object) -> None:
        """Gives each pod a task that runs until `finish`, and waits until GCS knows it."""
        for pod in pods:
            self(f"tasks[{name_of(pod)!r}] = on({ip_of(pod)!r}, work).remote()")
        for pod in pods:
            processes.pid_of(pod, "task")
            self._wait_until_busy(pod)

    def _wait_until_busy(self, pod: Object) -> None:
        available = "ray.available_resources().get({!r}, 0) < 1".format(f"node:{ip_of(pod)}")
        until(f"{name_of(pod)} to be busy", lambda: self(available))

    def finish(self, pod: Object) -> float:
        """Lets the pod's task end, checks that it was not lost, and gives the time of its end."""
        Path(f"/proc/{processes.pid_of(pod, 'task')}/root/tmp/release").touch()
        ran_on, ended_at = self(f"ray.get(tasks.pop({name_of(pod)!r}))")
        assert ran_on == name_of(pod)
        return float(ended_at)

    def start_load(self, pods: list[Object], seconds: float = 4) -> None:
        """Keeps as many tasks submitted as there are pods, and waits until each pod runs one."""
        self(f"load = Load(work, {len(pods)}, {seconds})")
        for pod in pods:
            processes.pid_of(pod, "task")

    def load_so_far(self) -> Outcome:
        return Outcome(*self("load.finished, load.lost"))

    def finish_load(self) -> Outcome:
        """Submits no more tasks, and waits for the rest."""
        self("load.finish()")
        return self.load_so_far()


def ip_of(pod: Object) -> str:
    return str(pod["status"]["podIP"])


@contextmanager
def console_in(cluster: Cluster, pod: Object | None = None) -> Iterator[Console]:
    """A driver in the head, or in `pod`. It has ended once the block has."""
    pod = pod or cluster.head()
    port = int(cluster.python(SHELL.read_text(), pod))
    with (
        socket.create_connection((ip_of(pod), port), timeout=DEADLINE) as connection,
        connection.makefile(errors="replace") as output,
    ):
        yield Console(connection, output)
        connection.shutdown(socket.SHUT_WR)
        output.read()
