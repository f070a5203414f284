"""How many tasks each way of removing a worker loses, with and without raywarden, and what the
protection costs in time. Run as `scripts/bench drains`."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from e2e.harness import manifest, removal
from e2e.harness.cluster import Cluster
from e2e.harness.console import Console, console_in, ip_of
from e2e.harness.group import Group
from e2e.harness.image import image_dir
from e2e.harness.wait import until
from testbed.bed import Bed, running_bed
from testbed.kube import Object, name_of
from testbed.operators import REAL_OPERATOR, running_operator

TASKS = 4  # on the worker that is removed
TASK_SECONDS = 8  # that they have left to run at that moment
GRACE = 120
LISTINGS = 5

SLEEPER = """
def sleeper():
    work()
    time.sleep({seconds})
running = [on({ip!r}, sleeper).options(num_cpus=0).remote() for _ in range({count})]
def is_lost(task):
    try:
        return ray.get(task)
    except ray.exceptions.RayError:
        return True
"""


def roll(group: Group, pod: Object) -> None:
    group.change_template()
    if not has_raywarden(group.cluster):  # KubeRay itself would leave the pod as it is
        removal.list_by_hand(group, pod)


def drain_node(group: Group, pod: Object) -> None:
    """The bed has one node, so the drain is confined to this pod."""
    node, selector = pod["spec"]["nodeName"], f"--pod-selector=ray.io/group={group.name}"
    group.cluster.kubectl("drain", node, selector, "--force", "--delete-emptydir-data")
    group.cluster.kubectl("uncordon", node)


WAYS = {"template rollout": roll, **removal.WAYS, "node cordoned and drained": drain_node}


def has_raywarden(cluster: Cluster) -> bool:
    return "initContainers" in manifest.pod_spec(manifest.head(cluster.get()))


def shape(protected: bool) -> Callable[[Object], None]:
    def apply(spec: Object) -> None:
        manifest.pod_spec(spec)["terminationGracePeriodSeconds"] = GRACE
        if protected:
            manifest.add_hook(spec, GRACE)

    return apply


@contextmanager
def one_worker(cluster: Cluster, hook: bool) -> Iterator[tuple[Group, Object]]:
    group = Group.add(cluster, 1, shape(hook))
    until("the group's pod", group.pods)
    cluster.wait_pods_ready()
    if has_raywarden(cluster):
        group.wait_up()
    yield group, group.pods()[0]
    group.remove()


def seconds_until(action: Callable[[], object], gone: Callable[[], bool]) -> float:
    began = time.monotonic()
    action()
    until("the pods to go", gone, seconds=2 * GRACE)
    return time.monotonic() - began


def remove(cluster: Cluster, ray: Console, way: str, tasks: int) -> tuple[int, float]:
    """The tasks lost, and the seconds until the pod was gone."""
    with one_worker(cluster, has_raywarden(cluster)) as (group, pod):
        ray(SLEEPER.format(seconds=TASK_SECONDS, ip=ip_of(pod), count=tasks))
        if tasks:
            running = ("exec", name_of(pod), "-c", "ray-worker", "--", "ps", "-eo", "args")
            until("the tasks", lambda: cluster.kubectl(*running).count("ray::sleeper") == tasks)
            cluster.kubectl(*running[:5], "touch", "/tmp/release")
        seconds = seconds_until(
            lambda: WAYS[way](group, pod), lambda: name_of(pod) not in group.names()
        )
        return ray("sum(bool(is_lost(task)) for task in running)"), seconds


def seconds_from_task_to_listing(cluster: Cluster, ray: Console) -> float:
    listed_at: list[float] = []
    with one_worker(cluster, hook=False) as (group, pod):

        def notice(_: str, obj: Object) -> None:
            if name_of(pod) in str(obj["spec"]):
                listed_at.append(time.time())

        stop = cluster.kube.watch("rayclusters", cluster.namespace, notice)
        ray.hold(pod)
        group.change_template()
        group.wait_drained(1)
        ended_at = ray.finish(pod)
        until("the listing", lambda: listed_at)
        stop.set()
    return listed_at[0] - ended_at


def seconds_to_delete_cluster(cluster: Cluster, ray: Console) -> float:
    group = Group.add(cluster, 2, shape(has_raywarden(cluster)))
    until("the group's pods", group.pods)
    cluster.wait_pods_ready()
    ray.hold(group.pods()[0])
    return seconds_until(lambda: cluster.kube.delete(cluster.url), lambda: not cluster.pods())


def measure(bed: Bed, protected: bool) -> dict[str, str]:
    spec = manifest.example(workers=1, sidecar=protected)
    for each in (manifest.head(spec), manifest.group(spec)):
        manifest.pod_spec(each)["terminationGracePeriodSeconds"] = 30
    cluster = Cluster(bed, spec)
    cluster.wait_pods_ready()
    cells = {}
    with console_in(cluster) as ray:
        for way in WAYS:
            lost, seconds = remove(cluster, ray, way, TASKS)
            cells[way] = f"{lost} of {TASKS} | {seconds:.1f} s"
        _, seconds = remove(cluster, ray, "kubectl delete pod", tasks=0)
        cells["an idle worker, deleted"] = f"| {seconds:.1f} s"
        if protected:
            delays = [seconds_from_task_to_listing(cluster, ray) for _ in range(LISTINGS)]
            print(
                f"From a draining worker's last task ending to its pod being listed, {LISTINGS} "
                f"times: median {statistics.median(delays):.2f} s, most {max(delays):.2f} s\n"
            )
        cells["the whole cluster, deleted"] = f"| {seconds_to_delete_cluster(cluster, ray):.1f} s"
    return cells


def main() -> None:
    image = image_dir()
    with running_bed() as bed, running_operator(bed):
        bed.import_image(image / "raywarden.tar")
        print("Operator:", "KubeRay's" if REAL_OPERATOR else "the stand-in", "(about 6 minutes)\n")
        without, protected = measure(bed, False), measure(bed, True)
    print("| Removal | Lost without raywarden | Gone after | Lost with raywarden | Gone after |")
    print("|---|---|---|---|---|")
    for row, cell in without.items():
        print(f"| {row} | {cell} | {protected[row]} |")


if __name__ == "__main__":
    main()
