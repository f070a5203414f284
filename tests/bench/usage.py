"""What a process has used, and the tables that show it."""

import ctypes
import re
import time
from pathlib import Path

from e2e.harness.observe import Get, samples


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"no CPU clock for process {pid}")
    return time.clock_gettime(clock.value)


def mebibytes(pid: int, field: str) -> float:
    """VmHWM is the peak of resident memory, the program's own pages included."""
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    assert found, f"process {pid} has ended"
    return int(found[1]) / 1024


def api_requests(get: Get, kind: str = "") -> float:
    """By a sidecar's own count. `kind` is "read", "write", or empty for both."""
    series = f'raywarden_api_requests_total{{kind="{kind}'
    return sum(n for name, n in samples(get("/metrics").body).items() if name.startswith(series))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")
