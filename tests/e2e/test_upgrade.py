"""A RayService is upgraded in place, under traffic. Its two workers have no room to spare."""

import secrets
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from e2e.conftest import CLUSTERS
from e2e.harness import inject, manifest, moves
from e2e.harness.console import ip_of
from e2e.harness.group import Group, has_version, names
from e2e.harness.service import IN_PLACE, Clients, Service, example
from e2e.harness.wait import until
from e2e.test_inject_live import needs_kuberay

pytestmark = [pytest.mark.long, needs_kuberay]
SURGE = {"raywarden/max-surge": "1"}


def ask(kind, answer, address):
    with urllib.request.urlopen(f"http://{address}:8000/?kind={kind}", timeout=90) as reply:
        assert reply.read().decode() == answer


REQUESTS = [partial(ask, "short", "short"), partial(ask, "long", "long")]
REQUESTS.append(partial(ask, "streamed", "0 1 2 3 4 5 6 7 8 9 "))


@pytest.fixture(scope="module")
def shared(request, bed, binary, operator):
    made = Service(bed, binary, example(bed, "movable", 2, ray_actor_options={"num_cpus": 2}))
    request.config.stash.setdefault(CLUSTERS, []).append(made)
    made.wait_serving()
    yield made
    request.config.stash[CLUSTERS].remove(made)
    made.delete()


def configure(service, settings):
    service.settings.clear()
    service.settings.update(settings)
    service.apply()


@pytest.fixture
def service(shared):
    configure(shared, IN_PLACE)
    shared.raywarden("rollout", "status")
    shared.wait_serving()
    return shared


@contextmanager
def traffic(service, fewest, peak):
    clients = Clients(service, *REQUESTS)
    try:
        yield
        outcome = clients.finish()
    finally:
        clients.stop()
    assert outcome.answered
    assert (outcome.failures, outcome.peak_workers) == ([], peak)
    assert fewest in (None, outcome.fewest_replicas)
    assert service.events("WorkCutShort") == []
    assert len(service.kube.items("rayclusters", service.namespace)) == 1


def wait_upgraded(service, old, version):
    service.raywarden("rollout", "status")
    assert service.replica_states() == ["RUNNING"] * 2
    assert all(has_version(pod, version) for pod in service.workers())
    service.wait_serving(instead_of=old)


def test_a_template_waits_until_the_service_asks_and_then_heeds_its_settings(shared):
    service, group = shared, Group(shared)
    assert "rayservices" not in service.kubectl("get", "roles", "-o", "yaml")
    service.wait_condition("HeadServicesReady", True, "Ready")
    old = service.apply_version("1")
    assert "annotate the service raywarden/upgrade" in service.raywarden("status")
    assert "template that differs" in service.raywarden("rollout", "status", code=1)

    with traffic(service, 1, 2), ThreadPoolExecutor() as pool:
        configure(service, IN_PLACE | {"raywarden/canary": "1", "raywarden/paused": "true"})
        group.wait_says("Paused")
        assert group.drained() == []
        # A proxy prefers its own worker's replica, which Serve would kill 20 s after stopping it.
        slow = [pool.submit(ask, "35", "35", ip_of(pod)) for pod in old]
        assert "rayservice/example resumed" in service.raywarden("rollout", "resume")
        service.wait_replica("STOPPING")
        assert [each.result() for each in slow] == [None, None]
        assert "Canary:" in service.raywarden("rollout", "status")
        assert service.replica_states() == ["RUNNING"] * 2
        assert len(group.deleted()) == 1
        service.raywarden("rollout", "promote")
        wait_upgraded(service, old, "1")
    assert sorted(group.deleted()) == sorted(names(old))
    assert "rayservices" in service.raywarden("attach", "--image=any")


def test_a_change_of_the_head_is_named_and_none_of_the_spec_is_applied(service):
    before, spec = service.get()["spec"], inject.unwrap(service.spec)
    manifest.head(spec)["rayStartParams"]["memory"] = service.group["rayStartParams"]["memory"] = (
        "1"
    )
    service.apply()
    service.wait_condition("WorkersUpToDate", False, "Unsupported", "changes headGroupSpec")
    assert service.get()["spec"] == before

    del manifest.head(spec)["rayStartParams"]["memory"], service.group["rayStartParams"]["memory"]
    service.apply()
    service.wait_condition("WorkersUpToDate", True, "UpToDate")


@pytest.mark.parametrize(
    ("change", "settings", "says", "fewest"),
    [
        ({"image": "ray:absent", "imagePullPolicy": "Never"}, {}, "ErrImageNeverPull", 1),
        ({"VERSION": "broken"}, {}, "the weights are missing", 1),
        (
            {"VERSION": "broken"},
            SURGE | {"raywarden/max-unavailable": "0"},
            "the weights are missing",
            2,
        ),
    ],
    ids=["a bad image", "a model that fails to load", "the same on a surge"],
)
def test_it_stops_at_the_first_worker_and_the_old_manifest_recovers(
    service, change, settings, says, fewest
):
    group, good = Group(service), inject.dump([service.spec])
    drained, old = len(group.drained()), service.workers()
    with traffic(service, fewest, 1 + fewest):
        service.group["maxReplicas"] = 3
        container = manifest.container(service.group)
        container.update(change) if "image" in change else manifest.set_env(container, **change)
        configure(service, IN_PLACE | settings | {"raywarden/progress-deadline": "20s"})
        service.wait_condition("WorkersUpToDate", False, "ProgressDeadlineExceeded", says, 180)
        assert len(group.drained()) == drained + 1

        (service.spec,) = inject.parse(good)
        configure(service, IN_PLACE | settings)
        service.wait_condition("WorkersUpToDate", True, "UpToDate", seconds=180)
        service.wait_serving()
    assert len(set(names(old)) & set(group.names())) == 1


@pytest.mark.parametrize("victim", ["raywarden", "the mover", "the controller", "the operator"])
def test_a_death_at_each_step_fails_no_request_and_the_upgrade_resumes(service, operator, victim):
    kill = {
        "raywarden": moves.kill_raywarden,
        "the mover": moves.kill_the_mover,
        "the controller": moves.kill_the_controller,
        "the operator": lambda _: operator.kill_and_restart(),
    }[victim]
    group, version = Group(service), secrets.token_hex(2)
    deleted = len(group.deleted())
    # A new controller finds one replica too many, and stops any. Requests then wait for the next.
    with traffic(service, None if victim == "the controller" else 1, 2):
        old = service.apply_version(version)
        steps = [
            lambda: group.wait_says("RollingOut"),
            lambda: service.wait_replica("STOPPING"),
            lambda: until("a deletion", lambda: len(group.deleted()) > deleted),
            lambda: group.wait_says("RollingOut", "waiting for a Serve replica"),
            lambda: until("the last deletion", lambda: len(group.deleted()) > deleted + 1, 180),
        ]
        for wait in steps:
            wait()
            kill(service)
        service.wait_serving(instead_of=old)
        wait_upgraded(service, old, version)
    assert len(group.deleted()) == deleted + 2


def test_with_a_surge_no_replica_is_stopped_before_its_successor_runs(service):
    service.group["maxReplicas"] = 3
    configure(service, IN_PLACE | SURGE)
    with traffic(service, 2, 3):
        wait_upgraded(service, service.apply_version("surged"), "surged")


def test_the_operator_may_overwrite_the_cluster_in_mid_surge(service):
    service.group["maxReplicas"] = 3
    configure(service, IN_PLACE | SURGE)
    clients = Clients(service, *REQUESTS)
    old = service.apply_version("2")
    service.wait_replica("PENDING_MIGRATION")

    service.annotate({"ray.io/kuberay-version": "v1.0.0"})  # as after an upgrade of the operator
    until(
        "the overwrite", lambda: "v1.0.0" not in service.get()["metadata"]["annotations"].values()
    )

    wait_upgraded(service, old, "2")
    outcome = clients.finish()
    assert (outcome.failures, outcome.fewest_replicas > 0) == ([], True)
    assert service.events("WorkCutShort") == []
