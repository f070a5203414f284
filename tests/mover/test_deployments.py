"""What is said of Serve's deployments, and what the mover changes in a fake of its controller."""

import time
from enum import Enum
from types import SimpleNamespace

import pytest

from agent.mover import visits
from agent.mover.deployments import Deployments
from agent.mover.replicas import Units
from mover.fakes import FakeCluster

State = Enum("State", {each: each for each in (*visits.SERVING, "STARTING", "STOPPING")}, type=str)


def name(key):
    return f"SERVE_REPLICA::app#Model#{key}"


class FakeReplica:
    def __init__(self, key, node, state="RUNNING"):
        self.actor_id, self._actor = key, SimpleNamespace(actor_id=key, _node_id=node)
        self.actor_details = SimpleNamespace(state=State(state))
        self.replica_id = SimpleNamespace(to_full_id_str=lambda: name(key))

    @property
    def actor_node_id(self):
        return self._actor._node_id


class FakeDeployment:
    def __init__(self, *replicas, chosen=()):
        config = SimpleNamespace(user_configured_option_names=chosen)
        self._replicas = SimpleNamespace(get=lambda: replicas)
        self._target_state = SimpleNamespace(
            target_num_replicas=2, info=SimpleNamespace(deployment_config=config)
        )
        self.curr_status_info = SimpleNamespace(message="")

    def migrate_replicas_on_draining_nodes(self, draining):
        """Gives the deadline that each replica has."""
        return [draining.get(each.actor_node_id) for each in self._replicas.get()]

    def tell(self, parts=None, stops=(), finishing=None):
        key = Enum("Key", "Model").Model
        key.app_name = "app"
        manager = SimpleNamespace(_deployment_states={key: self})
        proxies = SimpleNamespace(_proxy_states={})
        controller = SimpleNamespace(deployment_state_manager=manager, proxy_state_manager=proxies)
        return visits.tell_controller(controller, None, parts or {}, stops, finishing or {})[0]


def test_a_change_to_the_controller_is_undone_or_lapses(monkeypatch):
    replica = FakeReplica("r", "a")
    deployment = FakeDeployment(replica)
    untouched = dict(vars(deployment))

    assert deployment.tell({"r": "b"})["app/Model"]["states"] == {name("r"): "RUNNING"}
    assert deployment.migrate_replicas_on_draining_nodes({"b": 1}) == [1]
    assert replica.actor_node_id == "a"
    deployment.tell()
    assert vars(deployment) == untouched

    monkeypatch.setattr(visits, "LEASE_S", -1)
    deployment.tell({"r": "b"})
    assert deployment.migrate_replicas_on_draining_nodes({"b": 1}) == [None]
    assert vars(deployment) == untouched


@pytest.mark.parametrize(
    ("third", "floor", "deadlines"),
    [
        ("RUNNING", 1, [0, 0, None]),
        ("RUNNING", 2, [0, 9, None]),
        ("STARTING", 1, [0, 9, None]),
        ("STOPPING", 2, [9, 9, None]),
    ],
)
def test_the_floor_is_kept_by_the_replicas_that_serve_at_that_moment(third, floor, deadlines):
    deployment = FakeDeployment(
        FakeReplica("1", "a"), FakeReplica("2", "b"), FakeReplica("3", "c", third)
    )
    deployment.tell(stops=[(["1"], floor), (["2"], floor)])
    assert deployment.migrate_replicas_on_draining_nodes({"a": 9, "b": 9}) == deadlines


@pytest.mark.parametrize(
    ("chosen", "spared"), [((), True), (("graceful_shutdown_timeout_s",), False)]
)
def test_a_stopping_replica_may_finish_unless_the_user_has_set_a_limit(chosen, spared):
    replica = FakeReplica("r", "a", "STOPPING")
    replica._shutdown_deadline = 1
    FakeDeployment(replica, chosen=chosen).tell(finishing={"r": 2**50})
    assert (time.time() < replica._shutdown_deadline <= time.time() + visits.LEASE_S) == spared


def learn(deployments, cluster, target=3, message="Traceback\nValueError: no\n", **states):
    facts = {"target": target, "message": message}
    facts["states"] = {name(key): state for key, state in states.items()}
    deployments.learn(cluster, {"app/Model": facts})
    return [(each["node"], each["message"]) for each in deployments.starting.values()]


def test_a_failing_replica_keeps_its_node_until_another_one_runs():
    cluster, deployments = FakeCluster("old", "new"), Deployments([])
    assert learn(deployments, cluster, message="of last week", a="RUNNING", b="STARTING") == [
        ("", "")
    ]
    cluster.add_replica("b", "new")
    assert learn(deployments, cluster, a="RUNNING", b="STARTING") == [("new", "ValueError: no")]

    deployments = Deployments(list(deployments.starting.values()))
    deployments.expire()
    assert learn(deployments, cluster, a="RUNNING", c="STARTING") == [("new", "ValueError: no")]
    assert learn(deployments, cluster, a="RECOVERING", c="RECOVERING") == [
        ("new", "ValueError: no")
    ]
    assert learn(deployments, cluster, a="RUNNING", c="STARTING") == [("new", "ValueError: no")]
    assert learn(deployments, cluster, a="RUNNING", c="RUNNING") == [("", "")]
    assert learn(deployments, cluster, target=2, a="RUNNING", c="RUNNING") == []
    assert learn(deployments, cluster, b="STARTING") == []


def test_what_a_mover_saw_long_ago_is_forgotten():
    deployments = Deployments([{"name": "app/Model", "at": time.time() - 3600}])
    deployments.expire()
    assert (deployments.starting, deployments.is_current()) == ({}, False)


def test_a_replica_that_the_controller_has_not_named_counts_as_serving():
    cluster, deployments = FakeCluster("a"), Deployments([])
    for key in "xyz":
        cluster.add_replica(key, "a")
    units = Units(cluster, {})
    fits = dict(zip(units.on(cluster.nodes["a"]), ["none", "avoided", "none"], strict=True))

    (report,) = deployments.report_on(cluster.nodes["a"], units, fits, True)
    assert (report["here"], "target" in report) == (3, False)
    learn(deployments, cluster, x="RUNNING", z="STARTING")
    assert deployments.report_on(cluster.nodes["a"], units, fits, True) == [
        {"name": "app/Model", "id": "x", "here": 2, "homeless": 1, "room": "avoided"}
        | {"target": 3, "serving": 1, "migrating": True}
    ]
