"""Waiting for conditions. Deadlines are generous: they catch hangs, and measure nothing."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

DEADLINE = 90.0


def until(
    what: str, probe: Callable[[], T | None], seconds: float = DEADLINE, every: float = 0.2
) -> T:
    """Polls until `probe` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds:g} s for {what}")
        time.sleep(every)
    return result
