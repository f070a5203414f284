"""A Ray driver in the head, which keeps its actors, tasks and objects from one call to the next."""

import json
import queue
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from e2e.harness import processes
from e2e.harness.cluster import Cluster
from e2e.harness.wait import DEADLINE, until
from testbed.bed import DIES_WITH_US, KUBECTL
from testbed.kube import Object, name_of

SHELL = Path(__file__).with_name("shell.py")


class Console:
    def __init__(self, shell: subprocess.Popen[str]) -> None:
        assert shell.stdin
        assert shell.stdout
        self._input = shell.stdin
        self._answers: queue.Queue[Object] = queue.Queue()
        threading.Thread(target=self._listen, args=(shell.stdout,), daemon=True).start()
        self("tasks = {}")

    def _listen(self, output: Iterator[str]) -> None:
        others = []
        for line in output:
            if line.startswith("answer: "):
                self._answers.put(json.loads(line.partition(" ")[2]))
            else:
                others.append(line)
        self._answers.put({"error": "the driver ended: " + "".join(others)})

    def __call__(self, source: str) -> Any:
        """Runs Python among the names of shell.py, and gives the value of an expression."""
        print(json.dumps(source), file=self._input, flush=True)
        answer = self._answers.get(timeout=DEADLINE)
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def hold(self, *pods: Object) -> None:
        """Gives each pod a task that runs until `finish`, and waits until GCS knows it."""
        for pod in pods:
            self(f"tasks[{name_of(pod)!r}] = on({ip_of(pod)!r}, work).remote()")
        for pod in pods:
            processes.pid_of(pod, "task")
            self.wait_until_busy(pod)

    def wait_until_busy(self, pod: Object) -> None:
        available = "ray.available_resources().get({!r}, 0) < 1".format(f"node:{ip_of(pod)}")
        until(f"{name_of(pod)} to be busy", lambda: self(available))

    def finish(self, pod: Object) -> float:
        """Lets the pod's task end, checks that it was not lost, and gives the time of its end."""
        Path(f"/proc/{processes.pid_of(pod, 'task')}/root/tmp/release").touch()
        ran_on, ended_at = self(f"ray.get(tasks.pop({name_of(pod)!r}))")
        assert ran_on == name_of(pod)
        return float(ended_at)


def ip_of(pod: Object) -> str:
    return str(pod["status"]["podIP"])


@contextmanager
def python_in(cluster: Cluster, pod: Object, script: str) -> Iterator[subprocess.Popen[str]]:
    """Runs a script in a pod's Ray container. Its stdin ends with the block."""
    argv: list[str | Path] = [*DIES_WITH_US, KUBECTL, "-n", cluster.namespace, "exec", "-i"]
    argv += ["-c", pod["spec"]["containers"][0]["name"], name_of(pod), "--", "python", "-c", script]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, env=cluster.bed.env, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def console_in(cluster: Cluster) -> Iterator[Console]:
    with python_in(cluster, cluster.head(), SHELL.read_text()) as shell:
        yield Console(shell)
