"""The workers' hook on its own, with no sidecar anywhere."""

import pytest

from e2e.harness import manifest, removal, tls
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group
from e2e.harness.wait import until
from testbed.kube import name_of

DRAINING = "bool(ray._private.state.state.get_draining_nodes())"


@pytest.mark.parametrize("version", manifest.RAY_VERSIONS)
def test_the_hook_saves_a_task_with_tls_and_where_ray_has_one_a_token(create, version):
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
        ray.hold(pod)
        removal.lower_replicas(group, pod)
        until("the hook's drain", lambda: ray(DRAINING))
        ray.finish(pod)
    until("the pod to go", lambda: name_of(pod) not in group.names())
