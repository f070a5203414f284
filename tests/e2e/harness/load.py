"""Work that cannot be retried, so that every interruption shows as a lost task."""

import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from e2e.harness import processes
from e2e.harness.cluster import Cluster
from e2e.harness.wait import DEADLINE
from testbed.bed import DIES_WITH_US, KUBECTL
from testbed.kube import Object, name_of

DRIVER = Path(__file__).with_name("driver.py")


class Outcome(NamedTuple):
    finished: list[str]  # for each finished task, the pod that ran it
    lost: list[str]  # for each lost task, Ray's error


class Load:
    def __init__(self, driver: subprocess.Popen[str]) -> None:
        self._driver = driver

    def finish(self) -> Outcome:
        """Submits no more tasks, and waits for the rest."""
        output, errors = self._driver.communicate(timeout=DEADLINE)
        assert self._driver.returncode == 0, f"the driver failed: {errors}"
        lines = [line.partition(" ") for line in output.splitlines()]
        return Outcome(
            finished=[detail for word, _, detail in lines if word == "finished"],
            lost=[detail for word, _, detail in lines if word == "lost"],
        )


@contextmanager
def busy_workers(cluster: Cluster, seconds: float = 4, repeat: bool = True) -> Iterator[Load]:
    """Enters once every worker runs a task. With `repeat`, a new one follows each that ends."""
    workers = cluster.workers()
    argv: list[str | Path] = [*DIES_WITH_US, KUBECTL, "-n", cluster.namespace, "exec", "-i"]
    argv += ["-c", "ray-head", name_of(cluster.head()), "--", "python", "-c", DRIVER.read_text()]
    argv += [str(len(workers)), str(seconds), str(repeat)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, env=cluster.bed.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
    ) as driver:
        try:
            for pod in workers:
                processes.pid_of(pod, "task")
            yield Load(driver)
        finally:
            driver.kill()


def held_workers(cluster: Cluster) -> AbstractContextManager[Load]:
    """Gives each worker one task, which runs until `release`."""
    return busy_workers(cluster, seconds=3600, repeat=False)


def release(pod: Object) -> None:
    """Lets the pod's task finish now, and any later one there at once."""
    Path(f"/proc/{processes.pid_of(pod, 'task')}/root/tmp/release").touch()
