"""Which actors are asked to exit, and when."""

from types import SimpleNamespace

import pytest

from agent.mover import actors
from agent.mover.moved import Moved
from mover.fakes import FakeCluster


class FakeWorkers:
    """The actors' processes, and the clock."""

    def __init__(self):
        self.now, self.asked, self.between_calls = 1000.0, [], True
        self.stats = SimpleNamespace(num_owned_objects=0, num_owned_actors=0)

    def monotonic(self):
        return self.now

    def allow_exit(self):
        return self.between_calls


@pytest.fixture
def workers(monkeypatch):
    fake = FakeWorkers()
    monkeypatch.setattr(actors, "time", fake)
    monkeypatch.setattr(actors, "Calls", lambda _: fake)
    monkeypatch.setattr(actors, "ask_to_exit", lambda actor: fake.asked.append(actor.id))
    return fake


@pytest.fixture
def cluster():
    return FakeCluster("old", "new")


def one_pass(mover, cluster, *ordered, hurry=False):
    mover.follow(cluster, list(ordered), {"old": hurry})
    mover.restart(cluster)


def test_actors_that_are_about_to_be_killed_do_not_take_turns(workers, cluster):
    both = [cluster.add(key, "old", "Scorer", max_restarts=-1) for key in "ab"]
    one_pass(actors.Actors(Moved(), []), cluster, *both, hurry=True)
    assert workers.asked == ["a", "b"]


def test_one_of_a_class_is_restarted_at_a_time(workers, cluster):
    first, second = (cluster.add(key, "old", "Scorer", max_restarts=-1) for key in "ab")
    mover = actors.Actors(Moved(), [])
    for _ in range(2):
        one_pass(mover, cluster, first, second)
    assert workers.asked == ["a"]

    cluster.add("a", "new", "Scorer", max_restarts=-1).row.address.worker_id = b"anew"
    one_pass(mover, cluster, second)
    assert workers.asked == ["a", "b"]
    assert [(each["class"], each["count"]) for each in mover.moved.entries] == [("Scorer", 1)]


@pytest.mark.parametrize(("reason", "counts"), [("REF_DELETED", []), ("WORKER_DIED", [0])])
def test_an_actor_that_its_owner_drops_has_not_failed_to_come_back(
    monkeypatch, workers, cluster, reason, counts
):
    death = {"actor_died_error_context": {"reason": reason}}
    actor = cluster.add("a", "old", "Scorer", max_restarts=-1, death_cause=death)
    reply = SimpleNamespace(actor_table_data=actor.row)
    monkeypatch.setattr(actors.rpc, "gcs", lambda *_, **__: reply)
    mover = actors.Actors(Moved(), [])
    one_pass(mover, cluster, actor)

    del cluster.actors["a"]
    one_pass(mover, cluster)
    assert [each["count"] for each in mover.moved.entries] == counts


@pytest.mark.parametrize(("inherited", "asked"), [([], ["a"]), (["other"], [])])
def test_only_a_restart_that_a_mover_began_is_waited_for(workers, cluster, inherited, asked):
    cluster.add("other", "new", "Scorer").state = "RESTARTING"
    actor = cluster.add("a", "old", "Scorer", max_restarts=-1)
    one_pass(actors.Actors(Moved(), inherited), cluster, actor)
    assert workers.asked == asked


@pytest.mark.parametrize(("version", "asked"), [((2, 60), ["a", "b"]), ((2, 59), ["a"])])
def test_actors_that_ray_data_has_idled_go_at_once(monkeypatch, workers, cluster, version, asked):
    monkeypatch.setattr(actors.rpc, "VERSION", version)
    cluster.nodes["old"].draining = True
    fields = {"max_restarts": -1, "module": "ray.data._internal"}
    pool = [cluster.add(key, "old", "MapWorker(Map(f))", **fields) for key in "ab"]
    one_pass(actors.Actors(Moved(), []), cluster, *pool)
    assert workers.asked == asked


def test_an_actor_is_asked_again_only_after_the_same_checks(workers, cluster):
    mover = actors.Actors(Moved(), [])
    one_pass(mover, cluster, cluster.add("a", "old", "Scorer", max_restarts=-1))
    workers.now += actors.ASK_AGAIN_S + 1

    workers.between_calls = False
    one_pass(mover, cluster)
    workers.between_calls, workers.stats.num_owned_objects = True, 1
    one_pass(mover, cluster)
    assert workers.asked == ["a"]
    assert "owns objects" in mover.errors["old"]

    workers.stats.num_owned_objects = 0
    one_pass(mover, cluster)
    assert workers.asked == ["a", "a"]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"max_restarts": 0}, "would not restart"),
        ({"max_restarts": -1, "required_resources": {"node:old": 0.1}}, "no other node"),
    ],
)
def test_an_order_to_restart_what_would_not_come_back_is_refused(workers, cluster, fields, error):
    mover = actors.Actors(Moved(), [])
    one_pass(mover, cluster, cluster.add("a", "old", "Scorer", **fields))
    assert workers.asked == []
    assert error in mover.errors["old"]
