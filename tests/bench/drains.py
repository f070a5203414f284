"""Which workloads each way of removing a worker loses, with and without raywarden, and what the
protection costs in time. Run as `scripts/bench drains`."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from e2e.harness import manifest, removal, trial
from e2e.harness.cluster import Cluster
from e2e.harness.console import Console, console_in
from e2e.harness.group import Group
from e2e.harness.image import image_dir
from e2e.harness.wait import until
from testbed.bed import Bed, running_bed
from testbed.kube import Object, name_of
from testbed.operators import REAL_OPERATOR, running_operator

GRACE = 120
LISTINGS = 5

Errors = dict[str, dict[str, str]]  # by way of removal, then by workload


def shape(hook: bool) -> Callable[[Object], None]:
    def apply(spec: Object) -> None:
        trial.make_room(spec)
        manifest.pod_spec(spec)["terminationGracePeriodSeconds"] = GRACE
        if hook:
            manifest.add_hook(spec, GRACE)

    return apply


@contextmanager
def workers(cluster: Cluster, count: int, hook: bool) -> Iterator[tuple[Group, list[Object]]]:
    group = Group.add(cluster, count, shape(hook))
    until("the group's pods", group.pods)
    cluster.wait_pods_ready()
    if manifest.has_sidecar(cluster.get()):
        group.wait_up()
    yield group, group.pods()
    group.remove()


def seconds_until(action: Callable[[], object], gone: Callable[[], bool]) -> float:
    began = time.monotonic()
    action()
    until("the pods to go", gone, seconds=2 * GRACE)
    return time.monotonic() - began


def seconds_to_delete_idle_worker(cluster: Cluster, hook: bool) -> float:
    with workers(cluster, 1, hook) as (group, (pod,)):
        return seconds_until(
            lambda: removal.delete(group, pod), lambda: name_of(pod) not in group.names()
        )


def seconds_from_task_to_listing(cluster: Cluster, ray: Console) -> float:
    listed_at: list[float] = []
    with workers(cluster, 2, hook=False) as (group, (pod, _)):  # one alone would be a last source

        def notice(_: str, obj: Object) -> None:
            if name_of(pod) in str(obj["spec"]):
                listed_at.append(time.time())

        stop = cluster.kube.watch("rayclusters", cluster.namespace, notice)
        ray.hold(pod, workload="large_result")
        cluster.kubectl("annotate", "pod", name_of(pod), "raywarden/replace=true")
        group.wait_drained(1)
        ended_at = time.time()
        ray.finish(pod)
        until("the listing", lambda: listed_at)
        stop.set()
    return listed_at[0] - ended_at


def seconds_to_delete_cluster(cluster: Cluster, ray: Console, hook: bool) -> float:
    group = Group.add(cluster, 2, shape(hook))
    until("the group's pods", group.pods)
    cluster.wait_pods_ready()
    ray.hold(group.pods()[0])
    return seconds_until(lambda: cluster.kube.delete(cluster.url), lambda: not cluster.pods())


def measure(bed: Bed, protected: bool) -> tuple[Errors, dict[str, float]]:
    spec = manifest.example(workers=1, sidecar=protected)
    for each in (manifest.head(spec), manifest.group(spec)):
        manifest.pod_spec(each)["terminationGracePeriodSeconds"] = 30
    cluster = Cluster(bed, spec)
    cluster.wait_pods_ready()
    errors, seconds = {}, {}
    with console_in(cluster) as ray:
        for name, way in removal.WAYS.items():
            with workers(cluster, trial.WORKERS, protected) as (group, pods):
                trial.leave_it_to_the_hold(group)
                errors[name] = trial.run(ray, group, pods, way)
        seconds["an idle worker"] = seconds_to_delete_idle_worker(cluster, protected)
        if protected:
            delays = [seconds_from_task_to_listing(cluster, ray) for _ in range(LISTINGS)]
            print(
                f"From a draining worker's last task ending to its pod being listed, {LISTINGS} "
                f"times: median {statistics.median(delays):.2f} s, most {max(delays):.2f} s"
            )
        seconds["the whole cluster"] = seconds_to_delete_cluster(cluster, ray, protected)
    return errors, seconds


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def print_losses(without: Errors, protected: Errors) -> None:
    def count(errors: dict[str, str]) -> str:
        return f"{sum(map(bool, errors.values()))} of {len(errors)}"

    def cell(way: str, workload: str) -> str:
        return " / ".join("lost" if run[way][workload] else "kept" for run in (without, protected))

    ways, workloads = list(without), list(next(iter(without.values())))
    print_table(
        ["Removal", "Workloads that lost work without raywarden", "With it"],
        [[way, count(without[way]), count(protected[way])] for way in ways],
    )
    print_table(
        ["Without / with raywarden", *ways],
        [[each.replace("_", " "), *(cell(way, each) for way in ways)] for each in workloads],
    )


def main() -> None:
    image = image_dir()
    with running_bed() as bed, running_operator(bed):
        bed.import_image(image / "raywarden.tar")
        print("Operator:", "KubeRay's" if REAL_OPERATOR else "the stand-in", "(about 8 minutes)\n")
        (without, bare_times), (protected, times) = measure(bed, False), measure(bed, True)
    print_losses(without, protected)
    print_table(
        ["Deleted", "Gone after, without raywarden", "With it"],
        [[what, f"{bare_times[what]:.1f} s", f"{times[what]:.1f} s"] for what in times],
    )


if __name__ == "__main__":
    main()
