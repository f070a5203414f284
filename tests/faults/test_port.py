"""The health port, among clients that are slow, idle, rude or many."""

import ctypes
import json
import math
import os
import re
import resource
import select
import socket
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from e2e.harness.wait import until
from faults.scene import begin_rollout, descriptors, failed_checks, wait_ready

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
IN_FLIGHT = 6  # descriptors of checks and requests that happen to be under way

RUDE = {
    b"GET /readyz HTTP/1.1\r\nX: " + b"x" * 20_000 + b"\r\n\r\n": 431,
    b"GET /" + b"x" * 500_000: 431,
    b"GET /readyz HTTP/1.1\r\n" + b"X: y\r\n" * 5000: 431,
    b"POST /readyz HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n": 405,
    b"GET /readyz HTTP/1.1\r\nContent-Length: -1\r\n\r\n": 400,
    b"GET /re\0adyz HTTP/1.1\r\n\r\n": 400,
    b"GET /readyz HTTP/9.9\r\n\r\n": 400,
    b"GET /../../etc/passwd%00%zz HTTP/1.1\r\n\r\n": 404,
    b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03": 400,  # TLS
    bytes(range(255, -1, -1)): 400,
}


@pytest.fixture
def sidecar(cluster, binary):
    with cluster.raywarden(binary) as running:
        cluster.wait_adopted()
        wait_ready(running)
        yield running
        assert failed_checks(running) == set()


def connect(sidecar):
    return socket.create_connection(("127.0.0.1", sidecar.port), timeout=60)


def is_probed(sidecar):
    return (sidecar.get("/readyz").status, sidecar.get("/livez").status) == (200, 200)


def is_closed(peer):
    poller = select.poll()
    poller.register(peer, select.POLLRDHUP)
    return bool(poller.poll(0))


def private_kib(sidecar):
    status = Path(f"/proc/{sidecar.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1])


@contextmanager
def crowd(sidecar, size):
    """Clients that begin a long request and never end it, with a probe after every fiftieth."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        for number in range(1, size + 1):
            peer = stack.enter_context(connect(sidecar))
            with suppress(ConnectionError):
                peer.sendall(b"GET /" + b"x" * 15_000 if number % 2 else b"")
            assert number % 50 or is_probed(sidecar)
        yield


def test_status_route_gives_the_checks_and_what_a_draining_worker_waits_for(sidecar, cluster):
    first = begin_rollout(cluster)

    def status():
        return json.loads(sidecar.get("/status").body)

    (waiting,) = until("the drain to be listed", lambda: status()["waiting"])
    assert (waiting["pod"], "running tasks" in waiting["waitsFor"]) == (first, True)
    assert ("gcs", "ok") in [(check["name"], check["state"]) for check in status()["checks"]]


def test_work_route_has_gcs_asked_afresh_and_answers_also_without_it(sidecar, cluster, head):
    def await_look():
        began = time.monotonic()

        def is_fresh():
            waited = 1000 * (time.monotonic() - began)
            return json.loads(sidecar.get("/work").body).get("ageMilliseconds", math.inf) <= waited

        until("a new look at Ray", is_fresh)

    cluster.wait_adopted()
    before = head.calls["GetAllActorInfo"]
    await_look()
    assert head.calls["GetAllActorInfo"] > before
    head.gcs.stop()
    await_look()


def test_oversized_and_malformed_requests_are_refused(sidecar):
    for request, status in RUDE.items():
        with connect(sidecar) as peer:
            peer.sendall(request)
            assert peer.recv(12) == b"HTTP/1.1 %d" % status, request[:60]
            assert is_probed(sidecar)


def test_request_that_never_ends_is_hung_up_on(sidecar):
    def send_for_ever(peer):
        peer.sendall(b"GET /readyz HTTP/1.1\r\nX: ")
        while True:
            peer.sendall(b"x" * 65536)

    with connect(sidecar) as peer, pytest.raises(ConnectionError):
        send_for_ever(peer)
    assert is_probed(sidecar)


def test_slow_idle_and_deaf_clients_are_dropped_and_hold_up_no_probe(sidecar):
    before = descriptors(sidecar)
    with connect(sidecar) as slow, connect(sidecar) as idle, connect(sidecar) as deaf:
        deaf.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 100)
        slow.sendall(b"GET /")

        def dropped():
            assert is_probed(sidecar)
            with suppress(ConnectionError):
                slow.sendall(b"x")
            return all(map(is_closed, (slow, idle, deaf)))

        until("the clients to be dropped", dropped)
        until("their descriptors to be closed", lambda: descriptors(sidecar) <= before)


def test_thousands_of_connections_hold_up_no_probe_or_rollout_and_leave_nothing(sidecar, cluster):
    before, memory = descriptors(sidecar), [private_kib(sidecar)]
    for _ in range(3):
        with crowd(sidecar, 1000):
            assert descriptors(sidecar) <= before + 128 + IN_FLIGHT + 50
        until("the descriptors to be closed", lambda: descriptors(sidecar) <= before)
        memory.append(private_kib(sidecar))
    # The allocator may keep what the 128 connections of one crowd took, but no more for the next.
    assert max(memory) - memory[0] < 4096, memory
    assert memory[3] - max(memory[1:3]) < 512, memory

    begin_rollout(cluster)
    with crowd(sidecar, 1000):
        cluster.finish_rollout()


def test_crowd_cannot_take_the_last_descriptors_of_a_low_limit(sidecar):
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_NOFILE, (100, 100))
    with crowd(sidecar, 300):
        assert is_probed(sidecar)
    assert "cannot open a socket" not in sidecar.log()


@contextmanager
def main_thread_stopped(process):
    """A signal would stop every thread. A debugger can stop one."""

    def ptrace(request):
        if ctypes.CDLL(None, use_errno=True).ptrace(request, process.pid, None, None):
            raise OSError(ctypes.get_errno(), "ptrace")

    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(process.pid, 0)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


def test_stuck_main_loop_fails_livez_and_leaves_the_head_ready(cluster, binary):
    with cluster.raywarden(binary) as sidecar:
        cluster.wait_adopted()
        wait_ready(sidecar)
        with main_thread_stopped(sidecar.process):
            assert is_probed(sidecar)
            until("/livez to fail", lambda: sidecar.get("/livez").status == 503)
            assert "stuck" in sidecar.get("/livez").body
            assert sidecar.get("/readyz").status == 200

        until("the probes to pass", lambda: is_probed(sidecar))
