"""Clusters for training runs, and what a run has been through."""

import re

from e2e.harness import manifest, moves, programs
from e2e.harness.cluster import Cluster
from e2e.harness.wait import until
from testbed.kube import Object

TRAINS = "2.54.0"  # besides the current Ray

# The instance attributes that shadow a method, in each controller.
PATCHES = """
import ray, sys
sys.path.insert(0, {mover!r})
from mover import cluster, handles
ray.init(logging_level="error")

def patches(controller):
    parts = (controller, controller._failure_policy, controller._scaling_policy)
    return [name for each in parts for name in vars(each) if hasattr(type(each), name)]

for actor in cluster.read_actors():
    if actor.row.class_name == "TrainController":
        print(ray.get(handles.handle_of(actor).__ray_call__.remote(patches)))
"""


def example(
    ray: str = manifest.RAY_VERSIONS[0], sidecar: bool = True, **settings: str | None
) -> Object:
    """Two workers. `max_surge="2"` sets raywarden/max-surge."""
    spec = moves.without_last_wait(programs.example(2, sidecar)) if sidecar else plain()
    annotations = {f"raywarden/{k.replace('_', '-')}": v for k, v in settings.items()}
    spec["metadata"]["annotations"] = annotations
    manifest.group(spec)["maxReplicas"] = 4
    if ray == TRAINS:
        spec["spec"]["rayVersion"] = ray
        for each in (manifest.head(spec), manifest.group(spec)):
            manifest.container(each)["image"] = f"ray:{ray}-ml"
    return spec


def plain() -> Object:
    """As KubeRay has it, with Kubernetes' own grace period."""
    spec = programs.example(2, sidecar=False)
    manifest.pod_spec(manifest.group(spec))["terminationGracePeriodSeconds"] = 30
    return spec


def set_grace(spec: Object, seconds: int) -> None:
    worker = manifest.group(spec)
    manifest.pod_spec(worker)["terminationGracePeriodSeconds"] = seconds
    manifest.container(worker)["lifecycle"]["preStop"]["exec"]["command"][-1] = (
        f"--grace={seconds}s"
    )


def wait_resumed(cluster: Cluster, job: programs.Job, count: int = 1) -> None:
    """Until raywarden has told of that many moves, and the run has made further steps."""

    def told() -> bool:
        assert job.is_running(), job.log()
        return sum("the move cost" in each for each in cluster.events("WorkMoved")) >= count

    until("the run to resume", told, programs.PATIENCE)
    job.wait_under_way()


def figures(result: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", result)]
