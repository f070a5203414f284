"""Jobs that show whether they ran to their end, and a head's replacement."""

import json
import secrets
import urllib.request

from e2e.harness import manifest, moves, programs
from e2e.harness.cluster import Cluster, is_serving
from e2e.harness.console import ip_of
from e2e.harness.wait import until
from testbed.bed import SHARED
from testbed.kube import Object, name_of

WHEN_IDLE: dict[str, str | None] = {"raywarden/head": "when-idle"}

# It waits for its cue in a task that may not be retried.
ON_A_WORKER = (
    "python -c 'import os, ray; "
    'wait = lambda: os.system("until [ -e {0}.go ]; do sleep 0.2; done"); '
    "ray.get(ray.remote(max_retries=0)(wait).remote())'"
)


def example(workers: int, ray: str = manifest.RAY_VERSIONS[0]) -> Object:
    """The head has the Jobs API, and Kubernetes' own grace period."""
    spec = moves.example(workers, ray)
    manifest.pod_spec(manifest.head(spec))["terminationGracePeriodSeconds"] = 30
    for each in (manifest.head(spec), manifest.group(spec)):
        programs.mount_shared(each)
    return spec


class Job:
    def __init__(self, cluster: Cluster, command: str = ON_A_WORKER) -> None:
        self.name = f"job-{secrets.token_hex(3)}"
        self._folder = cluster.bed.shared / self.name
        self._folder.mkdir()
        self._folder.chmod(0o777)
        place = SHARED / self.name / "it"
        self._entrypoint = f"{command.format(place)} && echo > {place}.done"

    def submit(self, head: Object) -> bool:
        """Whether it was accepted."""
        body = json.dumps({"submission_id": self.name, "entrypoint": self._entrypoint}).encode()
        try:
            with urllib.request.urlopen(f"http://{ip_of(head)}:8265/api/jobs/", body, timeout=60):
                return True
        except OSError:
            return False

    def is_done(self) -> bool:
        return (self._folder / "it.done").exists()

    def finish(self) -> None:
        (self._folder / "it.go").touch()
        until(f"{self.name} to finish", self.is_done)


def start_job(cluster: Cluster) -> Job:
    job = Job(cluster)
    until("a job to be accepted", lambda: job.submit(cluster.head()))
    return job


def wait_replaced(cluster: Cluster, old: Object) -> None:
    def is_new() -> bool:
        head = cluster.head()
        return name_of(head) != name_of(old) and is_serving(head)

    until("a new head", is_new, 150)
