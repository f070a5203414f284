"""Replacing busy workers. The control, with no raywarden, is in test_operator.py."""

from e2e.harness import manifest, processes
from e2e.harness.cluster import annotation, is_serving
from e2e.harness.load import busy_workers, held_workers, release
from e2e.harness.wait import until
from testbed.kube import name_of

ROLLOUT_SECONDS = 240
# A fake of the workers' hook: it waits for a drain, but begins none.
WAIT_FOR_RAYLET_TO_END = "while ps -C raylet -o stat= | grep -qv Z; do sleep 0.2; done"


def wait_rolled(cluster):
    cluster.wait_condition("WorkersUpToDate", True, "UpToDate", seconds=ROLLOUT_SECONDS)
    cluster.wait_settled()
    until("an empty list", lambda: "scaleStrategy" not in manifest.group(cluster.get()))


def assert_each_replaced_once(cluster, head, old):
    assert sorted(cluster.history.deleted()) == sorted(map(name_of, old))
    assert len(cluster.history.created()) == 1 + 2 * len(old)
    assert name_of(cluster.head()) == name_of(head)
    assert cluster.head()["status"]["containerStatuses"][0]["restartCount"] == 0
    for pod in cluster.workers():
        assert {"name": "VERSION", "value": "2"} in pod["spec"]["containers"][0]["env"]
        assert annotation(pod, "raywarden/revision") != annotation(old[0], "raywarden/revision")


def open_workers(pods):
    workers = (pod for pod in pods if pod["metadata"]["labels"]["ray.io/node-type"] == "worker")
    return sum(is_serving(pod) and not annotation(pod, "raywarden/drain") for pod in workers)


def test_template_change_replaces_busy_workers_one_by_one_and_loses_no_task(create):
    cluster = create(manifest.example(workers=3))
    cluster.wait_settled()
    head, old = cluster.head(), cluster.workers()

    with busy_workers(cluster) as load:
        start = len(cluster.history.events)
        cluster.change_template()
        cluster.wait_condition("WorkersUpToDate", False, "RollingOut")
        wait_rolled(cluster)
        outcome = load.finish()

    assert outcome.lost == []
    assert set(outcome.finished) >= set(map(name_of, old))
    assert_each_replaced_once(cluster, head, old)
    assert min(map(open_workers, cluster.history.moments()[start:])) == 2


def test_killing_raywarden_mid_rollout_loses_no_task_and_replaces_no_pod_twice(create):
    cluster = create(manifest.example(workers=3))
    cluster.wait_settled()
    head, old = cluster.head(), cluster.workers()

    with held_workers(cluster) as load:
        cluster.change_template()
        (first,) = until("a drain", lambda: cluster.history.annotated("raywarden/drain"))
        processes.kill(head, "raywarden")
        until("raywarden to restart", lambda: cluster.sidecar_restarts() == 1)
        cluster.wait_pods_ready()
        cluster.wait_condition("WorkersDraining", True, "Draining", saying=first)
        assert cluster.history.annotated("raywarden/drain") == [first]
        assert cluster.history.deleted() == []

        release(next(pod for pod in old if name_of(pod) == first))
        until("the first deletion", cluster.history.deleted)
        processes.kill(head, "raywarden")
        for pod in old:
            if name_of(pod) != first:
                release(pod)
        wait_rolled(cluster)
        outcome = load.finish()

    assert outcome.lost == []
    assert sorted(outcome.finished) == sorted(map(name_of, old))
    assert cluster.sidecar_restarts() == 2
    assert_each_replaced_once(cluster, head, old)


def test_a_pod_listed_by_someone_else_is_drained(create):
    spec = manifest.example(workers=1)
    hook = {"exec": {"command": ["bash", "-c", WAIT_FOR_RAYLET_TO_END]}}
    manifest.container(manifest.group(spec))["lifecycle"] = {"preStop": hook}
    manifest.pod_spec(manifest.group(spec))["terminationGracePeriodSeconds"] = 600
    cluster = create(spec)
    cluster.wait_settled()
    (pod,) = cluster.workers()

    with held_workers(cluster) as load:
        cluster.list_for_deletion(name_of(pod))
        cluster.wait_condition("WorkersDraining", True, "Draining", saying=name_of(pod))
        release(pod)
        outcome = load.finish()

    assert outcome == ([name_of(pod)], [])
    # Only a drain ends the raylet, and so the hook, before the grace period does.
    until("the pod to go", lambda: name_of(pod) not in map(name_of, cluster.workers()))
    until("an empty list", lambda: "scaleStrategy" not in manifest.group(cluster.get()))
    cluster.wait_condition("WorkersDraining", False, "NoDrains")
