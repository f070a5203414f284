"""The API server fails in the middle of a rollout of busy workers."""

import json
import os
import re
import threading
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from fakes.proxy import Exchange, refuse, status_of
from faults.scene import begin_rollout, end_rollout, staying_ready, wait_complaint, wait_logged
from testbed.apiserver import ApiServer


@pytest.fixture
def sidecar(cluster, binary, proxy):
    with cluster.raywarden(binary, *proxy.flags) as running, staying_ready(running):
        yield running


def test_a_watch_that_goes_silent_is_given_up(cluster, binary, proxy):
    silent = threading.Event()

    def fall_silent(exchange):
        def pass_on(line):
            return exchange.hang() if silent.is_set() else line

        exchange.relay(pass_on)

    proxy.inject(fall_silent, "watch pods")
    with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
        first = begin_rollout(cluster)
        until("the drain to be told", lambda: first in str(cluster.condition("WorkersDraining")))
        silent.set()
        proxy.heal()
        cluster.head.finish(first)
        end_rollout(cluster, sidecar)
        assert "no answer in time" in sidecar.log()


def test_a_rollout_outlasts_a_server_that_hangs_and_then_restarts(cluster, binary, tmp_path):
    """The server is a second one on the same etcd, so that the other tests keep theirs."""
    with (
        ApiServer(Path(os.environ["FAULTS_ETC"]), tmp_path, os.environ["FAULTS_ETCD"]) as server,
        cluster.raywarden(binary, f"--kube-url={server.kube.url}") as sidecar,
        staying_ready(sidecar),
    ):
        first = begin_rollout(cluster)
        server.freeze()
        cluster.head.finish(first)
        wait_logged(sidecar, "no answer in time")
        server.thaw()
        until("the next drain", lambda: cluster.removed and cluster.draining())

        server.stop()
        wait_complaint(sidecar, "connection refused")
        cluster.head.finish(cluster.draining()[0])
        server.start()
        end_rollout(cluster, sidecar)


def test_a_server_that_accepts_and_never_answers_is_tried_again(cluster, binary, proxy):
    hung = proxy.inject(Exchange.hang)
    with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
        wait_complaint(sidecar, "no answer in time")
        until("another try", lambda: len(hung) > 1)
        proxy.heal()
        begin_rollout(cluster)
        end_rollout(cluster, sidecar)


@pytest.mark.parametrize("code", [401, 429, 500, 503])
def test_a_rollout_waits_while_every_request_is_refused(cluster, proxy, sidecar, code):
    first = begin_rollout(cluster)
    refused = proxy.inject(refuse(code))
    proxy.cut()
    wait_complaint(sidecar, f"{code}: refused by the proxy")
    cluster.head.finish(first)
    until("more tries", lambda: sum(each.kind == "list pods" for each in refused) > 2)
    assert cluster.head.drains == [first]
    proxy.heal()
    end_rollout(cluster, sidecar)


def test_no_drain_begins_while_writes_fail(cluster, proxy, sidecar):
    first = begin_rollout(cluster)
    refused = proxy.inject(refuse(500), lambda request: bool(request.query("dryRun")))
    cluster.head.finish(first)
    assert ": 500: " in cluster.wait_reason("WorkersUpToDate", "ActionFailed")["message"]
    until("more tries", lambda: len(refused) > 2)
    assert cluster.head.drains == [first]
    proxy.heal()
    end_rollout(cluster, sidecar)


def cut_short(exchange):
    """The connection breaks in the middle of the answer, or of a watch's first event."""

    def halve(line):
        exchange.send(line[: len(line) // 2])
        exchange.drop()

    exchange.relay(halve)


def end_early(exchange):
    """The same, but HTTP says that the answer is whole, as when a proxy gives up on the server."""
    response = exchange.forward()
    line = response.readline()
    exchange.answer(response.status, [line[: len(line) // 2]], {"Connection": "close"})
    exchange.drop()


@pytest.mark.parametrize("fault", [cut_short, end_early])
@pytest.mark.parametrize("kind", ["list", "watch", "patch", "get"])
def test_half_an_answer_is_not_taken_for_the_whole(cluster, proxy, sidecar, fault, kind):
    first = begin_rollout(cluster)
    hits = [proxy.inject(fault, f"{kind} {each}", times=2) for each in ("pods", "rayclusters")]
    proxy.cut()
    cluster.head.finish(first)
    end_rollout(cluster, sidecar)
    assert all(hits)


def expire(exchange):
    event = {"type": "ERROR", "object": status_of(410, "too old resource version")}
    exchange.answer(200, [json.dumps(event).encode()])


def in_small_pages(exchange):
    exchange.relay(url=exchange.request.url.replace("limit=500", "limit=2"))


@pytest.mark.parametrize(
    ("fault", "when"),
    [(expire, "watch"), (refuse(410), "watch"), (refuse(410), lambda r: bool(r.query("continue")))],
    ids=["event", "watch", "page"],
)
def test_what_has_expired_is_listed_again_without_complaint(cluster, proxy, sidecar, fault, when):
    first = begin_rollout(cluster)
    hits = proxy.inject(fault, when, times=3)
    proxy.inject(in_small_pages, "list pods")
    proxy.cut()
    cluster.head.finish(first)
    end_rollout(cluster, sidecar)
    assert len(hits) == 3
    assert not re.findall("watch lost.*(?:: 410: |ended it with an error).*", sidecar.log())


@pytest.mark.parametrize(
    "kinds",
    [
        ["get pods", "list pods", "list rayclusters"],
        ["watch pods", "watch services", "create events", "patch rayclusters/status"],
        ["patch rayclusters", "patch pods", "get rayclusters"],
    ],
    ids=["start", "reports", "actions"],
)
def test_no_request_is_repeated_before_its_retry_after(cluster, binary, proxy, kinds):
    throttle = refuse(429, {"Retry-After": "2"})
    for kind in kinds:
        proxy.inject(throttle, lambda request, kind=kind: request.kind == kind, times=2)

    def asked():
        times = defaultdict(list)
        for request in proxy.requests:
            times[request.kind].append(request.at)
        return all(len(times[kind]) > 2 for kind in kinds) and times

    with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
        times = until("each to be tried a third time", asked)
        begin_rollout(cluster)
        end_rollout(cluster, sidecar)
    early = [k for k in kinds if any(b - a < 1.9 for a, b in pairwise(times[k][:3]))]
    assert not early


def lose_reply(exchange):
    exchange.forward().read()
    exchange.drop()


def time_out(exchange):
    exchange.forward().read()
    refuse(504)(exchange)


@pytest.mark.parametrize("fault", [lose_reply, time_out])
@pytest.mark.parametrize(
    "settings",
    [{}, {"max-surge": "1", "max-unavailable": "0"}, {"removal": "evict"}],
    ids=["list", "surge", "evict"],
)
def test_a_write_whose_reply_is_lost_is_not_made_twice(kube, head, binary, proxy, fault, settings):
    """The first write of each sort loses its reply: record, stamp, mark, list and the rest."""

    def is_first_write(request):
        is_write = request.method != "GET" and not request.query("dryRun")
        return is_write and request.step not in (each.step for each in lost)

    budget = int(settings.get("max-unavailable", 1))
    lost = proxy.inject(fault, is_first_write)
    with FakeCluster(kube, head, workers=2, busy=True, budget=budget, settings=settings) as cluster:
        cluster.follow_evictions()
        with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
            begin_rollout(cluster)
            end_rollout(cluster, sidecar)
        assert len(cluster.workers) == 2
        assert cluster.get()["spec"]["workerGroupSpecs"][0]["replicas"] == 2
    removal = "create pods/eviction" if "removal" in settings else "patch rayclusters"
    wanted = {removal, "patch pods", "patch rayclusters/status", "create events"}
    assert wanted <= {request.kind for request in lost}
