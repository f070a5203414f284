"""What the replacement of its workers costs a training run and a sweep.
Run as `scripts/bench training`."""

import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench.drains import print_table
from e2e.harness import manifest, nodes, removal, runs
from e2e.harness.cluster import Cluster
from e2e.harness.group import Group
from e2e.harness.image import image_dir
from e2e.harness.programs import Job
from e2e.harness.wait import until
from testbed.bed import Bed, running_bed
from testbed.kube import Object
from testbed.operators import REAL_OPERATOR, running_operator

NOTICE = 120
GRACE = 30
LANES = 3  # cases that run side by side, since each is mostly a wait
EVERY = 5  # steps between two checkpoints, of a second each
WITH = "With raywarden"
WITHOUT = {"KubeRay alone": 0, "and `max_failures=3`": 3}
TRAINING = ("training", f"--every={EVERY}")
SWEEP = ("long_trials", "function")

Results = dict[str, dict[str, list[str]]]  # by case and column; empty for a run that failed
Trial = dict[str, Job]  # by column


def evict_one(group: Group, *pods: Object) -> list[Object]:
    removal.evict(group, pods[0])
    return [pods[0]]


def roll(group: Group, *pods: Object) -> list[Object]:
    group.change_template(str(time.time()))
    if not manifest.has_sidecar(group.cluster.get()):
        removal.delete(group, *pods)
    return list(pods)


# The settings, the program, and how workers go. KubeRay alone makes no use of room.
CASES: dict[str, tuple[dict[str, str], tuple[str, ...], Callable[..., list[Object]]]] = {
    "room": ({"move": "training", "max_surge": "2"}, TRAINING, roll),
    "no-room": ({"move": "training", "max_unavailable": "2"}, TRAINING, roll),
    "eviction": ({"guard": "off"}, TRAINING, evict_one),
    "sweep": ({"move": "training"}, SWEEP, roll),
}


@contextmanager
def running(bed: Bed, spec: Object) -> Iterator[Cluster]:
    cluster = Cluster(bed, spec)
    nodes.let_read_nodes(cluster)
    (cluster.wait_settled if manifest.has_sidecar(spec) else cluster.wait_pods_ready)()
    yield cluster
    cluster.delete()


def begin(cluster: Cluster, program: tuple[str, ...]) -> Trial:
    """KubeRay alone has a run for each number of failures, on the same workers."""
    cluster.wait_pods_ready()
    if manifest.has_sidecar(cluster.get()):
        return {WITH: Job(cluster, *program)}
    with ThreadPoolExecutor() as pool:
        jobs = pool.map(lambda n: Job(cluster, *program, f"--failures={n}"), WITHOUT.values())
        return dict(zip(WITHOUT, jobs, strict=True))


def end(results: Results, case: str, trial: Trial) -> None:
    for column, job in trial.items():
        results[case][column].append(job.outcome())
        print(f"{case}, {column}: {results[case][column][-1] or 'failed'}")


def measure(bed: Bed, results: Results, case: str, count: int, sidecar: bool) -> None:
    settings, program, remove = CASES[case]
    spec = runs.example(manifest.RAY_VERSIONS[0], sidecar, **settings)
    if program == SWEEP and not sidecar:
        manifest.group(spec)["rayStartParams"]["num-cpus"] = "4"
    if case == "eviction" and sidecar:
        runs.set_grace(spec, GRACE)
    with running(bed, spec) as cluster:
        group = Group(cluster)
        for _ in range(count):
            trial = begin(cluster, program)
            time.sleep(random.uniform(0, EVERY) + 2)
            group.wait_gone(*remove(group, *group.pods()))
            end(results, case, trial)


def with_spot_worker(spec: Object) -> Object:
    manifest.group(spec)["replicas"] = 1
    nodes.prefer_second(manifest.add_group(spec, "spot", 1))
    if manifest.has_sidecar(spec):
        manifest.sidecar(spec)["args"].append("--node-notices")
    return spec


def move_to_second_node(group: Group) -> None:
    removal.delete(group, *(old := group.pods()))
    group.wait_gone(*old)
    until(
        "a spot worker", lambda: nodes.SECOND in (p["spec"].get("nodeName") for p in group.pods())
    )


def measure_notices(bed: Bed, results: Results, count: int) -> None:
    specs = [with_spot_worker(each) for each in (runs.example(), runs.plain())]
    with running(bed, specs[0]) as ours, running(bed, specs[1]) as plain:
        for _ in range(count):
            with nodes.second_node(bed) as node:
                for cluster in (ours, plain):
                    move_to_second_node(Group(cluster, "spot"))
                trial = begin(ours, TRAINING) | begin(plain, TRAINING)
                node.taint(nodes.SPOT)
                time.sleep(NOTICE)
            end(results, "notice", trial)


def summary(results: list[str]) -> str:
    figures = [runs.figures(each) for each in results if each]
    words = f"{len(figures)} of {len(results)} finished"
    if not figures:
        return words if results else "as without room"
    first, repeated = map(max, zip(*figures, strict=True))
    return f"{words}; at most {first} {max(results).split(',')[0][2:]}, {repeated} repeated"


def main(words: list[str]) -> None:
    count = int(words.pop(0)) if words and words[0].isdecimal() else 5
    known = [*CASES, "notice"]
    if not count or not set(words) <= set(known):
        sys.exit(f"bench training: give a number above 0, then any of {', '.join(known)}")
    cases = words or known
    results: Results = defaultdict(lambda: defaultdict(list))
    image = image_dir()
    with running_bed() as bed, running_operator(bed), ThreadPoolExecutor(LANES) as pool:
        bed.import_image(image / "raywarden.tar")
        print("Operator:", "KubeRay's" if REAL_OPERATOR else "the stand-in")
        lanes = [pool.submit(measure_notices, bed, results, count) for c in cases if c == "notice"]
        lanes += [
            pool.submit(measure, bed, results, case, count, sidecar)
            for case in filter(CASES.get, cases)
            for sidecar in ((True,) if case == "room" else (True, False))
        ]
        for each in lanes:
            each.result()
    columns = [WITH, *WITHOUT]
    print_table(
        ["Case", *columns], [[c, *(summary(results[c][k]) for k in columns)] for c in cases]
    )


if __name__ == "__main__":
    main(sys.argv[1:])
