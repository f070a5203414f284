"""GCS restarts, freezes and lies in the middle of a rollout of busy workers."""

import json
import subprocess

import pytest

from e2e.harness.wait import until
from fakes import lies
from fakes.cluster import FakeCluster
from fakes.grpc import Reply, reply_with
from fakes.protobuf import field
from faults.scene import (
    begin_rollout,
    end_rollout,
    failed_checks,
    wait_calls,
    wait_ready,
    wait_said,
)
from testbed.kube import name_of

CAPPED = ["prlimit", f"--data={48 << 20}"]
HOSTILE = b'a"\\\n\r\x1b[2J\x9b\xff\xc3(%n} x=y'
TOKEN = "sesame-0123456789abcdef"


def test_one_broken_connection_at_the_start_fails_no_check(cluster, head, binary):
    head.raylet_replies.append(Reply(status=None))
    with cluster.raywarden(binary) as sidecar:
        wait_ready(sidecar)
        assert not head.raylet_replies
        assert failed_checks(sidecar) == set()


def test_gcs_that_restarts_without_redis_costs_no_worker_that_still_works(cluster, head, binary):
    with cluster.raywarden(binary) as sidecar:
        begin_rollout(cluster)
        head.gcs.stop()
        cluster.wait_reason("WorkersUpToDate", "GcsUnavailable")
        for node in head.nodes():
            head.change(node.pod, known=False)
        head.gcs.start()
        wait_calls(head, 3)
        head.add_node(name_of(cluster.head_pod), head.ip, head=True)
        wait_ready(sidecar)
        wait_calls(head, 3)
        assert cluster.removed == []

        for pod in list(cluster.workers):  # the raylets give up, and their containers restart
            head.kill_node(pod)
            head.add_node(pod, head.node(pod).ip, busy=True)
        cluster.finish_rollout()


@pytest.mark.parametrize("drain", ["remembered", "forgotten"])
def test_gcs_that_restarts_with_redis_only_delays_the_rollout(cluster, head, binary, drain):
    with cluster.raywarden(binary) as sidecar:
        pod = begin_rollout(cluster)
        head.gcs.stop()
        until("the head to be unready", lambda: sidecar.get("/readyz").status == 503)
        head.change(pod, draining=drain == "remembered")
        head.gcs.start()

        until("a drain", cluster.draining)
        wait_calls(head, 4)
        assert (len(cluster.draining()), cluster.removed) == (1, [])
        cluster.finish_rollout()
        wait_ready(sidecar)


def test_nothing_is_removed_while_gcs_is_frozen_in_mid_drain(cluster, head, binary):
    with cluster.raywarden(binary) as sidecar:
        begin_rollout(cluster)
        head.freeze()
        cluster.wait_reason("WorkersUpToDate", "GcsUnavailable")
        until("the head to be unready", lambda: sidecar.get("/readyz").status == 503)
        assert (sidecar.get("/livez").status, cluster.removed) == (200, [])

        head.thaw()
        cluster.finish_rollout()
        wait_ready(sidecar)


def test_rollout_ends_though_each_answer_of_gcs_takes_seconds(kube, head, binary):
    head.slow_down(3.5)
    with (
        FakeCluster(kube, head, workers=2, busy=True, budget=2) as cluster,
        cluster.raywarden(binary) as sidecar,
    ):
        begin_rollout(cluster)
        end_rollout(cluster, sidecar)


def test_worker_whose_raylet_cannot_be_reached_is_named_and_not_drained(cluster, head, binary):
    cut_off = min(cluster.workers)
    head.raylet(cut_off).stop()
    with cluster.raywarden(binary) as sidecar:
        cluster.wait_adopted()
        cluster.roll()
        until("the others", lambda: cluster.finish_drains() == [cut_off])
        said = wait_said(cluster, "its raylet: connection refused")
        assert cut_off in said["message"]
        assert cut_off not in head.drains

        head.raylet(cut_off).start()
        end_rollout(cluster, sidecar)


def test_drain_whose_answer_is_lost_is_not_followed_by_another(cluster, head, binary):
    head.tamper = lies.about("DrainNode", lies.BROKEN["hung up on"][0])
    with cluster.raywarden(binary):
        pod = begin_rollout(cluster)
        wait_calls(head, 16)
        assert head.drains == [pod]
        cluster.finish_rollout()


def test_each_broken_list_of_nodes_is_refused_within_a_memory_cap(cluster, head, binary):
    with cluster.raywarden(binary, wrap=CAPPED) as sidecar:
        pod = begin_rollout(cluster)
        for lie, complaint in lies.BROKEN.values():
            head.tamper = lies.about("GetAllNodeInfo", lie)
            wait_calls(head, 2)
            wait_said(cluster, complaint)
            assert sidecar.get("/readyz").status == 200
        assert (head.drains, cluster.removed, failed_checks(sidecar)) == ([pod], [], set())

        head.tamper = None
        cluster.finish_rollout()


def test_no_drain_begins_while_the_list_of_actors_is_endless(cluster, head, binary):
    actors = lies.endless(lambda node: field(9, field(1, node)))
    head.tamper = lies.about("GetAllActorInfo", actors)
    with cluster.raywarden(binary, wrap=CAPPED) as sidecar:
        cluster.wait_adopted()
        cluster.roll()
        wait_said(cluster, "ask GCS for its actors: it names more than 20000 nodes")
        assert (head.drains, failed_checks(sidecar)) == ([], set())

        head.tamper = None
        cluster.finish_rollout()


def test_list_that_names_no_node_releases_no_worker(cluster, head, binary):
    with cluster.raywarden(binary) as sidecar:
        pod = begin_rollout(cluster)
        for lie in lies.HOLLOW.values():
            head.tamper = lies.about("GetAllNodeInfo", lie)
            wait_calls(head, 4)
        assert (head.drains, cluster.removed) == ([pod], [])

        head.tamper = None
        cluster.finish_rollout()
        wait_ready(sidecar)


def test_fields_of_a_later_ray_are_passed_over(cluster, head, binary):
    news = field(90, bytes(1 << 16)) + field(91, 2**63)
    head.tamper = lambda _, answer: reply_with(news + answer + news)
    with cluster.raywarden(binary) as sidecar:
        begin_rollout(cluster)
        cluster.finish_rollout()
        assert failed_checks(sidecar) == set()


def is_plain(text):
    return text.isascii() and text.replace("\n", "").isprintable()


def strings_in(value):
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return [string for part in parts for string in strings_in(part)]
    return [value] if isinstance(value, str) else []


def output_of(*argv, env):
    done = subprocess.run(argv, env=env, capture_output=True, timeout=90)
    return (done.stdout + done.stderr).decode("latin-1")


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_hostile_text_from_ray_stays_text_and_its_token_stays_secret(
    kube, head, binary, log_format
):
    env = {"RAY_AUTH_TOKEN": TOKEN, "RAY_AUTH_MODE": "token", "RAY_ADDRESS": f"{head.ip}:6379"}
    head.token, head.version = TOKEN, HOSTILE
    head.add_node("stranger", "10.0.0.1").hostname = HOSTILE
    settings = {"when": "always", "drain-timeout": "1s"}
    with (
        FakeCluster(kube, head, workers=2, busy=True, settings=settings) as cluster,
        cluster.raywarden(binary, f"--log-format={log_format}", env=env) as sidecar,
    ):
        for pod in cluster.workers:
            head.change(pod, actor=HOSTILE)
        pod = begin_rollout(cluster)
        wait_said(cluster, "is still held by 1 actor")
        until("the Event", lambda: "1 actor" in json.dumps(kube.items("events", cluster.namespace)))

        def look():
            stored = strings_in([cluster.get(), kube.items("events", cluster.namespace)])
            assert [each for each in stored if "[2J" in each and not each.isprintable()] == []
            pages = [sidecar.get(route).body for route in ("/metrics", "/readyz?verbose")]
            commands = [["probe", "--ray-host", head.ip, "-o", form] for form in ("table", "json")]
            commands.append(["drain", pod, "--timeout", "1s"])
            return stored + pages + [output_of(binary, *each, env=env) for each in commands]

        said = look()
        head.token = "another"  # the fake's refusal quotes the token that it was offered
        wait_said(cluster, "does not accept raywarden's token")
        said += look()
        assert sidecar.get("/readyz").status == 200

        lines = sidecar.log().splitlines()
        if log_format == "json":
            said += strings_in([json.loads(line) for line in lines])
        else:
            assert all(line.startswith("time=") for line in lines)
            assert any(r"1 actor (a\"\\  ?[2J???(%n} x=y)" in line for line in lines)
        assert any('waiting for 1 actor (a"\\  ?[2J???(%n} x=y)\n' in each for each in said)
        assert [each for each in said + lines if TOKEN in each or not is_plain(each)] == []

        head.token = TOKEN
        cluster.finish_rollout()
        cluster.check_promises()
