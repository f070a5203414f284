"""What moves with a replica, whether it has room, and what Serve's controller is told."""

from types import SimpleNamespace

import pytest

from agent.mover import needs, room, serve
from agent.mover.inventory import Inventory
from agent.mover.replicas import Units
from mover.fakes import FakeCluster


@pytest.fixture(autouse=True)
def _no_gcs(monkeypatch):
    monkeypatch.setattr(needs, "named_spec", lambda *_: None)


def inventory_of(cluster, parents=None):
    return Inventory(cluster, Units(cluster, parents or {}), parents or {})


def test_all_that_ends_with_a_replica_is_its_own_and_nothing_else():
    cluster = FakeCluster("a", "b")
    group = cluster.add_group("SERVE_REPLICA::app#Model#r", "a", "b")
    cluster.add("grandchild", "b", "Cache", owner="child")
    cluster.add_replica("r", "a", group)
    cluster.add("child", "a", "Tokenizer", owner="r")
    cluster.add("bundled", "b", "RayWorkerWrapper", group, owner="unknown")
    cluster.add("engines", "a", "Worker", owner="engine")
    cluster.add("detached", "a", "Store", owner="r", is_detached=True)
    cluster.add("stranger", "a", "Other", cluster.add_group("mine", "a"), owner="job")
    inventory = inventory_of(cluster, {b"engine": "r", b"job": ""})

    others = {key for key, each in cluster.actors.items() if inventory.kind_of(each) != "replica"}
    assert others == {"detached", "stranger"}
    report = inventory.of_node(cluster.nodes["b"], [], {})
    assert report["bundles"] == 1


def test_a_driver_is_serves_only_once_it_is_known_to_be():
    cluster = FakeCluster("a")
    cluster.add_replica("r", "a")
    processes = [
        SimpleNamespace(worker_type=1, worker_id=key, actor_id=b"")
        for key in (b"engine", b"job", b"new")
    ]
    report = inventory_of(cluster, {b"engine": "r", b"job": ""}).of_node(
        cluster.nodes["a"], processes, {}
    )
    assert (report["serve_drivers"], report["unknown_drivers"]) == (1, 1)


@pytest.mark.parametrize(("cpus", "verdict"), [(2, "free"), (1, "none")])
def test_a_gang_that_spans_leaving_workers_needs_its_room_once(cpus, verdict):
    cluster = FakeCluster("a", "b", "new", cpus=cpus)
    group = cluster.add_group("SERVE_GANG::app#Model", "a", "b")
    for node in "ab":
        cluster.add_replica(f"r{node}", node, group)
        cluster.nodes[node].draining = True
    inventory = inventory_of(cluster)

    leaving = {node: inventory.needs_on(cluster.nodes[node], migrating=False) for node in "ab"}
    fits = room.judge(cluster, [], leaving)
    assert [list(fits[node].values()) for node in "ab"] == [[verdict], [verdict]]


def test_serve_is_told_only_of_replicas_that_it_would_leave_alone():
    cluster = FakeCluster("a", "b")
    cluster.add_replica("r", "a", cluster.add_group("SERVE_REPLICA::app#Model#r", "a", "b"))
    units = Units(cluster, {})
    assert serve.remote_parts(cluster, units, {"b": 1}) == {"r": "b"}
    assert serve.remote_parts(cluster, units, {"a": 1, "b": 1}) == {}
