"""Clusters whose work can be moved, the programs of movable.py on them, and the mover's job."""

import os
import signal
from pathlib import Path
from typing import Any, NamedTuple

from e2e.harness import manifest, observe, processes
from e2e.harness.cluster import Cluster
from e2e.harness.console import Console, ip_of
from e2e.harness.wait import until
from testbed.kube import Object

MOVABLE = Path(__file__).with_name("movable.py")
KINDS = ("serve", "actors", "objects")
JOB = "raywarden-mover"


def recipe(*kinds: str) -> dict[str, str | None]:
    """Room for these kinds of work. Only actors must be asked for."""
    return {"raywarden/move": "actors" if "actors" in kinds else None, "raywarden/max-surge": "1"}


def example(workers: int, ray: str = manifest.RAY_VERSIONS[0], sidecar: bool = True) -> Object:
    """The head has the Jobs API. Each worker has two CPUs, and with the sidecar its hook."""
    spec = manifest.example(workers, ray, sidecar)
    add_jobs_api(spec)
    manifest.group(spec)["rayStartParams"]["num-cpus"] = "2"
    if sidecar:
        manifest.add_hook(manifest.group(spec))
    for each in (manifest.head(spec), manifest.group(spec)):
        manifest.set_env(
            manifest.container(each),
            RAY_SERVE_PROXY_MIN_DRAINING_PERIOD_S="5",
            RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S="60",  # 5 s is short for a busy machine
        )
    return spec


def without_last_wait(spec: Object) -> Object:
    """From Ray 2.57, a raylet that still has objects outlasts its SIGTERM by 30 s."""
    worker = manifest.container(manifest.group(spec))
    manifest.set_env(worker, RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S="0")
    return spec


def add_jobs_api(spec: Object) -> None:
    """JobHead finds the head node through what NodeHead stores."""
    if spec["spec"]["rayVersion"] != "2.39.0":  # which always has it
        head = manifest.container(manifest.head(spec))
        manifest.set_env(head, TESTBED_DASHBOARD_MODULES="ReportHead,NodeHead,JobHead")


def add_libraries(spec: Object) -> None:
    """Ray Data, Train and Tune, PyTorch and the models."""
    for each in (manifest.head(spec), manifest.group(spec)):
        manifest.container(each)["image"] = "ray:ml"


def moved(cluster: Cluster) -> dict[str, float]:
    """raywarden's count for each kind."""
    samples = observe.samples(cluster.sidecar("/metrics").body)
    return {kind: samples[f'raywarden_moved_total{{kind="{kind}"}}'] for kind in KINDS}


def kill_raywarden(cluster: Cluster) -> None:
    restarts = cluster.sidecar_restarts()
    processes.kill(cluster.head(), "raywarden")
    until("raywarden to restart", lambda: cluster.sidecar_restarts() > restarts)


def kill_the_mover(cluster: Cluster) -> None:
    processes.kill(cluster.head(), "mover")


def kill_the_controller(cluster: Cluster) -> None:
    head = cluster.head()
    before = processes.pid_of(head, "controller")
    os.kill(before, signal.SIGKILL)
    until("the controller to restart", lambda: set(processes.find(head, "controller")) - {before})


class Result(NamedTuple):
    succeeded: int
    failures: list[str]
    figures: dict[str, Any]


class Running(NamedTuple):
    ray: Console
    variable: str

    def wait_progress(self) -> None:
        before = self.ray(f"{self.variable}.attempts()")
        until(self.variable, lambda: self.ray(f"{self.variable}.attempts()") > before)

    def result(self) -> Result:
        return Result(**self.ray(f"{self.variable}.finish()"))

    def finish(self) -> dict[str, Any]:
        """Fails if anything was lost. Gives the program's figures."""
        result = self.result()
        assert not result.failures, f"{len(result.failures)} failed: {result.failures[:10]}"
        assert result.succeeded
        return result.figures


class Work:
    """Starts the programs in a driver."""

    def __init__(self, ray: Console) -> None:
        self.ray = ray
        ray(MOVABLE.read_text())
        ray("from ray.job_submission import JobSubmissionClient")

    def _start(self, variable: str, program: str) -> Running:
        self.ray(f"{variable} = {program}")
        return Running(self.ray, variable)

    def deploy(self, proxies: str = "HeadOnly", **applications: Object) -> None:
        """Each application is one deployment with these options. A replica takes one CPU."""
        self.ray(f"deploy({applications!r}, {proxies!r})")

    def traffic(self, clients: int = 1) -> Running:
        """`clients` for each application, kind of request and way of sending it."""
        return self._start("traffic", f"Traffic({clients})")

    def pool(self, size: int, named: bool = True) -> Running:
        return self._start("pool", f"Pool({size}, {named})")

    def tasks(self, slots: int, seconds: float) -> Running:
        return self._start("tasks", f"Tasks({slots}, {seconds})")

    def pipeline(self, size: int) -> Running:
        """Needs `add_libraries`."""
        return self._start("pipeline", f"Pipeline({size})")

    def references(self, pods: list[Object], megabytes: int) -> Running:
        return self._start("references", f"References({list(map(ip_of, pods))}, {megabytes})")

    def replica_states(self) -> dict[str, dict[str, int]]:
        return dict(self.ray("replica_states()"))

    def replica_addresses(self) -> list[str]:
        actors = self.ray("list(ray._private.state.actors().values())")
        living = (each for each in actors if each["State"] == "ALIVE")
        return [each["Address"]["IPAddress"] for each in living if "REPLICA" in each["Name"]]

    def living_workers(self) -> int:
        return int(self.ray("sum(node['Alive'] for node in ray.nodes()) - 1"))

    def mover(self) -> Object | None:
        """What the Jobs API says of raywarden's job."""
        jobs = self.ray(
            "[job.dict() for job in JobSubmissionClient('http://127.0.0.1:8265').list_jobs()]"
        )
        return next((job for job in jobs if job["submission_id"] == JOB), None)

    def wait_mover_gone(self) -> None:
        until("the mover's job to go", lambda: not self.mover())
