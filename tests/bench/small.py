"""What the sidecar costs in the head of a small, real cluster, beside what it could replace."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from bench.usage import api_requests, cpu_seconds, mebibytes, row, table
from e2e.harness import manifest, processes
from e2e.harness.cluster import Cluster
from e2e.harness.group import Group
from testbed.bed import Bed
from testbed.standin.command import probes

WORKERS = 2
REST = 60
RUNS = 7

# Runs a command, and prints the CPU seconds and the KiB that it and its children took.
METER = """
import json, os, subprocess
child = subprocess.Popen({argv!r}, stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
assert status == 0, status
print(json.dumps([usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
"""


class Cost(NamedTuple):
    milliseconds: float
    mebibytes: float


def cost_in_head(cluster: Cluster, *argv: str) -> Cost:
    runs = [json.loads(cluster.python(METER.format(argv=argv))) for _ in range(RUNS)]
    seconds, kibibytes = zip(*runs, strict=True)
    return Cost(statistics.median(seconds) * 1000, max(kibibytes) / 1024)


def probe_milliseconds(binary: Path, cluster: Cluster) -> float:
    """`raywarden probe` makes every check once, and pays for its own start too."""
    argv = [str(binary), "probe", f"--ray-host={cluster.head()['status']['podIP']}"]
    runs = []
    for _ in range(RUNS):
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, f"{argv} failed"
        runs.append(usage.ru_utime + usage.ru_stime)
    return statistics.median(runs) * 1000


def millicores_at_rest(*pids: int) -> list[float]:
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(REST)
    return [(cpu_seconds(pid) - was) / REST * 1000 for pid, was in zip(pids, before, strict=True)]


def measure(bed: Bed, binary: Path) -> None:
    cluster = Cluster(bed, manifest.example(WORKERS))
    control = Cluster(bed, manifest.example(WORKERS, sidecar=False))
    cluster.wait_settled()
    control.wait_pods_ready()
    group = Group(cluster)
    old = group.pods()
    group.change_template()
    group.wait_replaced(old)

    sidecar = processes.pid_of(cluster.head(), "raywarden")
    gcs = [processes.pid_of(each.head(), "gcs") for each in (cluster, control)]
    before = [api_requests(cluster.sidecar, kind) for kind in ("read", "write")]
    own, gcs_with, gcs_without = millicores_at_rest(sidecar, *gcs)
    reads, writes = (
        (api_requests(cluster.sidecar, kind) - was) * 60 / REST
        for kind, was in zip(("read", "write"), before, strict=True)
    )

    theirs = probes({"dashboard-agent-listen-port": "52365"}, is_head=True, ray_version="2.39.0")
    wget = cost_in_head(control, *theirs["readinessProbe"]["exec"]["command"])
    health_check = cost_in_head(control, "ray", "health-check")
    round_of_checks = probe_milliseconds(binary, cluster)
    wget_millicores = 2 * wget.milliseconds / theirs["readinessProbe"]["periodSeconds"]

    table(f"Beside {WORKERS} real workers", "raywarden", "Peer")
    row(
        "Peak memory, through a rollout",
        f"{mebibytes(sidecar, 'VmHWM'):.1f} MiB",
        f"one `ray health-check`: {health_check.mebibytes:.0f} MiB",
    )
    row(
        "CPU at rest",
        f"{own:.1f} millicores",
        f"KubeRay's two `wget` probes: {wget_millicores:.1f}",
    )
    row(
        "CPU for a round of checks",
        f"{round_of_checks:.1f} ms, or 1/{health_check.milliseconds / round_of_checks:.0f}",
        f"`ray health-check`: {health_check.milliseconds:.0f} ms; "
        f"`wget`: {wget.milliseconds:.1f} ms",
    )
    row("GCS's CPU at rest", f"{gcs_with:.1f} millicores", f"without raywarden: {gcs_without:.1f}")
    row("API requests at rest", f"{reads:.0f} reads and {writes:.0f} writes a minute", "")
    cluster.delete()
    control.delete()
