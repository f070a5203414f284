"""Very many objects are moved to a worker whose store is kept full."""

import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from e2e.harness import manifest, moves
from e2e.harness.cluster import Cluster
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group, names
from e2e.harness.wait import until
from testbed.kube import Object

HOARD = Path(__file__).parent / "hoard.py"
MOVER_MIB = 150  # at any number of objects


def example() -> Object:
    spec = moves.example(workers=1)
    for each in (manifest.head(spec), manifest.group(spec)):
        each["rayStartParams"]["object-store-memory"] = "300000000"
        manifest.container(each)["resources"]["limits"]["memory"] = "12Gi"
    return spec


def own_mib(status: str) -> int:
    """What a process has to itself, without the object store that it has mapped."""
    found = re.search(r"RssAnon:\s+(\d+)", status)
    return int(found[1]) // 1024 if found else 0


class Watch:
    """Notes the most memory that the mover and its actors have had, and what the status says."""

    def __init__(self, cluster: Cluster, work: moves.Work, pod: Object) -> None:
        self.cluster, self.work = cluster, work
        self.mark = f"/pods/{pod['metadata']['uid']}/etc-hosts "
        self.peaks: Counter[str] = Counter()
        self.mover: Object | None = None

    def note(self, name: str, status: str) -> None:
        self.peaks[name] = max(self.peaks[name], own_mib(status))

    def look(self) -> None:
        assert "cannot be copied" not in str(self.cluster.status()["conditions"])
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                title = (process / "cmdline").read_text(errors="replace")
                actor = re.match(r"ray::\S*RaywardenObject(\w+)", title)
                if actor and self.mark in (process / "mountinfo").read_text():
                    self.note(actor[1].lower(), (process / "status").read_text())
        self.mover = self.mover or (self.work.mover() or {}).get("driver_info")
        if self.mover:
            self.note("mover", self.work.ray(f"status_of({self.mover['pid']})"))

    def until(self, what: str, probe: Callable[[], bool], seconds: float) -> None:
        def look_and_probe() -> bool:
            self.look()
            return probe()

        until(what, look_and_probe, seconds)


def move_hoard(cluster: Cluster, count: int) -> None:
    """Fails if any object is lost."""
    cluster.wait_settled()
    group, patience = Group(cluster), 120 + count / 100
    (old,) = group.pods()
    with console_in(cluster) as ray:
        work = moves.Work(ray)
        ray(HOARD.read_text())
        ray(f"hoard = Hoard({ip_of(old)!r})")
        tasks = range(0, count, ray("PER_TASK"))
        for _ in tasks:
            ray("hoard.grow()")
        until("stored results", lambda: ray(f"hoard.stored({tasks[-1]})") == tasks.step)

        began = time.monotonic()
        cluster.annotate(moves.recipe("objects"))
        group.change_template()
        until("the surge", lambda: work.living_workers() == 2)
        (new,) = (pod for pod in group.pods() if names([pod]) != names([old]))
        ray(f"pressure = Pressure({ip_of(new)!r})")
        watch = Watch(cluster, work, new)
        watch.until("the old pod to go", lambda: group.names() == names([new]), patience)
        copied = time.monotonic()
        watch.until("the keeper to end", lambda: not ray("helpers()"), patience)
        ended = time.monotonic()
        enough = ray("pressure.made + FILLERS")
        until("the store to fill again", lambda: ray("pressure.made") >= enough)
        ray("pressure.end()")

        print(
            f"{count} objects: the old pod went after {copied - began:.0f} s, and the keeper"
            f" {ended - copied:.0f} s later; peak MiB: {dict(watch.peaks)}"
        )
        assert [first for first in tasks if not ray(f"hoard.read({first})")] == []
        assert cluster.events("WorkCutShort") == []
        assert moves.moved(cluster)["objects"] == count
        assert watch.peaks["keeper"]
        assert 0 < watch.peaks["mover"] < MOVER_MIB
