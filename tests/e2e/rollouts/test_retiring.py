"""Workers that go and are not replaced: a removed or renamed group's, and those of a scale-down."""

import copy

import pytest

from e2e.harness import inject, manifest
from e2e.harness.command import plan, raywarden
from e2e.harness.console import ip_of
from e2e.harness.group import Group, names
from e2e.harness.wait import until


@pytest.mark.parametrize("renamed", [pytest.param(False, marks=pytest.mark.long), True])
def test_a_group_that_leaves_the_manifest_loses_no_task(cluster, ray, add_group, binary, renamed):
    group = add_group(2)
    old, heirs = group.wait_up(), Group(cluster, f"{group.name}b")
    ray.hold(*old, workload="large_result")

    def change(obj):
        groups = obj["spec"]["workerGroupSpecs"]
        groups[:] = groups[:-1] + [groups[-1] | {"groupName": heirs.name}] * renamed

    change(changed := cluster.get())
    foreseen = plan(binary, cluster, changed)[group.name]
    assert (foreseen["remove"], foreseen["pods"]) == (2, names(old))
    assert foreseen["waits"] == ["running tasks"]
    cluster.edit(change)
    try:
        for count in (1, 2):
            group.wait_says("RollingOut", f"{group.name}: removed, with {3 - count} left")
            (pod,) = group.wait_drained(count)
            assert sum(map(ray.is_schedulable, heirs.pods())) == 2 * renamed
            ray.finish(pod)
        raywarden(binary, cluster, "rollout", "status", "--timeout=1m")
        assert group.pods() == []
    finally:
        heirs.remove()


@pytest.mark.parametrize("flags", [[], pytest.param(["--server-side"], marks=pytest.mark.long)])
def test_scaling_from_4_to_2_keeps_the_two_busy_workers(cluster, ray, add_group, binary, flags):
    group = add_group(4)
    busy = group.wait_up()[:2]  # those that the operator would take
    ray.hold(*busy)
    if flags:
        stored = {key: cluster.get()[key] for key in ("apiVersion", "kind", "spec")}
        text = inject.dump([stored | {"metadata": {"name": cluster.name}}])
        cluster.kubectl("apply", "--force-conflicts", *flags, "-f-", stdin=text)

    raywarden(binary, cluster, "scale", group.name, "--replicas=2")
    raywarden(binary, cluster, "rollout", "status", "--timeout=1m")
    assert (group.spec()["replicas"], group.names()) == (2, names(busy))
    assert all(map(ray.is_schedulable, busy))
    for pod in busy:
        ray.finish(pod)

    raywarden(binary, cluster, "scale", group.name.upper(), "--replicas=3")
    until("a third worker", lambda: len(group.pods()) == 3)


def test_plan_names_an_actor_that_has_just_started_where_nothing_is_guarded(
    cluster, ray, add_group, binary
):
    group = add_group(1)
    (pod,) = group.wait_up()
    changed = cluster.get()
    manifest.set_env(manifest.container(changed["spec"]["workerGroupSpecs"][-1]), VERSION="2")
    cluster.annotate({"raywarden/guard": "off"})
    try:
        ray("class Counter: pass")
        ray(f"counter = ray.remote(resources={{'node:{ip_of(pod)}': 0.01}})(Counter).remote()")
        ray("ray.get(counter.__ray_ready__.remote())")
        foreseen = plan(binary, cluster, changed)[group.name]
        assert foreseen["waits"] == ["actors without max_restarts"]
    finally:
        ray("counter = None")
        cluster.annotate({"raywarden/guard": None})


def test_plan_changes_nothing_and_exits_as_kubectl_diff_does(cluster, binary):
    def run(text, code):
        return raywarden(binary, cluster, "plan", "-f-", stdin=text, codes=(code,))

    cluster.wait_settled()
    live = cluster.get()
    del live["status"], live["metadata"]["resourceVersion"]
    changed = copy.deepcopy(live)
    manifest.set_env(manifest.container(manifest.group(changed)), VERSION="2")
    assert "Changed:" not in run(inject.dump([live]), 0)
    assert "containers[ray-worker].env[VERSION]" in run(inject.dump([changed]), 1)
    assert "would be created" in run(inject.dump([live | {"metadata": {"name": "other"}}]), 1)
    assert "kubectl apply failed" in run("spec: [", 2)
    assert cluster.get()["spec"] == live["spec"]
