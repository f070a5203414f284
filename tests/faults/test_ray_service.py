"""An upgrade in place, with a fake RayService in a real API server."""

import copy
from contextlib import suppress

import pytest

from e2e.harness import manifest
from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from faults.scene import is_allowed, staying_ready, wait_complaint, wait_well
from testbed.apiserver import CRDS
from testbed.kube import ApiError, path

(ROLE, _) = manifest.load("rbac-upgrade.yaml")
(RULE,) = ROLE["rules"]
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
DEFINITION = {
    "metadata": {"name": "rayservices.ray.io"},
    "spec": {
        "group": "ray.io",
        "scope": "Namespaced",
        "names": {"kind": "RayService", "plural": "rayservices"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANYTHING}],
    },
}


def add_service(cluster, **settings):
    """It has a new template for the workers."""
    wanted = copy.deepcopy(cluster.get())
    manifest.set_env(manifest.container(manifest.group(wanted)), REVISION="1")
    service = {
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {
            "name": "example",
            "annotations": {f"raywarden/{k}": v for k, v in settings.items()},
        },
        "spec": {"upgradeStrategy": {"type": "None"}, "rayClusterConfig": wanted["spec"]},
        "status": {"activeServiceStatus": {"rayClusterName": cluster.name}},
    }

    def create():
        with suppress(ApiError):  # unless this test is the first
            cluster.kube.call("POST", CRDS, DEFINITION)
        with suppress(ApiError):  # until that is served
            return cluster.kube.create(cluster.namespace, service)

    until("the RayService", create)
    labels = {
        "ray.io/originated-from-crd": "RayService",
        "ray.io/originated-from-cr-name": "example",
    }
    cluster.kube.patch(cluster.url, {"metadata": {"labels": labels}})


@pytest.fixture
def idle(kube, head):
    with FakeCluster(kube, head, workers=2) as running:
        yield running
        running.check_promises()


def test_a_service_that_does_not_ask_needs_no_right_and_is_left_alone(idle, binary):
    add_service(idle)
    with idle.raywarden(binary) as sidecar:
        idle.wait_adopted()
        wait_well(sidecar)
        assert "rayservices" not in sidecar.log()

        idle.grant("rbac-upgrade.yaml")
        assert "differs" in idle.wait_reason("WorkersUpToDate", "ManagedByRayService")["message"]
        assert idle.get()["metadata"]["generation"] == 1


@pytest.mark.parametrize("verb", RULE["verbs"])
def test_a_missing_verb_is_named_and_the_upgrade_goes_on_with_it(idle, binary, verb):
    old = sorted(idle.workers)
    with idle.raywarden(binary):
        idle.wait_adopted()
    add_service(idle, upgrade="in-place")
    idle.annotate("upgrade", "in-place")
    idle.grant("rbac-upgrade.yaml")
    url, needed = path("roles", idle.namespace, ROLE["metadata"]["name"]), RULE | {"verbs": [verb]}
    until("the whole Role to hold", lambda: is_allowed(idle, needed))
    idle.kube.patch(url, {"rules": [RULE | {"verbs": list(set(RULE["verbs"]) - {verb})}]})
    until("the verb to go", lambda: not is_allowed(idle, needed))

    with idle.raywarden(binary) as sidecar, staying_ready(sidecar):
        wait_complaint(sidecar, f"Role lacks rayservices/{verb}; add the rule")
        assert idle.get()["metadata"]["generation"] == 1
        idle.kube.patch(url, {"rules": [RULE]})
        until("the old workers to go", lambda: sorted(idle.removed) == old)
        idle.wait_reason("WorkersUpToDate", "UpToDate")

    assert set(idle.workers.values()) == {1}
    assert idle.annotation("max-unavailable") == ""
    assert "f:workerGroupSpecs" not in str(
        [each for each in idle.get()["metadata"]["managedFields"] if each["manager"] == "raywarden"]
    )
