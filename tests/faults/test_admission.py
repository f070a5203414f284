"""The admission policy and `attach` treat a cluster as `inject` does."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from e2e.harness import manifest
from e2e.harness.inject import dump, inject, parse, plain_example
from e2e.harness.manifest import container, group, pod_spec
from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from testbed.apiserver import ApiServer, crd
from testbed.bed import KUBECTL
from testbed.kube import ApiError, path

LABELLED = {"metadata": {"name": "example", "labels": {"raywarden/inject": "true"}}}


class MutatingServer(ApiServer):
    def start(self):
        self._flags["feature-gates"] = "MutatingAdmissionPolicy=true"
        self._flags["runtime-config"] = "admissionregistration.k8s.io/v1beta1=true"
        super().start()


@pytest.fixture(scope="module")
def policed(tmp_path_factory):
    """A server with the policy. In the namespace old, a labelled cluster predates it."""
    etc, logs = Path(os.environ["FAULTS_ETC"]), tmp_path_factory.mktemp("admission")
    with MutatingServer(etc, logs, os.environ["FAULTS_ETCD"], prefix=str(logs)) as server:
        kube = server.kube

        def acts():
            refused = "cannot protect" in answer(kube, "old", plain_example() | LABELLED)
            return refused and "raywarden-install" in answer(kube, "ml", plain_example() | LABELLED)

        server.install(crd())
        for name in ("ml", "old"):
            kube.create("", {"kind": "Namespace", "metadata": {"name": name}})
        kube.create("old", plain_example() | {"metadata": LABELLED["metadata"] | {"name": "old"}})
        kube.call(
            "POST",
            "/api/v1/namespaces/ml/podtemplates",
            manifest.load("admission/namespace.yaml")[0],
        )
        for each in manifest.load("admission/policy.yaml"):
            plural = re.sub("y$", "ie", each["kind"].lower()) + "s"
            kube.call("POST", f"/apis/{each['apiVersion']}/{plural}", each)
        until("the policy to act", acts)
        yield kube


def answer(kube, namespace, obj):
    try:
        return json.dumps(kube.call("POST", path("rayclusters", namespace, dryRun="All"), obj))
    except ApiError as error:
        return str(error)


@pytest.fixture
def admit(policed):
    """Gives a RayCluster as the server would store it."""
    return lambda obj: policed.call("POST", path("rayclusters", "ml", dryRun="All"), obj)


def test_a_cluster_that_the_policy_would_leave_unprotected_is_refused(policed):
    asleep, secure = plain_example() | LABELLED, plain_example() | LABELLED
    container(group(asleep))["lifecycle"] = {"preStop": {"sleep": {"seconds": 5}}}
    manifest.set_env(container(manifest.head(secure)), RAY_USE_TLS="1")
    assert "cannot protect the group workers" in answer(policed, "ml", asleep)
    assert "cannot protect the head" in answer(policed, "ml", secure)


def test_a_cluster_that_was_unprotected_already_can_be_changed_but_not_made_worse(policed):
    url = path("rayclusters", "old", "old")
    cluster = policed.patch(url, {"metadata": {"annotations": {"a": "b"}}})
    manifest.add_group(cluster, "new", 0)
    with pytest.raises(ApiError, match="cannot protect the group new"):
        policed.call("PUT", url, cluster)
    assert not policed.patch(url, {"metadata": {"labels": None}})["metadata"].get("labels")


def added(cluster):
    return [pod_spec(each(cluster))["initContainers"][-1] for each in (manifest.head, group)]


@pytest.mark.parametrize("changed", [manifest.head, group])
@pytest.mark.parametrize(
    "resources",
    [
        {},
        {"limits": {"nvidia.com/gpu": 1}},
        {"requests": {"cpu": "0", "memory": 0}},
        {"requests": {"cpu": "0.5"}},
        {"limits": {"cpu": 1, "memory": "1Gi"}},
    ],
)
def test_the_policy_keeps_a_pods_class(admit, binary, changed, resources):
    plain = plain_example()
    container(changed(plain))["resources"] = resources
    admitted, injected = admit(plain | LABELLED), inject(binary, [plain])[-1]
    assert [c.get("resources", {}) for c in added(admitted)] == [
        c.get("resources", {}) for c in added(injected)
    ]


def test_the_policy_carries_the_variable_that_the_token_names(admit):
    plain = plain_example()
    manifest.set_env(
        container(manifest.head(plain)), OTHER="a", SECRET="b", RAY_AUTH_TOKEN="$(SECRET)"
    )
    sidecar, _ = added(admit(plain | LABELLED))
    assert [each["name"] for each in sidecar["env"][3:]] == ["SECRET", "RAY_AUTH_TOKEN"]


def test_the_patch_for_flux_has_the_policy_inject_a_chart(admit, tmp_path):
    """Flux is not run: its post-renderer is kustomize."""
    (release,) = manifest.load("flux/helmrelease.yaml")
    kustomization = release["spec"]["postRenderers"][0]["kustomize"] | {"resources": ["all.yaml"]}
    (tmp_path / "all.yaml").write_text(dump([plain_example()]))
    (tmp_path / "kustomization.yaml").write_text(dump([kustomization]))
    (rendered,) = parse(subprocess.check_output([KUBECTL, "kustomize", tmp_path], text=True))
    assert [each["name"] for each in added(admit(rendered))] == ["raywarden", "raywarden-install"]


def test_attach_notes_spot_nodes_and_an_old_ray_and_copies_no_labels(kube, head, binary):
    with FakeCluster(kube, head, workers=1) as cluster:
        live = cluster.get()
        live["metadata"]["labels"] = {"app": "pruned-by-this"}
        pod_spec(group(live))["nodeSelector"] = {"cloud.google.com/gke-spot": "true"}
        container(group(live))["image"] = "rayproject/ray-ml:2.9.0"
        kube.call("PUT", cluster.url, live)
        argv = [binary, "attach", "--image=mine:1", "-n", cluster.namespace]
        env = {"PATH": str(KUBECTL.parent), "KUBECONFIG": str(kube.ca_file.with_name("kubeconfig"))}
        done = subprocess.run(argv, env=env, capture_output=True, text=True, check=True)
    assert "may run on spot nodes" in done.stderr
    assert "Ray 2.9.0 is older" in done.stderr
    assert "pruned-by-this" not in done.stdout
