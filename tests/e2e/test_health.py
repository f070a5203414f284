"""The head's health, as the kubelet and `kubectl get raycluster` see it."""

import pytest

from e2e.harness import manifest
from e2e.harness.processes import frozen
from e2e.harness.wait import until
from testbed.kube import holds

SERVE_APPLICATION = """
from ray import serve

@serve.deployment(ray_actor_options={"num_cpus": 0})
def hello():
    return "hello"

serve.start(http_options={"host": "0.0.0.0"})
serve.run(hello.bind())
"""


@pytest.fixture(scope="module")
def shared(create_shared):
    spec = manifest.example()
    # With one port declared, the operator publishes only that and `metrics`.
    manifest.container(manifest.head(spec))["ports"] = [
        {"name": "gcs-server", "containerPort": 6379}
    ]
    return create_shared(spec)


@pytest.fixture
def cluster(shared):
    shared.wait_settled()
    return shared


def test_a_healthy_head_is_live_and_ready(cluster):
    assert cluster.sidecar("/livez").status == 200
    assert cluster.sidecar("/readyz").status == 200
    assert "ready" in cluster.kubectl("get", "raycluster").split()


def test_frozen_gcs_is_reported_everywhere_until_it_thaws(cluster):
    with frozen(cluster.head(), "gcs"):
        until("/readyz to fail", lambda: cluster.sidecar("/readyz").status == 503)
        cluster.wait_condition("HeadServicesReady", False, "Unhealthy", saying="gcs:")
        until("the kubelet to mark the head unready", lambda: not holds(cluster.head(), "Ready"))
        cluster.wait_state("unhealthy")

        assert "unhealthy" in cluster.kubectl("get", "raycluster").split()
        assert cluster.status()["reason"].startswith("raywarden:")
        assert cluster.sidecar("/livez").status == 200
        assert not cluster.head()["status"]["initContainerStatuses"][0]["ready"]

    cluster.wait_settled()
    assert cluster.sidecar("/readyz").status == 200
    assert "ready" in cluster.kubectl("get", "raycluster").split()
    assert not cluster.status().get("reason")
    assert cluster.history.deleted() == []
    assert cluster.sidecar_restarts() == 0


def test_endpoints_gain_the_ports_that_answer(cluster):
    def endpoints():
        return cluster.status()["endpoints"]

    answering = {
        "gcs-server": "6379",
        "dashboard": "8265",
        "dashboard-agent": "52365",
        "client": "10001",
        "metrics": "8080",
    }
    until("the probed endpoints", lambda: endpoints().keys() >= answering.keys())
    assert endpoints() == answering

    cluster.python(SERVE_APPLICATION)
    until("the Serve endpoint", lambda: "serve" in endpoints())
    assert endpoints() == answering | {"serve": "8000"}

    cluster.python("import ray; from ray import serve; ray.init(); serve.shutdown()")
    until("the Serve endpoint to be withdrawn", lambda: endpoints() == answering)
