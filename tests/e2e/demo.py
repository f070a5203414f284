"""The show behind scripts/demo: a head fails and recovers, then busy workers are rolled, and then
a Serve application under traffic with no spare worker, and an eviction is refused and granted."""

import signal
import sys
import time
from collections import Counter
from collections.abc import Callable

from e2e.harness import manifest, moves, removal, report
from e2e.harness.cluster import Cluster, is_serving
from e2e.harness.console import console_in
from e2e.harness.group import Group
from e2e.harness.image import image_dir
from e2e.harness.processes import frozen
from e2e.harness.wait import until
from testbed.bed import running_bed
from testbed.kube import Object, condition, holds, name_of
from testbed.operators import REAL_OPERATOR, running_operator

WORKERS = 3
SLOTS = 2  # on each worker
CONDITIONS = ("HeadServicesReady", "WorkersUpToDate", "WorkersDraining")


def step(text: str) -> None:
    print(f"\n==> {text}")


class Narrator:
    """Prints raywarden's conditions whenever they change."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._said: dict[str, str] = {}

    def follow(self, what: str, done: Callable[[Object], bool]) -> None:
        started = time.monotonic()

        def look() -> bool:
            obj = self.cluster.get()
            pods = self.cluster.pods()
            lines = {"pods": f"{sum(map(is_serving, pods))} of {len(pods)} ready"}
            for kind in CONDITIONS:
                if found := condition(obj, kind):
                    lines[kind] = "{status} ({reason}) {message}".format_map(found)
            for subject, line in lines.items():
                if self._said.get(subject) != line:
                    print(f"{time.monotonic() - started:5.0f} s  {subject}: {line}")
            self._said = lines
            return done(obj)

        until(what, look, seconds=300)

    def follow_until_state(self, state: str) -> None:
        def reached(obj: Object) -> bool:
            agreed = holds(obj, "HeadServicesReady") == (state == "ready")
            return agreed and obj.get("status", {}).get("state") == state

        self.follow(f"the state {state}", reached)
        self.kubectl("get", "raycluster")

    def roll(self, version: str) -> None:
        step("Changing the worker template")
        self.cluster.change_template(version)
        self.follow("the rollout to begin", lambda obj: not holds(obj, "WorkersUpToDate"))
        self.follow("the rollout to end", lambda obj: holds(obj, "WorkersUpToDate"))

    def kubectl(self, *args: str) -> None:
        print(f"\n$ kubectl {' '.join(args)}\n{self.cluster.kubectl(*args)}", end="")


def show_health(narrator: Narrator) -> None:
    step("Freezing GCS with SIGSTOP. Its port still accepts connections.")
    with frozen(narrator.cluster.head(), "gcs"):
        narrator.follow_until_state("unhealthy")
        print(f"\n$ curl head:9265/readyz\n{narrator.cluster.sidecar('/readyz').body}", end="")
        step("Letting GCS run again")
    narrator.follow_until_state("ready")


def show_rollout(narrator: Narrator) -> bool:
    cluster = narrator.cluster
    cluster.wait_settled()
    old = set(map(name_of, cluster.workers()))
    step("Keeping every worker busy with Ray programs that check their results, and never retry")
    with console_in(cluster) as ray:
        ray.start_load(cluster.workers(), ray.workloads(), seconds=3, per_pod=SLOTS)
        narrator.kubectl("get", "pods")
        narrator.roll("2")
        outcome = ray.finish_load()
    narrator.kubectl("get", "pods")
    narrator.kubectl("get", "raycluster")
    finished, lost = (Counter(each.workload for each in runs) for runs in outcome)
    print(f"\n{'WORKLOAD':22}FINISHED   LOST")
    for workload in sorted(finished | lost):
        print(f"{workload:22}{finished[workload]:<11}{lost[workload]}")
    for each in outcome.lost:
        print(f"{each.workload} on {each.pod}: {each.error}")
    replaced = len(old.intersection(cluster.history.deleted()))
    step(
        f"{replaced} of {WORKERS} workers replaced; "
        f"{len(outcome.finished)} programs finished, {len(outcome.lost)} lost"
    )
    return replaced == WORKERS and not outcome.lost


def show_move(narrator: Narrator) -> bool:
    cluster = narrator.cluster
    cluster.wait_settled()
    old = set(map(name_of, cluster.workers()))
    cluster.edit(lambda obj: manifest.group(obj).update(maxReplicas=WORKERS))
    step(f"Deploying Serve with {WORKERS} replicas, which leave no room for another (about 15 s)")
    with console_in(cluster) as ray:
        work = moves.Work(ray)
        work.deploy(model={"num_replicas": WORKERS, "ray_actor_options": {"num_cpus": SLOTS}})
        step("Sending short, long and streamed requests, by HTTP and by handle, with no retries")
        traffic = work.traffic()
        narrator.roll("3")
        result = traffic.result()
    narrator.kubectl("get", "pods")
    for failure in result.failures:
        print(failure)
    replaced = len(old.intersection(cluster.history.deleted()))
    fewest = result.figures["fewest replicas"]["model"]
    step(
        f"{replaced} of {WORKERS} workers replaced with none to spare, and never fewer than "
        f"{fewest} replicas; {result.succeeded} requests answered, {len(result.failures)} failed"
    )
    return replaced == WORKERS and fewest >= WORKERS - 1 and not result.failures


def show_guard(narrator: Narrator) -> bool:
    cluster = narrator.cluster
    cluster.wait_settled()
    pod = cluster.workers()[0]
    with console_in(cluster) as ray:
        ray("from ray import serve; serve.shutdown()")
        step(f"Starting an actor on {name_of(pod)}. It keeps its state in memory.")
        actor = ray.start("actor", pod)
        until("the guard", lambda: removal.is_guarded(cluster, pod))
        narrator.kubectl("get", "pods,poddisruptionbudgets", "--label-columns=raywarden/guard")
        step("The eviction of that pod is refused. Letting the actor finish (about 30 s)")
        lost = actor.outcome()
        until("the guard to let go", lambda: not removal.is_guarded(cluster, pod))
    removal.evict(Group(cluster), pod)
    Group(cluster).wait_gone(pod)
    step(f"The eviction is granted; {lost or 'nothing was lost'}")
    return not lost


def main() -> int:
    image = image_dir()
    operator = "KubeRay's operator" if REAL_OPERATOR else "a stand-in for KubeRay's operator"
    step(f"Starting a one-node Kubernetes cluster, with {operator} (about 15 s)")
    with running_bed() as bed, running_operator(bed):
        bed.import_image(image / "raywarden.tar")
        step(f"Creating a RayCluster: a head with raywarden, and {WORKERS} workers (about 30 s)")
        spec = manifest.example(WORKERS)
        manifest.group(spec)["rayStartParams"]["num-cpus"] = str(SLOTS)
        moves.add_jobs_api(spec)
        narrator = Narrator(Cluster(bed, spec))
        try:
            narrator.follow_until_state("ready")
            show_health(narrator)
            return 0 if all(show(narrator) for show in (show_rollout, show_move, show_guard)) else 1
        except AssertionError as error:
            print(f"{report.describe(narrator.cluster)}\ndemo: {error}", file=sys.stderr)
            return 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        print("\nInterrupted. The test bed has been removed.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
