"""What keeps a head, and that one which is found busy is opened again."""

import signal
from unittest.mock import Mock, call

import pytest

from agent.mover import doors, head, helpers, porter
from mover.fakes import FakeCluster

SERVE = {"ray_namespace": "serve", "module": "ray.serve._private"}


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(helpers, "ask", lambda *_: [["app", "Model"]])
    cluster = FakeCluster("head", "worker")
    cluster.add("own", "head", "JobSupervisor", name=head.SUPERVISOR + head.OWN_JOB)
    cluster.add("stats", "head", "_StatsActor", module="ray.data", is_detached=True)
    return cluster


def keeping(cluster, survives):
    return list(head.Head(cluster, "head", survives).actors())


@pytest.mark.parametrize("node", ["head", "worker"])
@pytest.mark.parametrize("survives", [False, True])
def test_with_redis_only_what_is_on_the_head_keeps_it(cluster, node, survives):
    cluster.add("job", node, "JobSupervisor", name=head.SUPERVISOR + "train")
    cluster.add("mine", node, "Counter")
    kept = node == "head" or not survives
    assert keeping(cluster, survives) == ["the job train", "the actor Counter"] * kept


def test_serve_survives_only_with_its_replicas_and_a_proxy_on_workers(cluster):
    cluster.add("c", "head", "ServeController", name="SERVE_CONTROLLER_ACTOR", **SERVE)
    cluster.add("p", "head", "ProxyActor", name="SERVE_PROXY_ACTOR-1", **SERVE)
    cluster.add_replica("r", "worker")
    assert keeping(cluster, False) == ["the Serve application app"]
    assert keeping(cluster, True) == ["Serve, whose only proxy is on it"]
    cluster.add("q", "worker", "ProxyActor", name="SERVE_PROXY_ACTOR-2", **SERVE)
    assert keeping(cluster, True) == []
    cluster.add_replica("s", "head")
    assert keeping(cluster, True) == ["a replica of app:Model on it"]


@pytest.mark.parametrize("last_look", ["", "the job late", TimeoutError()])
def test_the_doors_stay_shut_only_if_the_last_look_finds_nothing(monkeypatch, cluster, last_look):
    door = Mock()
    monkeypatch.setattr(doors, "find", lambda: [door])
    monkeypatch.setattr(doors.subprocess, "Popen", porter_process := Mock())
    monkeypatch.setattr(head, "look", lambda: cluster)
    monkeypatch.setattr(head.Head, "work", Mock(side_effect=["", last_look]))
    monkeypatch.setattr(head.ray, "get_runtime_context", lambda: Mock(get_node_id=lambda: "head"))
    report = head.Closer().follow(cluster, {"id": "head", "survives": False, "close": True})
    assert report["closed"] == ("" if last_look else "head")
    assert bool(report["work"]) == door.resume.called == bool(last_look)
    assert porter_process.return_value.kill.called == bool(last_look)


@pytest.mark.parametrize(
    ("report", "opened"),
    [
        ({}, True),
        ({"head": {"closed": ""}}, True),
        ({"head": {"closed": "the last head"}}, True),
        ({"head": {"closed": "head"}}, False),
    ],
)
def test_the_porter_opens_the_doors_unless_this_head_is_said_to_be_closed(
    monkeypatch, report, opened
):
    monkeypatch.setattr(porter, "ray", Mock())
    monkeypatch.setattr(porter, "internal_kv", Mock())
    monkeypatch.setattr(porter.loop, "read", lambda _: report)
    monkeypatch.setattr(porter.os, "kill", kill := Mock())
    porter.main("gcs:6379", "head", "7", "8")
    assert kill.mock_calls == [call(7, signal.SIGCONT), call(8, signal.SIGCONT)] * opened
