"""One rollout after another, with faults in their midst and between them.

raywarden is killed only in the first sixth of the time. The process that lives through the rest is
the one whose memory and descriptors are judged.
"""

import secrets
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from random import Random

from e2e.harness import manifest, processes, report
from e2e.harness.cluster import is_serving
from e2e.harness.console import Console, Ended, console_in
from e2e.harness.group import is_marked
from e2e.harness.image import image_dir
from e2e.soak.changes import CHANGES
from e2e.soak.faults import FAULTS, KILLS
from e2e.soak.subject import PATIENCE, WORKERS, Subject, patiently
from e2e.soak.usage import Usage
from testbed.bed import running_bed
from testbed.kube import condition, holds, name_of
from testbed.operators import REAL_OPERATOR, running_operator

CUE_SECONDS = 6


def shuffled_rounds(kinds: Iterable[str], random: Random) -> Iterator[str]:
    """Every kind once, in a new order each time, for ever."""
    deck = list(kinds)
    while True:
        random.shuffle(deck)
        yield from deck


class Soak:
    def __init__(self, subject: Subject, ray: Console, seed: int) -> None:
        self.subject, self.ray, self.group = subject, ray, subject.rolled
        self.random = Random(seed)
        self.changes = shuffled_rounds(CHANGES, Random(seed + 1))
        self.kinds = shuffled_rounds([*FAULTS, *KILLS, *KILLS, *KILLS], Random(seed + 2))
        self.steady_kinds = shuffled_rounds(FAULTS, Random(seed + 3))
        self.began = time.monotonic()
        self.rollouts: Counter[str] = Counter()
        self.faults: Counter[tuple[str, str]] = Counter()
        self.replaced = self.lost = 0
        self.problems: list[str] = []
        self.usage: Usage | None = None

    def say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self.began), 60)
        print(f"{minutes:3}:{seconds:02}  {text}")

    def problem(self, text: str) -> None:
        self.problems.append(text)
        self.say(f"PROBLEM: {text}")
        print(report.describe(self.subject.cluster))

    def run(self, seconds: float) -> None:
        """Goes on after a problem, so that one run shows all that it can."""
        while (elapsed := time.monotonic() - self.began) < seconds:
            try:
                if not self.usage and elapsed > seconds / 6:
                    self.stop_killing()
                self.roll(next(self.changes))
            except Exception as error:
                traceback.print_exc()
                self.problem(repr(error))
                self.subject.cluster.bed.apiserver("start")
                time.sleep(10)

    def stop_killing(self) -> None:
        """First it meets each fault once, because its heap keeps the size of its busiest moment."""
        self.say("no more kills: this raywarden must last")
        self.kinds = self.steady_kinds
        for _ in FAULTS:
            self.inflict("at rest")
        self.usage = Usage(processes.pid_of(self.subject.head, "raywarden"))
        self.usage.sample()
        self.say(f"  {self.usage.latest()}")

    def roll(self, change: str) -> None:
        before, known = patiently(self.group.names), set(self.group.created())
        number = self.rollouts.total() + 1
        self.rollouts[change] += 1
        self.say(f"rollout {number}: {change}")
        due = patiently(lambda: CHANGES[change](self.group, before, number))

        deadline = time.monotonic() + PATIENCE
        while not self.watch(self.random.uniform(1, 25), due):
            assert time.monotonic() < deadline, f"rollout {number} did not end"
            self.inflict("in a rollout")
        self.say("  rolled")
        self.inflict("at rest")
        self.watch(15, None)
        assert self.watch(PATIENCE, due), f"no rest after rollout {number}"

        gone = set(before) - set(patiently(self.group.names))
        made = set(self.group.created()) - known
        self.replaced += len(gone)
        if gone != set(due) or len(made) != len(due):
            self.problem(f"due were {due}, but {sorted(gone)} went and {sorted(made)} were made")
        finished, lost = self.ray.load_so_far()
        self.say(f"  {len(gone)} replaced; {len(finished)} programs finished, {len(lost)} lost")
        if self.usage:
            self.say(f"  {self.usage.latest()}")
        self.report_losses(lost)

    def report_losses(self, lost: list[Ended]) -> None:
        if lost[self.lost :]:
            self.problem(f"work was lost: {lost[self.lost :]}")
        self.lost = len(lost)

    def inflict(self, when: str) -> None:
        kind = next(self.kinds)
        self.say(f"  {kind}")
        self.faults[kind, when] += 1
        (FAULTS | KILLS)[kind](self.subject, self.random)

    def watch(self, seconds: float, due: list[str] | None) -> bool:
        """Looks once a second for that long. Ends early, with True, once `due` are replaced."""
        deadline = time.monotonic() + seconds
        while True:
            pods, cluster = patiently(self.group.pods), patiently(self.subject.cluster.get)
            if self.usage:
                with suppress(OSError):  # `judge` reports a restart
                    self.usage.sample()
            draining = [name_of(pod) for pod in pods if is_marked(pod) and is_serving(pod)]
            assert len(draining) <= 1, f"over the budget: {draining} drain at once"
            spec = manifest.group(cluster)
            if (
                due is not None
                and not set(due) & set(map(name_of, pods))
                and len(pods) == sum(map(is_serving, pods)) == spec["replicas"] == WORKERS
                and not spec.get("scaleStrategy", {}).get("workersToDelete")
                and condition(cluster, "HeadServicesReady")["reason"] == "Ready"
                and holds(cluster, "WorkersUpToDate")
            ):
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(1)

    def times(self, kind: str) -> tuple[int, int]:
        return self.faults[kind, "in a rollout"], self.faults[kind, "at rest"]

    def judge(self) -> bool:
        finished, lost = self.ray.finish_load()
        self.report_losses(lost)
        cluster = self.subject.cluster
        head, restarts = patiently(cluster.head), patiently(cluster.sidecar_restarts)
        kills = sum(sum(self.times(kind)) for kind in KILLS)
        if restarts != kills:
            self.problem(f"raywarden was killed {kills} times, but restarted {restarts} times")
        same_head = name_of(head) == name_of(self.subject.head)
        if not same_head or patiently(cluster.ray_restarts):
            self.problem("the head was replaced, or its Ray restarted")
        if len(self.subject.hooked.created()) != 1 + sum(self.times("hooked worker listed")):
            self.problem("the hooked group was not replaced once for each listing")
        self.problems += self.usage.grown() if self.usage else ["too short to judge memory"]

        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(self.rollouts.items()))
        print(f"\n{self.rollouts.total()} rollouts ({kinds}) replaced {self.replaced} workers.")
        print(f"{len(finished)} programs finished, {len(lost)} lost.")
        print("\n| Fault | In a rollout | At rest |\n|---|---|---|")
        for kind in FAULTS | KILLS:
            print("| {} | {} | {} |".format(kind, *self.times(kind)))
        if self.usage:
            print(f"\n{self.usage.table()}")
        print("", *self.problems, "FAILED" if self.problems else "Passed", sep="\n")
        return not self.problems


def main(minutes: int = 60, seed: int = secrets.randbelow(10**6)) -> int:
    image = image_dir()
    operator = "KubeRay's operator" if REAL_OPERATOR else "the stand-in operator"
    print(f"{minutes} minutes, seed {seed}, Ray {manifest.RAY_VERSIONS[0]}, {operator}")
    with ExitStack() as stack:
        bed = stack.enter_context(running_bed())
        stack.enter_context(running_operator(bed))
        bed.import_image(image / "raywarden.tar")
        subject = Subject(bed)
        ray = stack.enter_context(console_in(subject.cluster))
        ray.start_load(subject.cluster.workers(), ray.workloads(), CUE_SECONDS)
        soak = Soak(subject, ray, seed)
        soak.run(60 * minutes)
        return 0 if soak.judge() else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
