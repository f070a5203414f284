"""The cluster that the soak works on, read and edited with patience for the soak's own faults."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from e2e.harness import manifest
from e2e.harness.cluster import Cluster
from e2e.harness.group import Group
from testbed.bed import Bed
from testbed.kube import UNAVAILABLE

T = TypeVar("T")

WORKERS = 3
PATIENCE = 420


def patiently(action: Callable[[], T]) -> T:
    """Repeats `action` while the API server does not serve it, as just after its restart."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(*UNAVAILABLE):
            return action()
        time.sleep(1)
    return action()


class Subject:
    """Only the sidecar protects the group `rolled`. The one worker of `hooked` has the hook."""

    def __init__(self, bed: Bed) -> None:
        spec = manifest.example(WORKERS)
        manifest.add_hook(manifest.add_group(spec, "hooked", 1))
        self.cluster = Cluster(bed, spec)
        self.rolled, self.hooked = Group(self.cluster), Group(self.cluster, "hooked")
        self.cluster.wait_condition("HeadServicesReady", True, seconds=PATIENCE)
        self.cluster.wait_settled()
        self.head = self.cluster.head()
