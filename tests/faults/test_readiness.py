"""A head that works stays ready, however little of it raywarden can see."""

import ssl

import pytest

from e2e.harness.wait import until
from fakes.grpc import Reply
from fakes.head import AGENT_PORT, DASHBOARD_PORT, GCS_PORT
from fakes.listener import Listener
from fakes.node import RAYLET_PORT
from faults.scene import failed_checks, staying_ready, wait_calls, wait_check, wait_ready
from testbed.certificates import issue


def withhold_nodes(head):
    def intercept(request):
        if request.method == "GetAllNodeInfo":
            head.stopped.wait()
            return Reply(status=None)

    head.intercept = intercept


def test_checks_keep_their_connection_and_get_over_its_loss(cluster, head, binary):
    raylet = head.parts[RAYLET_PORT]
    with cluster.raywarden(binary) as sidecar, staying_ready(sidecar):
        wait_calls(head, 6, "Check")
        assert raylet.accepted < head.calls["Check"] / 2

        raylet.stop()
        raylet.start()
        wait_calls(head, 3, "Check")
        assert failed_checks(sidecar) == set()


def test_a_ray_with_neither_dashboard_nor_agent_becomes_ready(cluster, head, binary):
    for port in (DASHBOARD_PORT, AGENT_PORT):
        head.parts[port].stop()
    with cluster.raywarden(binary) as sidecar:
        wait_check(sidecar, "agent failed")
        wait_ready(sidecar)
        cluster.wait_reason("HeadServicesReady", "Ready")


def test_head_becomes_ready_though_the_node_list_never_comes(cluster, head, binary):
    withhold_nodes(head)
    with cluster.raywarden(binary) as sidecar:
        wait_ready(sidecar)
        wait_check(sidecar, "raylet unknown")

        head.intercept = None
        wait_check(sidecar, "raylet ok")


def test_head_is_ready_when_only_the_missing_node_list_has_its_raylets_port(cluster, head, binary):
    with cluster.raywarden(binary) as sidecar:
        wait_ready(sidecar)
        withhold_nodes(head)
        head.parts[RAYLET_PORT].stop()

        wait_check(sidecar, "raylet unknown")
        wait_ready(sidecar)


def test_tls_that_only_rays_image_sets_leaves_the_head_ready(cluster, head, binary, tmp_path):
    issue(tmp_path, f"IP:{head.ip}")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "api.crt", tmp_path / "api.key")
    head.gcs.stop()
    head.gcs = Listener(head.ip, GCS_PORT, lambda peer: tls.wrap_socket(peer, server_side=True))
    head.gcs.start()

    with cluster.raywarden(binary) as sidecar:
        wait_ready(sidecar)
        assert "TLS variables" in cluster.wait_reason("HeadServicesReady", "Degraded")["message"]
        assert failed_checks(sidecar) == set()


@pytest.mark.parametrize(
    "metadata",
    [
        {"labels": {"ray.io/originated-from-crd": "RayService"}},
        {"annotations": {"ray.io/enable-serve-service": "true"}},
    ],
    ids=["RayService", "annotation"],
)
def test_dashboard_does_not_take_the_head_out_of_a_serve_service(cluster, head, binary, metadata):
    with cluster.raywarden(binary) as sidecar:
        wait_ready(sidecar)
        head.parts[DASHBOARD_PORT].stop()
        until("the head to be unready", lambda: sidecar.get("/readyz").status == 503)

        cluster.kube.patch(cluster.url, {"metadata": metadata})
        wait_ready(sidecar)
        assert "dashboard: " in cluster.wait_reason("HeadServicesReady", "Degraded")["message"]
