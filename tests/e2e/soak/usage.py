"""The memory and descriptors of one process over time, and whether they stayed flat."""

import os
import re
from pathlib import Path
from statistics import median_low

# By how much the median of the last third of the samples may exceed that of the first third.
TOLERANCES = {"RSS (KiB)": 1024, "anonymous (KiB)": 512, "descriptors": 2}


class Usage:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.samples: dict[str, list[int]] = {name: [] for name in TOLERANCES}

    def sample(self) -> None:
        """Raises OSError once the process is gone."""
        memory = Path(f"/proc/{self.pid}/smaps_rollup").read_text()
        values = [int(kib) for kib in re.findall(r"^(?:Rss|Anonymous): +(\d+)", memory, re.M)]
        values.append(len(os.listdir(f"/proc/{self.pid}/fd")))
        for series, value in zip(self.samples.values(), values, strict=True):
            series.append(value)

    def latest(self) -> str:
        return ", ".join(f"{name} {series[-1]}" for name, series in self.samples.items())

    def _thirds(self, name: str) -> tuple[int, int, int]:
        series = self.samples[name]
        third = max(1, len(series) // 3)
        middle = series[third:-third] or series
        return median_low(series[:third]), median_low(middle), median_low(series[-third:])

    def grown(self) -> list[str]:
        thirds = {name: self._thirds(name) for name in TOLERANCES}
        return [
            f"{name} grew from {early} to {late}"
            for name, (early, _, late) in thirds.items()
            if late - early > TOLERANCES[name]
        ]

    def table(self) -> str:
        rows = ["| Median | First third | Second | Last | Most seen | Growth allowed |"]
        rows.append("|---|---|---|---|---|---|")
        for name, series in self.samples.items():
            cells = [name, *self._thirds(name), max(series), TOLERANCES[name]]
            rows.append(f"| {' | '.join(map(str, cells))} |")
        return "\n".join(rows)
