"""What happens to raywarden's own process: it runs short of things, loses its log, is killed."""

import fcntl
import os
import re
import resource
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest

from e2e.harness.image import ROOT
from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from fakes.grpc import Reply, reply_with
from faults.scene import begin_rollout, end_rollout, failed_checks, wait_ready
from faults.shim import preloading, shimmed

MAX_DESCRIPTORS = 1024


def has_ended(sidecar):
    return sidecar.process.poll() is not None


def advance(cluster):
    """Ends the tasks of draining workers. True once the rollout is over."""
    for pod in cluster.draining():
        cluster.head.finish(pod)
    said = cluster.condition("WorkersUpToDate")
    return not cluster.old_workers() and said["reason"] == "UpToDate"


# ---- Descriptors ----


def limit_descriptors(sidecar, count):
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_NOFILE, (count, MAX_DESCRIPTORS))


def blamed(sidecar):
    return failed_checks(sidecar) - {"kube-api"}


def test_running_out_of_descriptors_blames_no_part_of_ray_and_passes(cluster, head, binary):
    with cluster.raywarden(binary) as sidecar:
        pod = begin_rollout(cluster)
        limit_descriptors(sidecar, 3)
        head.gcs.stop()  # whatever connection it has kept
        head.gcs.start()
        cluster.annotate("drain-timeout", "1h")  # news for the status, which takes the token's file
        until("the complaint", lambda: "name=gcs state=unknown" in sidecar.log())
        until("the status to be tried", lambda: "Too many open files" in sidecar.log())
        assert (head.drains, cluster.removed, has_ended(sidecar)) == ([pod], [], False)

        limit_descriptors(sidecar, MAX_DESCRIPTORS)
        assert sidecar.get("/readyz").status == 200
        cluster.finish_rollout()
        assert blamed(sidecar) == set()


@pytest.mark.parametrize("count", [4, 47])
def test_start_with_too_few_descriptors_fails_clearly(cluster, binary, count):
    with cluster.raywarden(binary, wrap=["prlimit", f"--nofile={count}"]) as sidecar:
        assert sidecar.process.wait(90) == 1
        assert "the limit on open files must be at least 48" in sidecar.log()


def test_the_fewest_descriptors_are_enough_for_a_rollout(cluster, binary):
    with cluster.raywarden(binary, wrap=["prlimit", "--nofile=48"]) as sidecar:
        begin_rollout(cluster)
        end_rollout(cluster, sidecar)
        assert "cannot open" not in sidecar.log()


# ---- Memory ----


def test_failed_allocation_anywhere_in_a_rollout_aborts_or_does_no_harm(cluster, head, binary):
    with cluster.raywarden(binary):
        cluster.wait_adopted()
    cluster.roll()

    period, aborts = 100, 0
    while not advance(cluster):
        period += 211 + period // 50
        assert period < 1_000_000, "the rollout does not move"
        with cluster.raywarden(shimmed(), wrap=preloading(FAIL_EVERY=period)) as sidecar:
            until("an abort, or the end", lambda: has_ended(sidecar) or advance(cluster))
            assert sidecar.process.poll() in (None, -signal.SIGABRT), period
            assert blamed(sidecar) == set(), period
            aborts += has_ended(sidecar)
    assert aborts > 30

    record = cluster.annotation("revisions")
    with cluster.raywarden(binary) as sidecar:  # it agrees with every hash that they stored
        wait_ready(sidecar)
        until("its verdict", lambda: 'reason="UpToDate"} 1' in sidecar.get("/metrics").body)
    assert cluster.annotation("revisions") == record


def test_failed_allocation_never_changes_what_inject_writes():
    def inject(period):
        argv = [*preloading(FAIL_EVERY=period), shimmed(), "inject", "--image=example.test/r:1"]
        argv += ["-f", ROOT / "container/raycluster.yaml"]
        return subprocess.run(argv, capture_output=True, timeout=90)

    whole, outcomes = inject(0), set()
    assert b"example.test/r:1" in whole.stdout
    for period in range(100, 20_000, 131):
        done = inject(period)
        outcomes.add(done.returncode)
        assert done.stdout == (b"" if done.returncode else whole.stdout), period
    assert {-signal.SIGABRT} <= outcomes <= {0, 1, -signal.SIGABRT}


# ---- Standard error ----


@contextmanager
def full_pipe(path):
    """Makes a named pipe that takes no more, and gives the end to read from."""
    os.mkfifo(path)
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        pipe.write(b"\n" * fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ))
        yield pipe


def redirected(how):
    return ["sh", "-c", f'exec "$@" {how}', "sh"]


def ends_well(sidecar):
    assert sidecar.get("/readyz").status == 200
    sidecar.process.terminate()
    assert sidecar.process.wait(90) == 0


@pytest.mark.parametrize("how", ["<&- >&- 2>&-", "2>/dev/full"])
def test_rollout_needs_no_standard_error(cluster, binary, how):
    with cluster.raywarden(binary, wrap=redirected(how)) as sidecar:
        begin_rollout(cluster)
        cluster.finish_rollout()
        ends_well(sidecar)


def test_log_reader_that_stalls_and_then_goes_away_holds_nothing_up(cluster, binary, tmp_path):
    with (
        full_pipe(tmp_path / "log") as pipe,
        cluster.raywarden(binary, wrap=redirected(f"2>{tmp_path}/log")) as sidecar,
    ):
        pod = begin_rollout(cluster)
        assert pipe.read().strip() == b""

        cluster.head.finish(pod)
        lines = until("the log to go on", pipe.read).splitlines(keepends=True)
        assert all(re.fullmatch(rb"time=.*\n", line) for line in lines)

        pipe.close()
        cluster.finish_rollout()
        ends_well(sidecar)


# ---- Signals ----


def test_kill_between_the_hold_and_the_drain_leaves_no_hold(cluster, head, binary):
    with cluster.raywarden(binary) as sidecar:

        def kill_first(request):
            if request.method == "DrainNode":
                sidecar.process.kill()
                return Reply(status=None)

        cluster.wait_adopted()
        head.intercept = kill_first
        cluster.roll()
        sidecar.process.wait(90)
    head.intercept = None
    [pod] = head.held()

    cluster.annotate("paused", "true")
    with cluster.raywarden(binary):
        until("the hold to be released", lambda: not head.held())
        until("the drain annotation to go", lambda: not cluster.annotation("drain", pod))
    assert head.drains == []


class Assassin:
    """Signals raywarden at each step that it takes for the first time."""

    def __init__(self, number, after):
        self.number, self.after = number, after
        self.process = None
        self.steps = set()
        self._turn = threading.Lock()

    def wants(self, step):
        return self.process is not None and step not in self.steps

    def strike(self, step, took_effect=False):
        process, self.process = self.process, None
        if process or took_effect:  # in which case a call to GCS was struck while it was made
            self.steps.add(step)
        if process:
            process.send_signal(self.number)

    def lies_in_wait(self, request):
        """Some writes are made only once, and must not slip by beside the step that is struck."""
        may_be_last = request.kind in ("patch rayclusters", "patch pods")
        return request.step not in self.steps and (may_be_last or self.process)

    def at_api(self, exchange):
        with self._turn:
            response = exchange.forward() if self.process and self.after else None
            self.strike(exchange.request.step, took_effect=response is not None)
        if response is None:
            exchange.drop()
        exchange.answer(response.status, response, {"Date": response.headers["Date"]})

    def at_gcs(self, request, answer):
        if self.after and self.wants(request.method):
            self.strike(request.method)
        return reply_with(answer)

    def before_gcs(self, request):
        if self.after or not self.wants(request.method):
            return None
        self.strike(request.method)
        return Reply(status=None)


@pytest.fixture
def seven(kube, head):
    """After SIGTERM raywarden goes on for a moment, so a step may need a worker of its own."""
    with FakeCluster(kube, head, workers=7, busy=True) as running:
        yield running
        running.check_promises()


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_rollout_resumes_after_a_signal_at_each_of_its_requests(
    seven, head, binary, proxy, number, when
):
    cluster = seven
    with cluster.raywarden(binary):
        cluster.wait_adopted()
    first = list(cluster.workers)
    assassin = Assassin(number, after=when == "after")
    proxy.inject(assassin.at_api, assassin.lies_in_wait)
    head.intercept, head.tamper = assassin.before_gcs, assassin.at_gcs
    cluster.roll()

    while not advance(cluster):
        with cluster.raywarden(binary, *proxy.flags) as sidecar:
            assassin.process = sidecar.process
            until("its end, or the rollout's", lambda: has_ended(sidecar) or advance(cluster))
            assert sidecar.process.poll() in (None, 0 if number == signal.SIGTERM else -number)

    assert sorted(cluster.removed) == sorted(first)
    struck = "\n".join(assassin.steps)
    for step in ["list pods", "raywarden/revisions", "All", "raywarden/drain", "DrainNode"]:
        assert step in struck
    for step in ["workersToDelete", "managedFields", "rayclusters/status", "create events"]:
        assert step in struck
    for step in ["PrepareBundleResources", "CommitBundleResources", "RemovePlacementGroupBundles"]:
        assert step in struck
    assert not cluster.get()["spec"]["workerGroupSpecs"][0].get("scaleStrategy")
