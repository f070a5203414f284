"""What raywarden relies on in the operator. Run against KubeRay's, these keep the stand-in true."""

import json

import pytest

from e2e.harness import manifest
from e2e.harness.console import console_in
from e2e.harness.wait import until
from testbed.kube import name_of, path

pytestmark = pytest.mark.long

REPLICA = "ray.io/worker-group-replica-name"


def without_ray(workers):
    """A cluster whose pods only sleep. They start at once, and take their whole grace to end."""
    spec = manifest.example(workers, sidecar=False)
    spec["metadata"]["annotations"] = {"ray.io/overwrite-container-cmd": "true"}
    for group in (manifest.head(spec), manifest.group(spec)):
        probe = {"exec": {"command": ["true"]}, "periodSeconds": 1}
        manifest.container(group).update(command=["sleep", "3600"], readinessProbe=probe)
    return spec


def test_listing_a_busy_worker_with_no_drain_loses_tasks(create):
    """The control for the rollout tests: the same load, and no raywarden."""
    cluster = create(manifest.example(workers=2, sidecar=False))
    cluster.wait_pods_ready()
    victim = name_of(cluster.workers()[0])

    with console_in(cluster) as ray:
        ray.start_load(cluster.workers(), ["large_result"])
        cluster.list_for_deletion(victim)
        until("the pod to go", lambda: victim not in map(name_of, cluster.workers()))
        outcome = ray.finish_load()

    assert outcome.lost
    assert outcome.finished
    assert manifest.group(cluster.get())["scaleStrategy"] == {"workersToDelete": [victim]}


def test_a_group_rests_until_its_deleted_pod_is_gone(create):
    spec = without_ray(workers=2)
    manifest.pod_spec(manifest.group(spec))["terminationGracePeriodSeconds"] = 600
    cluster = create(spec)
    cluster.wait_pods_ready()
    first, second = map(name_of, cluster.workers())

    cluster.list_for_deletion(first)
    until("a replacement beside the Terminating pod", lambda: len(cluster.workers()) == 3)
    cluster.list_for_deletion(first, second)
    cluster.edit(lambda c: manifest.add_group(c, "later", 1))
    until("the operator to pass the first group", lambda: cluster.workers("later"))
    assert cluster.history.deleted() == [first]

    cluster.kube.delete(path("pods", cluster.namespace, first, gracePeriodSeconds="0"))
    until("the second deletion", lambda: second in cluster.history.deleted())


def test_a_multi_host_replica_is_replaced_whole(create):
    spec = without_ray(workers=2)
    manifest.group(spec)["numOfHosts"] = 2
    cluster = create(spec)
    cluster.wait_pods_ready()
    replica = cluster.workers()[0]["metadata"]["labels"][REPLICA]
    hosts = [name_of(pod) for pod in cluster.pods(f"{REPLICA}={replica}")]

    cluster.list_for_deletion(hosts[0])
    until("two new pods", lambda: len(cluster.history.created()) == 7)

    assert sorted(cluster.history.deleted()) == hosts
    assert not set(hosts) & set(map(name_of, cluster.workers())), "replaced only once it is gone"


def test_status_keeps_what_others_wrote_except_state(create):
    cluster = create(without_ray(workers=2))
    cluster.wait_state("ready")
    theirs = {"type": "Theirs", "status": "True", "reason": "Set", "message": ""}
    theirs["lastTransitionTime"] = "2025-01-01T00:00:00Z"
    status = {"conditions": [theirs], "endpoints": {"theirs": "1"}, "state": "unhealthy"}
    patch = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": cluster.name}}
    apply = ("apply", "--server-side", "--force-conflicts", "--subresource=status", "-f-")
    cluster.kubectl(*apply, stdin=json.dumps(patch | {"status": status}))

    cluster.edit(lambda c: manifest.group(c).update(replicas=1))
    until("one worker", lambda: cluster.status().get("availableWorkerReplicas") == 1)
    cluster.wait_state("ready")

    assert cluster.condition("Theirs") == theirs
    assert cluster.status()["endpoints"]["theirs"] == "1"
    assert cluster.status()["head"]["serviceIP"] == cluster.head()["status"]["podIP"]


def test_recreate_and_suspension_delete_every_pod(create):
    spec = without_ray(workers=1)
    spec["spec"]["upgradeStrategy"] = {"type": "Recreate"}
    cluster = create(spec)
    cluster.wait_state("ready")
    before = set(map(name_of, cluster.pods()))

    cluster.change_template()
    until("every pod to be replaced", lambda: not before & set(map(name_of, cluster.pods())))

    cluster.edit(lambda c: c["spec"].update(suspend=True))
    cluster.wait_state("suspended")
    assert cluster.pods() == []


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_autoscaler_adds_a_worker_for_a_task(create, version):
    spec = manifest.example(sidecar=False)
    manifest.enable_autoscaler(spec, version)
    manifest.enable_token(spec)
    cluster = create(spec)
    cluster.wait_pods_ready()

    output = cluster.python("import ray; print(ray.get(ray.remote(lambda: 'ran').remote()))")

    assert "ran" in output.split()
    assert manifest.group(cluster.get())["replicas"] >= 1
