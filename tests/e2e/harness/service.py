"""A RayService as its users run it, and clients that reach it through its Service's endpoints."""

import itertools
import json
import secrets
import shutil
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from e2e.harness import inject, manifest, moves, programs
from e2e.harness.cluster import Cluster
from e2e.harness.console import ip_of
from e2e.harness.group import names
from e2e.harness.wait import until
from testbed.bed import KUBECTL, SHARED, Bed
from testbed.kube import UNAVAILABLE, Object, holds, name_of, path

NAME = "example"
IN_PLACE = {"raywarden/upgrade": "in-place"}
PATIENCE = 300
SERVING = ("RUNNING", "PENDING_MIGRATION", "RECOVERING")


def example(bed: Bed, module: str, workers: int, **options: object) -> Object:
    """It has one replica for each worker, and room for no further worker. `module` is movable or
    llm_serving, and `options` are the deployment's."""
    folder = f"app-{secrets.token_hex(3)}"
    shutil.copytree(programs.PROGRAMS, bed.shared / folder)
    shutil.copy(moves.MOVABLE, bed.shared / folder)
    spec = inject.plain_example(workers)
    head, group = manifest.head(spec), manifest.group(spec)
    group.update(maxReplicas=workers, minReplicas=0)
    group["rayStartParams"]["num-cpus"] = "2"
    del manifest.container(group)["readinessProbe"]  # KubeRay's own asks Serve's proxy, every 5 s
    manifest.set_env(
        manifest.container(head), TESTBED_DASHBOARD_MODULES="ReportHead,NodeHead,JobHead,ServeHead"
    )
    for each in (head, group):
        programs.mount_shared(each)
        manifest.set_env(
            manifest.container(each),
            PYTHONPATH=f"{SHARED / folder}:/etc/python",
            RAY_SERVE_PROXY_MIN_DRAINING_PERIOD_S="10",
            RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S="60",
        )
    application = {"name": "app", "import_path": f"{module}:application"}
    config = {"applications": [application | {"args": {"num_replicas": workers, **options}}]}
    return inject.wrap(
        "RayService", spec, serveConfigV2=json.dumps(config), upgradeStrategy={"type": "None"}
    )


def is_staying(pod: Object) -> bool:
    return "deletionTimestamp" not in pod["metadata"]


class Service(Cluster):
    """It is also its first cluster."""

    def __init__(self, bed: Bed, binary: Path | None, spec: Object) -> None:
        """With `binary`, every manifest goes through its `inject`."""
        self.binary, self.spec = binary, spec
        self.make_namespace(bed)
        self.service_url = path("rayservices", self.namespace, NAME)
        self.apply()
        self.follow_generated()
        until("the head", lambda: holds(self.head(), "Ready"))

    def delete(self) -> None:
        self.kube.delete(self.service_url)
        super().delete()

    def apply(self) -> None:
        objects = inject.inject(self.binary, [self.spec]) if self.binary else [self.spec]
        self.kubectl("apply", "-f", "-", stdin=inject.dump(objects))

    @property
    def settings(self) -> dict[str, str]:
        found: dict[str, str] = self.spec["metadata"].setdefault("annotations", {})
        return found

    @property
    def group(self) -> Object:
        return manifest.group(inject.unwrap(self.spec))

    def apply_version(self, version: str) -> list[Object]:
        """Gives the workers that there were."""
        old = self.workers()
        manifest.set_env(manifest.container(self.group), VERSION=version)
        self.apply()
        return old

    def raywarden(self, *words: str, code: int = 0) -> str:
        argv = [str(self.binary), *words, f"rayservice/{NAME}", "-n", self.namespace]
        env = self.bed.env | {"PATH": str(KUBECTL.parent)}
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def endpoints(self) -> list[Object]:
        selector = f"kubernetes.io/service-name={NAME}-serve-svc"
        slices = self.kube.items("endpointslices", self.namespace, selector)
        found = (each for one in slices for each in one.get("endpoints") or [])
        return [each for each in found if each["conditions"].get("ready")]

    def replica_states(self) -> list[str]:
        """In the cluster that gets the requests."""
        active = self.kube.get(self.service_url)["status"]["activeServiceStatus"]["rayClusterName"]
        (head,) = self.pods(f"ray.io/node-type=head,ray.io/cluster={active}")
        url = f"http://{ip_of(head)}:8265/api/serve/applications/"
        with urllib.request.urlopen(url, timeout=30) as reply:
            deployments = json.load(reply)["applications"]["app"]["deployments"].values()
        return [replica["state"] for each in deployments for replica in each["replicas"]]

    def wait_replica(self, state: str) -> None:
        def has_one() -> bool:
            with suppress(OSError, KeyError):
                return state in self.replica_states()
            return False

        until(f"a replica that is {state}", has_one, PATIENCE)

    def wait_serving(self, instead_of: list[Object] | None = None) -> None:
        """Until every worker has its running replica, and those pods are at least Terminating."""

        def serving() -> bool:
            staying = list(filter(is_staying, self.workers()))
            return (
                len(staying) == self.group["replicas"]
                and not set(names(staying)) & set(names(instead_of or []))
                and all(holds(pod, "Ready") for pod in staying)
                and holds(self.kube.get(self.service_url), "Ready")
                and self.replica_states() == ["RUNNING"] * len(staying)
            )

        until("every replica to serve", serving, PATIENCE)

    def peak_workers(self, since: int) -> int:
        """The operator makes a pod as the last one begins to terminate, so those do not count."""
        return max(
            sum("-worker-" in name_of(pod) and is_staying(pod) for pod in pods)
            for pods in self.history.moments()[since:]
        )


class Outcome(NamedTuple):
    answered: int
    failures: list[str]
    fewest_replicas: int
    peak_workers: int


class Clients:
    """Each request is a function of an address, and is made over and over with no retry. The test
    bed has no kube-proxy, so they take turns among the ready endpoints themselves."""

    def __init__(self, service: Service, *requests: Callable[[str], object]) -> None:
        self._service, self._since = service, len(service.history.events)
        self._errors: list[str] = []
        self._serving: list[int] = []
        self._turns, self._ending = itertools.count(), threading.Event()
        self._watch_endpoints()
        asking = [(0.2, partial(self._ask, each)) for each in requests]
        loops = [(0.2, self._watch_endpoints), (1, self._count_replicas), *asking]
        self._threads = [
            threading.Thread(target=self._repeat, args=each, daemon=True) for each in loops
        ]
        for each in self._threads:
            each.start()

    def _repeat(self, pause: float, action: Callable[[], None]) -> None:
        while not self._ending.wait(pause):
            action()

    def _watch_endpoints(self) -> None:
        self._addresses = [each["addresses"][0] for each in self._service.endpoints()]

    def _count_replicas(self) -> None:
        with suppress(*UNAVAILABLE, KeyError, ValueError):  # while a controller or a head is new
            self._serving.append(sum(each in SERVING for each in self._service.replica_states()))

    def _ask(self, request: Callable[[str], object]) -> None:
        try:
            addresses = self._addresses
            request(addresses[next(self._turns) % len(addresses)])
            self._errors.append("")
        except Exception as error:
            self._errors.append(f"{time.strftime('%X')} {error!r}")

    def stop(self) -> None:
        self._ending.set()

    def finish(self) -> Outcome:
        assert all(each.is_alive() for each in self._threads), "a thread of the clients failed"
        self.stop()
        for each in self._threads:
            each.join()
        failures = list(filter(None, self._errors))
        peak = self._service.peak_workers(self._since - 1)
        return Outcome(self._errors.count(""), failures, min(self._serving), peak)
