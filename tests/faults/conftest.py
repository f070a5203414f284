"""One private network and one API server for the run, which pytest-xdist's workers inherit."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from e2e.harness.image import image_dir
from fakes.cluster import FakeCluster
from fakes.head import FakeHead, fake_head
from fakes.proxy import Proxy
from testbed.apiserver import private_network, running_apiserver
from testbed.kube import Kube


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput") or config.option.collectonly:
        return
    os.environ["RAYWARDEN_IMAGE_DIR"] = str(image_dir())
    private_network()
    stack = ExitStack()
    config.add_cleanup(stack.close)
    server = stack.enter_context(running_apiserver())
    os.environ.update(FAULTS_ETC=str(server.etc), FAULTS_ETCD=server.etcd)


@pytest.fixture(scope="session")
def binary() -> Path:
    """The shipped, static raywarden."""
    return image_dir() / "raywarden"


@pytest.fixture(scope="session")
def kube() -> Kube:
    return Kube(Path(os.environ["FAULTS_ETC"], "kubeconfig"), "tests")


@pytest.fixture
def head() -> Iterator[FakeHead]:
    with fake_head() as running:
        yield running


@pytest.fixture
def cluster(kube: Kube, head: FakeHead) -> Iterator[FakeCluster]:
    """Three busy workers. The promises are checked when the test ends."""
    with FakeCluster(kube, head, workers=3, busy=True) as running:
        yield running
        running.check_promises()


@pytest.fixture
def proxy(kube: Kube, tmp_path: Path) -> Iterator[Proxy]:
    with Proxy(kube, tmp_path) as running:
        yield running
