"""The API server sends too much, or what cannot be read. raywarden's memory is capped."""

import itertools
import json

import pytest

from e2e.harness.wait import until
from faults.scene import (
    begin_rollout,
    end_rollout,
    staying_ready,
    wait_complaint,
    wait_logged,
)
from testbed.kube import name_of

CAPPED = ("prlimit", f"--data={64 << 20}")
JUNK = {
    "large": b'"' + b"x" * (5 << 20) + b'"',
    "deep": b"[" * 5000 + b"]" * 5000,
    "crowded": b"[" + b"{}," * (1 << 20) + b"{}]",
    "unparsable": b'{"\\u0000":1e999}',
}


@pytest.fixture
def sidecar(cluster, binary, proxy):
    with cluster.raywarden(binary, *proxy.flags, wrap=CAPPED) as running, staying_ready(running):
        cluster.wait_adopted()
        yield running


def spoil(proxy, resource, name, junk):
    """Adds a field to the metadata of that object, in every list and event from now on."""
    start = b'"name":"%s","namespace"' % name.encode()

    def relay(exchange):
        exchange.relay(lambda line: line.replace(start, b'"junk":%s,%s' % (junk, start)))

    hits = proxy.inject(relay, f"list {resource}")
    proxy.inject(relay, f"watch {resource}")
    proxy.cut()
    until("a list", lambda: hits)


@pytest.mark.parametrize("role", ["head", "worker"])
def test_a_pod_of_five_megabytes_is_followed_like_any_other(cluster, proxy, sidecar, role):
    """The server takes it because it is small until each character is escaped."""
    name = name_of(cluster.head_pod) if role == "head" else next(iter(cluster.workers))
    cluster.kube.patch(f"{cluster.pod_url(name)}/status", {"status": {"message": "<" * 850_000}})
    begin_rollout(cluster)
    proxy.cut()
    end_rollout(cluster, sidecar)


@pytest.mark.parametrize("junk", JUNK)
def test_a_field_that_cannot_be_read_does_not_hide_its_pod(cluster, proxy, sidecar, junk):
    last = max(cluster.workers)
    spoil(proxy, "pods", last, JUNK[junk])
    begin_rollout(cluster)
    end_rollout(cluster, sidecar)


@pytest.mark.parametrize("junk", JUNK)
def test_a_disruption_budget_that_cannot_be_read_is_not_overlooked(cluster, proxy, sidecar, junk):
    spec = {"minAvailable": 9, "selector": {}}
    budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "strict"}, "spec": spec}
    spoil(proxy, "poddisruptionbudgets", "strict", JUNK[junk])
    cluster.kube.create(cluster.namespace, budget)
    cluster.roll()
    wait_complaint(sidecar, "list poddisruptionbudgets")
    cluster.wait_reason("WorkersUpToDate", "ApiUnavailable")
    assert not cluster.head.drains
    proxy.heal()
    cluster.wait_reason("WorkersUpToDate", "DisruptionBudget")


def pods(numbers):
    return b",".join(b'{"metadata":{"name":"z%09d"}}' % number for number in numbers)


def batches():
    return (range(start, start + 500) for start in itertools.count(0, 500))


def endless_list(exchange):
    rest = (b"," + pods(batch) for batch in batches())
    exchange.answer(200, itertools.chain([b'{"items":[' + pods([-1])], rest))


def pages_of(size):
    def page(exchange):
        start = int(exchange.request.query("continue") or 0)
        envelope = b'{"metadata":{"continue":"%d"},"items":[%s]}'
        exchange.answer(200, [envelope % (start + size + 1, pods(range(start, start + size)))])

    return page


def endless_watch(exchange):
    event = b'{"type":"ADDED","object":%s}\n'
    exchange.answer(200, (b"".join(event % pods([n]) for n in batch) for batch in batches()))


def endless_object(exchange):
    exchange.answer(200, itertools.chain([b'{"items":[{"a":"'], itertools.repeat(b"x" * 65536)))


def answer_with(status, body):
    return lambda exchange: exchange.answer(status, [body])


@pytest.mark.parametrize(
    ("kind", "fault", "words"),
    [
        pytest.param("list", endless_list, "more than 50000 objects", id="items"),
        pytest.param("list", pages_of(500), "more than 50000 objects", id="pages"),
        pytest.param("list", pages_of(0), "more than 1000 pages", id="empty-pages"),
        pytest.param("watch", endless_watch, "more than 50000 objects", id="events"),
        pytest.param("list", endless_object, "an object is larger than", id="object"),
        pytest.param("list", answer_with(500, b" " * (9 << 20)), "larger than 8 MiB", id="error"),
        pytest.param("list", answer_with(500, JUNK["crowded"]), "500", id="crowded-error"),
        pytest.param("list", answer_with(200, b"<html>"), "not a whole list", id="html"),
    ],
)
def test_an_answer_past_a_limit_is_refused(cluster, proxy, sidecar, kind, fault, words):
    first = begin_rollout(cluster)
    proxy.inject(fault, f"{kind} pods")
    proxy.cut()
    wait_logged(sidecar, words)
    proxy.heal()
    cluster.head.finish(first)
    end_rollout(cluster, sidecar)


def test_an_oversized_answer_to_a_write_is_refused(cluster, proxy, sidecar):
    def swell(exchange):
        exchange.relay(lambda line: json.dumps("x" * (9 << 20)).encode())

    proxy.inject(swell, "patch pods", times=2)
    begin_rollout(cluster)
    end_rollout(cluster, sidecar)
    wait_logged(sidecar, "larger than 8 MiB")
