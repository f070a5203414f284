"""How many workers go at once, in which order, and by which means."""

from datetime import datetime, timedelta

import pytest

from e2e.harness import manifest
from e2e.harness.cluster import annotation, is_serving
from e2e.harness.group import has_version, names
from e2e.harness.observe import status_history
from e2e.harness.wait import until
from testbed.kube import condition, name_of, path

REPLICA = "ray.io/worker-group-replica-name"


def ready_unless_told(spec):
    probe = "test ! -e /tmp/broken && : </dev/tcp/127.0.0.1/52365"
    manifest.container(spec)["readinessProbe"] = {
        "exec": {"command": ["bash", "-c", probe]},
        "periodSeconds": 1,
        "timeoutSeconds": 10,
        "failureThreshold": 2,
    }


@pytest.mark.long
def test_broken_workers_go_first_then_idle_ones(cluster, ray, add_group):
    group = add_group(3, ready_unless_told)
    busy, idle, broken = group.wait_up()
    ray.hold(busy)
    cluster.kubectl("exec", name_of(broken), "--", "touch", "/tmp/broken")
    until("an unready worker", lambda: not all(map(is_serving, group.pods())))
    start = len(cluster.history.events)

    group.change_template()
    group.wait_drained(3)

    assert group.drained() == names([broken, idle, busy])
    assert min(group.open_counts(start)) == 2
    ray.finish(busy)


def test_a_percentage_rounds_down_and_a_disruption_budget_binds_first(cluster, ray, add_group):
    group = add_group(3, max_unavailable="90%")
    old = group.wait_up()
    ray.hold(*old)
    url = path("poddisruptionbudgets", cluster.namespace, group.name)
    spec = {"minAvailable": 3, "selector": {"matchLabels": {"ray.io/group": group.name}}}
    budget = {"kind": "PodDisruptionBudget", "metadata": {"name": group.name}, "spec": spec}
    cluster.kube.create(cluster.namespace, budget)

    def begun_while_no_more_may(count):
        draining = group.wait_drained(count)
        # raywarden acts on a plan before it reports a later one, so this report is a barrier.
        group.configure(drain_timeout=f"{count}h")
        mark = datetime.fromisoformat(annotation(draining[0], "raywarden/drain")[3:])
        until_when = (mark + timedelta(hours=count)).strftime("%FT%TZ")
        cluster.wait_condition("WorkersDraining", True, saying=f"running tasks until {until_when}")
        return len(group.drained())

    group.change_template()
    group.wait_says("DisruptionBudget", f"PodDisruptionBudget {group.name}")
    assert group.drained() == []

    cluster.kube.patch(url, {"spec": {"minAvailable": 2}})
    assert begun_while_no_more_may(1) == 1
    cluster.kube.delete(url)
    assert begun_while_no_more_may(2) == 2
    assert group.deleted() == []


def test_a_surge_keeps_every_replica_available_and_honours_min_ready(cluster, ray, add_group):
    group = add_group(2, max_surge="1", min_ready="3s")
    old = group.wait_up()
    ray.hold(*old)
    start = len(cluster.history.events)

    group.change_template()
    (first,) = group.wait_drained(1)
    (extra,) = (pod for pod in group.pods() if name_of(pod) not in names(old))
    assert group.spec()["replicas"] == 3
    ready_at = datetime.fromisoformat(condition(extra, "Ready")["lastTransitionTime"])
    marked_at = datetime.fromisoformat(annotation(first, "raywarden/drain")[3:])
    assert marked_at - ready_at >= timedelta(seconds=3)

    ray.finish(first)
    ray.finish(*group.wait_drained(2))
    group.wait_replaced(old)

    assert group.spec()["replicas"] == 2
    assert len(group.created()) == 4
    assert min(group.open_counts(start)) == 2


@pytest.mark.long
def test_a_surge_that_cannot_be_scheduled_is_given_up(cluster, ray, add_group):
    def one_to_a_node(spec):
        manifest.container(spec)["ports"] = [{"containerPort": 7777, "hostPort": 7777}]

    group = add_group(1, one_to_a_node, max_surge="1", progress_deadline="30s")
    (old,) = group.wait_up()
    ray.hold(old)

    group.change_template()
    group.wait_says("RollingOut", "Unschedulable")
    assert group.drained() == []
    cluster.wait_event("SurgeIgnored", "could not be scheduled")
    until("the surge to end", lambda: group.spec()["replicas"] == 1)
    ray.finish(old)
    group.wait_gone(old)
    cluster.wait_condition("WorkersUpToDate", True, "UpToDate")
    assert len(group.wait_up()) == 1


def test_a_bad_image_stalls_within_the_budget_and_a_rollback_keeps_the_rest(cluster, add_group):
    group = add_group(2, progress_deadline="3s")
    old = group.wait_up()
    good = manifest.container(group.spec())["image"]

    def use(image):
        group.edit(lambda spec: manifest.container(spec).update(image=image))

    use("absent:1")
    group.wait_says("ProgressDeadlineExceeded", "Image")
    (gone,), first_try = group.deleted(), group.created()[-1]

    use("absent:2")
    until("a pod with the second image", lambda: len(group.created()) == 4)
    second_try = group.created()[-1]
    group.wait_says("ProgressDeadlineExceeded", second_try)

    use(good)
    cluster.wait_condition("WorkersUpToDate", True, "UpToDate")
    assert group.deleted() == [gone, first_try, second_try]
    assert set(names(old)) - {gone} < set(names(group.wait_up()))


@pytest.mark.long
def test_a_second_change_in_mid_rollout_replaces_each_pod_once(ray, add_group):
    group = add_group(1)
    (old,) = group.wait_up()
    ray.hold(old)

    group.change_template("2")
    group.wait_drained(1)
    group.change_template("3")
    ray.finish(old)
    group.wait_replaced([old])

    assert has_version(group.pods()[0], 3)


@pytest.mark.long
def test_a_multi_host_replica_drains_and_goes_as_one(cluster, ray, add_group):
    group = add_group(1, lambda spec: spec.update(numOfHosts=2))
    idle, busy = group.wait_up()
    ray.hold(busy)

    group.change_template()
    cluster.wait_condition("WorkersDraining", True, saying=f"{name_of(busy)} waits for running")
    until("the idle host's node to end", lambda: name_of(idle) not in draining(cluster))
    assert sorted(group.drained()) == names([idle, busy])
    assert group.deleted() == []

    ray.finish(busy)
    group.wait_replaced([idle, busy])
    assert len({pod["metadata"]["labels"][REPLICA] for pod in group.pods()}) == 1


def draining(cluster):
    return cluster.condition("WorkersDraining")["message"]


def test_under_kueue_a_rollout_leaves_replicas_alone(cluster, add_group):
    def queue(name):
        labels = {"kueue.x-k8s.io/queue-name": name}
        cluster.kube.patch(cluster.url, {"metadata": {"labels": labels}})

    group = add_group(1, max_surge="1")
    old = group.wait_up()
    queue("batch")
    try:
        with status_history(cluster.kube, cluster.namespace) as history:
            group.change_template()
            group.wait_replaced(old)
    finally:
        queue(None)

    assert {manifest.group(obj, -1)["replicas"] for obj in history.versions} == {1}
    cluster.wait_event("SurgeIgnored", "Kueue")


def test_eviction_never_writes_the_spec(cluster, ray, add_group):
    group = add_group(1, removal="evict", max_surge="1")
    (old,) = group.wait_up()
    ray.hold(old)

    group.change_template()
    generation = cluster.get()["metadata"]["generation"]
    group.wait_drained(1)
    ray.finish(old)
    group.wait_replaced([old])

    assert cluster.get()["metadata"]["generation"] == generation
    cluster.wait_event("SurgeIgnored", "removal is evict")
