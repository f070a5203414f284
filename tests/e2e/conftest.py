"""One test bed and operator for the whole run, and clusters for a test or for a module."""

import signal
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path

import pytest

from e2e.harness import release, report
from e2e.harness.cluster import Cluster
from e2e.harness.image import image_dir
from testbed.bed import Bed, running_bed
from testbed.kube import Object
from testbed.operators import Operator, running_operator

CLUSTERS = pytest.StashKey[list[Cluster]]()
Create = Callable[[Object], Cluster]


def _progress_shown(config: pytest.Config) -> AbstractContextManager[None]:
    capture = config.pluginmanager.getplugin("capturemanager")
    return capture.global_and_fixture_disabled() if capture else nullcontext()


@pytest.fixture(scope="session")
def image(pytestconfig: pytest.Config) -> Path:
    with _progress_shown(pytestconfig):
        return image_dir()


@pytest.fixture(scope="session")
def binary(image: Path) -> Path:
    """The shipped, static raywarden."""
    return image / "raywarden"


def _built(config: pytest.Config, which: release.Release) -> Path:
    if not which.is_in_history():
        pytest.skip(f"the history of this checkout lacks the release {which.commit}")
    with _progress_shown(config):
        return which.folder()


@pytest.fixture(scope="session")
def released(pytestconfig: pytest.Config) -> Path:
    """The folder of the last release."""
    return _built(pytestconfig, release.LAST)


@pytest.fixture(scope="session")
def first_released(pytestconfig: pytest.Config) -> Path:
    return _built(pytestconfig, release.FIRST)


@pytest.fixture(scope="session")
def bed(request: pytest.FixtureRequest, image: Path) -> Iterator[Bed]:
    wanted = {name for test in request.session.items for name in getattr(test, "fixturenames", ())}
    with ExitStack() as stack:
        with _progress_shown(request.config):
            for name, which in (("released", release.LAST), ("first_released", release.FIRST)):
                if name in wanted and which.is_in_history():
                    which.folder()  # now, while apt can be reached
            running = stack.enter_context(running_bed())
        running.import_image(image / "raywarden.tar")
        yield running


@pytest.fixture(scope="session")
def operator(bed: Bed) -> Iterator[Operator]:
    with running_operator(bed) as process:
        yield process


@pytest.fixture
def _operator_asleep(operator: Operator) -> Iterator[None]:
    """For what the operator would act on at once, leaving nothing to see."""
    operator.send_signal(signal.SIGSTOP)
    yield
    operator.send_signal(signal.SIGCONT)


def clusters(request: pytest.FixtureRequest) -> Iterator[Create]:
    running: Bed = request.getfixturevalue("bed")
    alive = request.config.stash.setdefault(CLUSTERS, [])
    ours: list[Cluster] = []

    def create(spec: Object) -> Cluster:
        cluster = Cluster(running, spec)
        ours.append(cluster)
        alive.append(cluster)
        return cluster

    yield create
    for cluster in ours:
        alive.remove(cluster)
        cluster.delete()


@pytest.fixture
def create(request: pytest.FixtureRequest, operator: object) -> Iterator[Create]:
    """Creates clusters that end with the test."""
    yield from clusters(request)


@pytest.fixture(scope="module")
def create_shared(request: pytest.FixtureRequest, operator: object) -> Iterator[Create]:
    """Creates clusters that end with the module, for tests that leave them as they found them."""
    yield from clusters(request)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    result = yield
    if result.failed:
        for cluster in item.config.stash.get(CLUSTERS, []):
            result.sections.append((f"cluster in {cluster.namespace}", report.describe(cluster)))
    return result
