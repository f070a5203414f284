"""What `raywarden inject` costs for a file of many clusters."""

import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from bench.usage import row, table
from e2e.harness.inject import plain_example

SIZES = (500, 2000)
RUNS = 5


def cpu_seconds(binary: Path, manifests: str) -> float:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([binary, "inject", "-f", manifests], stdout=quiet, stderr=quiet)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, "inject failed"
    return usage.ru_utime + usage.ru_stime


def measure(binary: Path) -> None:
    cluster = yaml.safe_dump(plain_example() | {"metadata": {"name": "NAME"}})
    seconds = []
    for size in SIZES:
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines("---\n" + cluster.replace("NAME", f"c{n}") for n in range(size))
            file.flush()
            seconds.append(min(cpu_seconds(binary, file.name) for _ in range(RUNS)))
    table("", *(f"{size:,} clusters" for size in SIZES), "Ratio")
    times = (f"{each:.2f} s" for each in seconds)
    row(f"CPU time of `inject`, best of {RUNS}", *times, f"{seconds[-1] / seconds[0]:.1f}")
