"""A worker of a RayService is replaced in place, with no second cluster."""

import json

import pytest

from e2e.harness import manifest, moves, removal
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group
from e2e.harness.wait import until
from e2e.test_inject_live import needs_kuberay
from e2e.test_status import cluster_of
from testbed.kube import name_of


@needs_kuberay
@pytest.mark.long
def test_a_rayservice_fails_no_request_when_its_worker_is_drained(request, create):
    spec = moves.example(workers=2)
    head = manifest.container(manifest.head(spec))
    manifest.set_env(head, TESTBED_DASHBOARD_MODULES="ReportHead,NodeHead,JobHead,ServeHead")
    for each in (manifest.head(spec), manifest.group(spec)):
        manifest.pod_spec(each)["volumes"].append({"name": "app", "configMap": {"name": "app"}})
        container = manifest.container(each)
        container.setdefault("volumeMounts", []).append({"name": "app", "mountPath": "/app"})
        manifest.set_env(container, PYTHONPATH="/app:/etc/python")
    model = {"name": "model", "route_prefix": "/model", "import_path": "movable:application"}
    config = json.dumps({"applications": [model]})
    fields = {"serveConfigV2": config, "rayClusterConfig": spec["spec"]}
    cluster = cluster_of(create, "RayService", fields)
    request.addfinalizer(lambda: cluster.kubectl("delete", "rayservice/own", "--wait=false"))
    cluster.kubectl("create", "configmap", "app", f"--from-file={moves.MOVABLE}")
    cluster.kubectl("wait", "rayservice/own", "--for=condition=Ready", "--timeout=170s")
    group = Group(cluster)
    until("the guard", lambda: removal.is_guarded(cluster, cluster.head()))

    with console_in(cluster) as ray:
        work = moves.Work(ray)
        until("both workers", lambda: len([p for p in group.pods() if ray.living_nodes(p)]) == 2)
        (pod,) = [each for each in group.pods() if ray.uses(each, "CPU")]
        traffic = work.traffic()

        cluster.kubectl("annotate", "pod", name_of(pod), "raywarden/replace=true")
        group.wait_gone(pod)
        cluster.wait_condition("WorkersUpToDate", True, "UpToDate")

        figures = traffic.finish()
        assert figures["fewest replicas"] == {"model": 1}
        assert ip_of(pod) in figures["proxies"]
        work.wait_mover_gone()
    assert cluster.history.deleted() == [name_of(pod)]
    assert moves.moved(cluster)["serve"] > 0
