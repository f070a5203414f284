"""The latest moves that were completed."""

from __future__ import annotations

from typing import Any

KEPT = 32


class Moved:
    def __init__(self) -> None:
        self.serial = 0  # of the order being obeyed
        self.entries: list[dict[str, Any]] = []

    def add(self, node: str, kind: str, name: str = "", count: int = 1, seconds: int = 0) -> None:
        number = self.entries[-1]["number"] + 1 if self.entries else 1
        entry = {"node": node, "kind": kind, "class": name, "count": count, "seconds": seconds}
        self.entries.append({"serial": self.serial, "number": number, **entry})
        del self.entries[:-KEPT]
