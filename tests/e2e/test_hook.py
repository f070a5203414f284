"""The workers' hook on its own, with no sidecar anywhere."""

import time

import pytest

from e2e.harness import manifest, processes, redis, removal, tls
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group
from e2e.harness.wait import until

HOOK_WITHOUT_GCS = """
import subprocess
print(subprocess.getoutput("/opt/raywarden/raywarden drain --self --gcs-port 1 --timeout 6s"))
"""


@pytest.mark.parametrize("version", manifest.EACH_RAY)
def test_the_hook_saves_a_large_result_with_tls_and_where_ray_has_one_a_token(create, version):
    spec = manifest.example(ray=version)
    tls.enable(spec)
    head = manifest.head(spec)
    del manifest.pod_spec(head)["initContainers"]
    if version != "2.39.0":
        manifest.enable_token(spec)
    cluster = create(spec)
    tls.install(cluster, tls.issue())
    cluster.wait_pods_ready()
    address = f"{ip_of(cluster.head())}:6379"  # the certificate names addresses only

    def add_worker(workers):
        variables = {each["name"]: each["value"] for each in manifest.container(head)["env"]}
        manifest.set_env(manifest.container(workers), RAY_ADDRESS=address, **variables)
        manifest.container(workers)["volumeMounts"] = manifest.container(head)["volumeMounts"][:]
        manifest.pod_spec(workers)["volumes"] = manifest.pod_spec(head)["volumes"][-1:]
        manifest.add_hook(workers)
        workers["rayStartParams"]["address"] = address
        workers["replicas"] = 1

    group = Group(cluster)
    group.edit(add_worker)
    cluster.wait_pods_ready()
    (pod,) = group.pods()

    with console_in(cluster) as ray:
        ray.hold(pod, workload="large_result")
        assert "is still held by running tasks" in cluster.python(HOOK_WITHOUT_GCS, pod)
        removal.lower_replicas(group, pod)
        ray.wait_draining(pod)
        assert processes.find(pod, "raywarden"), "it is not the hook that waits"
        ray.finish(pod)
    group.wait_gone(pod)


@pytest.mark.long
def test_the_hook_waits_for_a_slow_gcs_and_then_for_an_owner_and_a_driver(create):
    spec = manifest.example(workers=3, sidecar=False)
    manifest.add_hook(manifest.group(spec))
    cluster = create(spec)
    cluster.wait_pods_ready()
    group = Group(cluster)
    busy, owning, driving = pods = group.pods()

    with console_in(cluster) as ray:
        ray.hold(busy, workload="large_result")
        unseen_by_ray = [ray.start("owned_object", owning), ray.start("driver", driving)]
        with processes.frozen(cluster.head(), "gcs"):
            removal.lower_replicas(group, *pods)
            until("the hooks", lambda: all(processes.find(pod, "raywarden") for pod in pods))
            time.sleep(8)  # the stimulus
        ray.wait_draining(busy)
        ray.finish(busy)
        group.wait_gone(busy)
        for run in unseen_by_ray:
            run.finish()
        group.wait_gone(*pods)


def restart_slowly(head):
    """Every start of its Ray but the first takes 40 s longer."""
    manifest.pod_spec(head)["volumes"].append({"name": "starts", "emptyDir": {}})
    manifest.container(head).update(
        volumeMounts=[{"name": "starts", "mountPath": "/starts"}],
        command=["(mkdir /starts/first || sleep 40)"],
    )


@pytest.mark.long
def test_with_redis_the_hook_outlasts_a_slow_restart_of_gcs(create, bed):
    spec = manifest.example(workers=1, sidecar=False)
    manifest.add_group(spec, "driver", 1)
    manifest.add_hook(manifest.group(spec))
    restart_slowly(manifest.head(spec))
    redis.enable(spec)
    with redis.running_redis(bed):
        cluster = create(spec)
        cluster.wait_pods_ready()
        group = Group(cluster)
        (pod,), (outside_the_head,) = group.pods(), cluster.workers("driver")

        with console_in(cluster, outside_the_head) as ray:
            ray.hold(pod, workload="large_result")
            removal.lower_replicas(group, pod)
            ray.wait_draining(pod)
            hook = processes.pid_of(pod, "raywarden")
            first = processes.pid_of(cluster.head(), "gcs")
            processes.kill(cluster.head(), "gcs")
            until("another GCS", lambda: set(processes.find(cluster.head(), "gcs")) - {first})
            ray.wait_draining(pod)
            assert processes.find(pod, "raywarden") == [hook]
            ray.finish(pod)
            group.wait_gone(pod)


@pytest.mark.long
def test_with_redis_a_hook_that_runs_out_of_time_leaves_no_placement_group(create, bed):
    spec = manifest.example(workers=1, sidecar=False)
    manifest.add_hook(manifest.group(spec), grace=15)
    redis.enable(spec)
    with redis.running_redis(bed):
        cluster = create(spec)
        cluster.wait_pods_ready()
        group = Group(cluster)
        (pod,) = group.pods()

        with console_in(cluster) as ray:
            ray.hold(pod)
            removal.lower_replicas(group, pod)
            ray.wait_draining(pod)
            assert ray.holds_in_gcs() == ["CREATED"]
            group.wait_gone(pod)
            assert ray.holds_in_gcs() == []
