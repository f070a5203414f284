"""Runs the programs of ../programs as their users would: as Ray jobs, with shared storage."""

import base64
import contextlib
import json
import secrets
import shutil
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from e2e.harness import manifest, moves
from e2e.harness.cluster import Cluster
from e2e.harness.console import ip_of
from e2e.harness.wait import until
from testbed.bed import SHARED, Bed
from testbed.kube import Object, path

PROGRAMS = Path(__file__).parent.with_name("programs")
MODULES = "ReportHead,NodeHead,JobHead,StateHead"  # Train asks the State API
PATIENCE = 300  # for a program to get under way, or to end


def mount_shared(each: Object) -> None:
    volume = {"name": "shared", "hostPath": {"path": str(SHARED)}}
    manifest.pod_spec(each).setdefault("volumes", []).append(volume)
    mount = {"name": "shared", "mountPath": str(SHARED)}
    manifest.container(each).setdefault("volumeMounts", []).append(mount)


def example(workers: int, sidecar: bool = True) -> Object:
    """Every pod has Ray's libraries, the models and the shared storage."""
    spec = moves.example(workers, sidecar=sidecar)
    moves.add_libraries(spec)
    manifest.enable_token(spec)
    manifest.set_env(manifest.container(manifest.head(spec)), TESTBED_DASHBOARD_MODULES=MODULES)
    for each in (manifest.head(spec), manifest.group(spec)):
        each["rayStartParams"]["object-store-memory"] = "300000000"
        mount_shared(each)
    return spec


class Program:
    """One run, in a folder of its own. It does not end before `let_end`."""

    def __init__(self, bed: Bed, name: str, *arguments: object) -> None:
        self.name = f"{name}-{secrets.token_hex(3)}"
        self._folder = bed.shared / self.name
        shutil.copytree(PROGRAMS, self._folder)
        self._folder.chmod(0o777)
        (self._folder / "slow").touch()
        words = ["python", SHARED / self.name / f"{name}.py", SHARED / self.name, *arguments]
        self.entrypoint = " ".join(map(str, words))

    def is_under_way(self) -> bool:
        return (self._folder / "under-way").exists()

    @contextlib.contextmanager
    def stuck(self) -> Iterator[None]:
        (self._folder / "stuck").touch()
        yield
        (self._folder / "stuck").unlink()

    def let_end(self) -> None:
        (self._folder / "slow").unlink()


class Job(Program):
    def __init__(self, cluster: Cluster, name: str, *arguments: object) -> None:
        """Returns once it is under way."""
        super().__init__(cluster.bed, name, *arguments)
        self._url = f"http://{ip_of(cluster.head())}:8265/api/jobs/"
        secret = cluster.kube.get(path("secrets", cluster.namespace, cluster.name))
        token = base64.b64decode(secret["data"]["auth_token"]).decode()
        self._headers = {"Authorization": f"Bearer {token}"}
        self._ask("", {"submission_id": self.name, "entrypoint": self.entrypoint})
        self.wait_under_way()

    def wait_under_way(self) -> None:
        """Until it says so again."""
        assert self.goes_on(), self.log()

    def goes_on(self) -> bool:
        (self._folder / "under-way").unlink(missing_ok=True)
        until(self.name, lambda: self.is_under_way() or not self.is_running(), PATIENCE)
        return self.is_running()

    def _ask(self, route: str, body: Object | None = None) -> Object:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self._url + route, data, self._headers)
        with urllib.request.urlopen(request, timeout=60) as reply:
            return dict(json.load(reply))

    def log(self) -> str:
        return str(self._ask(f"{self.name}/logs")["logs"])[-6000:]

    def is_running(self) -> bool:
        return self._ask(self.name)["status"] in ("PENDING", "RUNNING")

    def outcome(self) -> str:
        """Its result, or nothing if it fails."""
        with contextlib.suppress(AssertionError):
            return self.finish() if self.goes_on() else ""
        return ""

    def finish(self) -> str:
        """Fails unless it ran until now, and its own checks pass. Gives its result."""
        assert self.is_running(), self.log()
        self.let_end()
        until(f"{self.name} to end", lambda: not self.is_running(), PATIENCE)
        assert self._ask(self.name)["status"] == "SUCCEEDED", self.log()
        return self.log().rpartition("result: ")[2].splitlines()[0]
