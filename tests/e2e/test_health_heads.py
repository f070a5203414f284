"""Heads that are not the default: other ports, parts turned off, a token, TLS, IPv6."""

import base64

import pytest

from e2e.harness import http, manifest, processes, tls
from e2e.harness.cluster import SIDECAR_PORT
from e2e.harness.observe import HEAD, events, verdicts, wait_verdict
from e2e.harness.outside import raywarden_outside
from e2e.harness.processes import frozen
from e2e.harness.wait import until
from testbed.kube import holds, name_of, path


def with_other_ports(binary):
    """Its Ray container is probed by `raywarden probe`, and its Service has a name of its own."""
    spec = manifest.example()
    head = manifest.head(spec)
    head["rayStartParams"] |= {
        "port": "7000",
        "dashboard-port": "7001",
        "dashboard-agent-listen-port": "7002",
        "metrics-export-port": "7003",
        "ray-client-server-port": "7004",
    }
    head["headService"] = {"metadata": {"name": "front-door"}, "spec": {"type": "NodePort"}}
    volume = {"name": "probe", "hostPath": {"path": str(binary), "type": "File"}}
    manifest.pod_spec(head)["volumes"].append(volume)
    manifest.container(head).update(
        ports=[{"name": "gcs-server", "containerPort": 7000}],
        volumeMounts=[{"name": "probe", "mountPath": "/opt/raywarden", "readOnly": True}],
        readinessProbe={
            "exec": {"command": ["/opt/raywarden", "probe"]},
            "periodSeconds": 1,
            "timeoutSeconds": 15,
            "failureThreshold": 1,
        },
    )
    return spec


def with_parts_off():
    spec = manifest.example()
    head = manifest.head(spec)
    head["rayStartParams"]["include-dashboard"] = "false"
    manifest.set_env(manifest.container(head), TESTBED_NO_CLIENT_SERVER="1")
    head["serviceType"] = "LoadBalancer"
    return spec


def with_token():
    spec = manifest.example()
    manifest.enable_token(spec)
    return spec


def with_tls():
    spec = manifest.example()
    tls.enable(spec)
    return spec


def with_ipv6():
    spec = manifest.example()
    head = manifest.head(spec)
    head["rayStartParams"] |= {"node-ip-address": "${POD_IPS#*,}", "dashboard-host": "::"}
    container = manifest.container(head)
    # Ray 2.54's cannot bind to an IPv6 address, and ends the head.
    manifest.set_env(container, TESTBED_NO_CLIENT_SERVER="1")
    source = {"fieldRef": {"fieldPath": "status.podIPs"}}
    container["env"].append({"name": "POD_IPS", "valueFrom": source})
    # The kubelet's own requests go to the pod's first address, which is IPv4.
    container["readinessProbe"] = container["livenessProbe"] = {"exec": {"command": ["true"]}}
    return spec


@pytest.fixture(scope="module")
def heads(create_shared, binary):
    """They start together, and each is one test's own."""
    secure = create_shared(with_tls())
    tls.install(secure, tls.issue())
    return {
        "tls": secure,
        "ports": create_shared(with_other_ports(binary)),
        "off": create_shared(with_parts_off()),
        "token": create_shared(with_token()),
        "ipv6": create_shared(with_ipv6()),
    }


def settled(cluster):
    cluster.wait_condition(HEAD, True, "Ready", seconds=150)
    cluster.wait_settled()
    return cluster


def wait_all_pass(get, *more):
    for check in ("gcs", "raylet", "dashboard", "agent", "client", "metrics", "kube-api", *more):
        wait_verdict(get, check, "ok")


def head_service(cluster):
    (service,) = cluster.kube.items("services", cluster.namespace, "ray.io/node-type=head")
    return service


def test_ports_come_from_the_start_parameters(heads):
    cluster = settled(heads["ports"])
    wait_all_pass(cluster.sidecar)

    service = head_service(cluster)
    operators = {port["name"]: str(port["nodePort"]) for port in service["spec"]["ports"]}
    own = {"dashboard": "7001", "dashboard-agent": "7002", "client": "7004"}
    until("the endpoints", lambda: cluster.status()["endpoints"] == operators | own)
    assert cluster.status()["head"] == {
        "podName": name_of(cluster.head()),
        "podIP": cluster.head()["status"]["podIP"],
        "serviceName": "front-door",
        "serviceIP": service["spec"]["clusterIP"],
    }


def test_probe_serves_as_an_exec_probe_and_a_service_that_drops_unready_pods_gates_less(heads):
    cluster = settled(heads["ports"])

    def ray_is_ready():
        return cluster.head()["status"]["containerStatuses"][0]["ready"]

    with frozen(cluster.head(), "dashboard"):
        cluster.wait_condition(HEAD, True, "Degraded", saying="dashboard: no answer from port 7001")
        assert cluster.sidecar("/readyz").status == 200
        until("the exec probe to fail", lambda: not ray_is_ready())
    until("the exec probe to pass", ray_is_ready)


def test_parts_that_are_turned_off_are_absent(heads):
    cluster = settled(heads["off"])
    found = verdicts(cluster.sidecar)
    assert found["dashboard"] == "absent: include-dashboard is false"
    assert found["client"] == "absent: nothing listens on port 10001"
    assert found["serve"].startswith("absent")
    assert [found[check] for check in ("gcs", "raylet", "agent")] == ["ok"] * 3
    assert cluster.status()["head"]["serviceIP"] == head_service(cluster)["spec"]["clusterIP"]


def test_a_head_on_ipv6_is_ready(heads, binary):
    cluster = settled(heads["ipv6"])
    checks = ("gcs", "raylet", "dashboard", "agent")
    assert [verdicts(cluster.sidecar)[check] for check in checks] == ["ok"] * len(checks)

    address = cluster.head()["status"]["podIPs"][1]["ip"]
    assert ":" in address
    with raywarden_outside(binary, cluster, "--dry-run", f"--ray-host={address}") as outside:
        for check in checks:
            wait_verdict(outside.get, check, "ok")
    assert http.request(address, SIDECAR_PORT, "/readyz").status == 200


def test_a_head_with_a_token_passes_every_check_and_the_token_is_shown_nowhere(heads):
    cluster = settled(heads["token"])
    wait_all_pass(cluster.sidecar)

    secret = cluster.kube.get(path("secrets", cluster.namespace, cluster.name))
    token = base64.b64decode(secret["data"]["auth_token"]).decode()
    said = [cluster.sidecar_log(), cluster.status(), events(cluster.kube, cluster.namespace)]
    assert token not in str([*said, cluster.sidecar("/metrics")])


def test_with_a_wrong_token_the_head_stays_ready_and_readyz_says_so(heads):
    cluster = settled(heads["token"])
    # A container reads its variables when it starts, so Ray keeps the old token.
    secret = path("secrets", cluster.namespace, cluster.name)
    cluster.kube.patch(secret, {"stringData": {"auth_token": "not-what-ray-has"}})
    processes.kill(cluster.head(), "raywarden")

    wait_verdict(cluster.sidecar, "gcs", "unknown", saying="RAY_AUTH_TOKEN")
    wait_verdict(cluster.sidecar, "raylet", "unknown")
    cluster.wait_condition(HEAD, True, "Degraded", saying="does not accept raywarden's token")
    until("the head to be ready", lambda: holds(cluster.head(), "Ready"))
    cluster.wait_state("ready")
    assert cluster.sidecar("/readyz").status == 200
    assert cluster.condition("WorkersJoined")["status"] == "Unknown"
    assert "not-what-ray-has" not in cluster.sidecar_log() + str(cluster.status())


def test_tls_files_are_checked_and_may_rotate(heads):
    cluster = settled(heads["tls"])
    wait_all_pass(cluster.sidecar, "certs")

    tls.rotate(cluster, tls.issue(days=-1))
    cluster.wait_condition(HEAD, True, "Degraded", saying="certificate has expired")
    assert cluster.sidecar("/readyz").status == 200

    # Ray reads its files once. Started anew, it trusts only the new authority.
    tls.rotate(cluster, tls.issue())
    processes.kill(cluster.head(), "gcs")
    cluster.wait_condition(HEAD, False, "Unhealthy", saying="gcs:")
    cluster.wait_settled()
    wait_all_pass(cluster.sidecar, "certs")
    assert cluster.sidecar_restarts() == 0


def test_without_rays_tls_files_the_head_stays_ready_and_readyz_says_so(heads, binary):
    cluster = settled(heads["tls"])
    with raywarden_outside(binary, cluster, "--dry-run") as outside:
        wait_verdict(outside.get, "gcs", "unknown", saying="TLS")
        until("/readyz to pass", lambda: outside.get("/readyz").status == 200)
