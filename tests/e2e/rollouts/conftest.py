"""One head for all the tests in this folder. Each test brings worker groups of its own."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from e2e.conftest import clusters
from e2e.harness import manifest, nodes
from e2e.harness.cluster import Cluster
from e2e.harness.console import Console, console_in
from e2e.harness.group import Change, Group


@pytest.fixture(scope="package")
def cluster(request: pytest.FixtureRequest, operator: object) -> Iterator[Cluster]:
    """Its group `workers` has one pod that is never rolled, so no other is the last open one."""
    for create in clusters(request):
        spec = manifest.example(workers=1)
        manifest.sidecar(spec)["args"].append("--drain-on-cordon")
        shared = create(spec)
        nodes.let_read_nodes(shared)
        shared.wait_settled()
        yield shared


@pytest.fixture(scope="package")
def ray(cluster: Cluster) -> Iterator[Console]:
    with console_in(cluster) as console:
        yield console


@pytest.fixture
def add_group(cluster: Cluster, binary: Path) -> Iterator[Callable[..., Group]]:
    added: list[Group] = []

    def add(replicas: int, shape: Change | None = None, **settings: str) -> Group:
        added.append(Group.add(cluster, replicas, shape))
        added[-1].planner = binary
        added[-1].configure(**settings)
        return added[-1]

    yield add
    for group in added:
        group.remove()
    assert Group(cluster).created() == Group(cluster).names(), "another group's pod was touched"
    assert cluster.sidecar_restarts() == cluster.ray_restarts() == 0
