"""What the sidecar costs with 500 and with 5,000 workers, at rest, in a relist and in a rollout.

The pods are objects in a real API server. Ray, the operator and the kubelets are fakes.
"""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from bench.latency import asking, p99_milliseconds
from bench.relay import Relay
from bench.usage import api_requests, cpu_seconds, mebibytes, row, table
from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from fakes.head import fake_head
from faults.scene import wait_ready
from testbed.apiserver import ApiServer, running_apiserver
from testbed.sidecar import Sidecar

SIZES = (500, 5000)
POD_BYTES = 10_000
REST = 20
RELISTS = 2
PATIENCE = 3600

Figures = dict[str, float]


class Scene(NamedTuple):
    cluster: FakeCluster
    sidecar: Sidecar
    server: ApiServer
    relay: Relay
    peer: Sidecar  # of another cluster, with no workers and nothing to do

    def meters(self) -> Figures:
        head = self.cluster.head
        return {
            "seconds": time.monotonic(),
            "CPU seconds": cpu_seconds(self.sidecar.process.pid),
            "CPU seconds of the fakes": time.process_time(),
            "CPU seconds of the API server": cpu_seconds(self.server.process.pid),
            "API requests": api_requests(self.sidecar.get),
            "MB from the API server": self.relay.bytes_sent / 1e6,
            "GCS calls": head.gcs_calls,
            "whole node lists": head.node_lists["whole"],
            "MB from GCS": head.bytes_sent / 1e6,
        }

    @contextmanager
    def metering(self, figures: Figures, phase: str, times: int = 1) -> Iterator[None]:
        before = self.meters()
        yield
        for name, value in self.meters().items():
            figures[f"{phase}: {name}"] = (value - before[name]) / times

    def relist(self) -> None:
        def count() -> int:
            return self.sidecar.log().count('"watch restored" resource=pods')

        before = count()
        self.relay.cut()
        until("the relist", lambda: count() > before, PATIENCE)


@contextmanager
def staged(server: ApiServer, binary: Path, workers: int) -> Iterator[Scene]:
    kube = server.kube
    relay = Relay(urlsplit(kube.url).port or 443)
    with (
        fake_head() as head,
        fake_head() as other,
        FakeCluster(kube, head, workers, POD_BYTES, budget=workers // 10) as cluster,
        cluster.raywarden(binary, f"--kube-url=https://127.0.0.1:{relay.port}") as sidecar,
        FakeCluster(kube, other, workers=0).raywarden(binary) as peer,
    ):
        yield Scene(cluster, sidecar, server, relay, peer)


def measure_latency(scene: Scene, figures: Figures) -> None:
    own, peer = scene.sidecar.port, scene.peer.port
    resting: dict[int, list[float]] = {own: [], peer: []}
    relisting: dict[int, list[float]] = {own: [], peer: []}
    for each in (scene.sidecar, scene.peer):
        wait_ready(each)
    with asking(resting):
        time.sleep(REST / 4)
    with asking(relisting):
        for _ in range(RELISTS):
            scene.relist()
    figures["/readyz at rest: p99, ms"] = p99_milliseconds(resting[own])
    figures["/readyz in a relist: p99, ms"] = p99_milliseconds(relisting[own])
    figures["/readyz of an idle raywarden meanwhile: p99, ms"] = p99_milliseconds(relisting[peer])


def measure_size(scene: Scene) -> Figures:
    cluster = scene.cluster
    pod = cluster.kube.get(cluster.pod_url(min(cluster.workers)))
    figures = {"A worker pod: KB": len(json.dumps(pod, separators=(",", ":"))) / 1000}
    cluster.wait_adopted(PATIENCE)
    with scene.metering(figures, f"{REST} s at rest"):
        time.sleep(REST)
    with scene.metering(figures, "A relist"):
        scene.relist()
    measure_latency(scene, figures)
    with scene.metering(figures, "A rollout"):
        cluster.roll()
        cluster.finish_rollout(PATIENCE)
        cluster.wait_adopted(PATIENCE)
    cluster.check_promises()
    figures["Peak memory through all that: MiB"] = mebibytes(scene.sidecar.process.pid, "VmHWM")
    return figures


def measure(binary: Path, sizes: Sequence[int]) -> None:
    """Call `private_network` first."""
    columns = []
    for workers in sizes:
        with running_apiserver() as server, staged(server, binary, workers) as scene:
            columns.append(measure_size(scene))

    table("With a budget of 10%", *(f"{size:,} workers" for size in sizes), "Ratio")
    for name in columns[0]:
        values = [column[name] for column in columns]
        shown = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values)
        row(name, *shown, f"{values[-1] / values[0]:.1f}" if values[0] else "")
