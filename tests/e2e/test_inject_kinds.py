"""Clusters inside other kinds, charts that others render, and what goes with a cluster."""

import copy

import pytest
import yaml

from e2e.harness.inject import dump, inject, inject_text, run, wrap
from e2e.test_inject import PLAIN, kinds, refusal, round_trip
from e2e.test_inject_platforms import notes

RBAC = ["ServiceAccount", "Role", "RoleBinding", "Secret"]


@pytest.fixture
def cluster():
    return yaml.safe_load(PLAIN)


def other(kind, spec, name="outer"):
    metadata = {"name": name, "namespace": "ml"}
    return {"apiVersion": "example.test/v1", "kind": kind, "metadata": metadata, "spec": spec}


def names(objects):
    return [each["metadata"]["name"] for each in objects]


def test_a_spec_inside_another_kind_is_injected_as_a_services_is(binary, cluster):
    fleet = other("Fleet", {"template": {"spec": cluster["spec"]}})
    *rbac, injected = round_trip(binary, fleet)
    *expected, service = inject(
        binary, [wrap("RayService", cluster | {"metadata": fleet["metadata"]})]
    )
    assert rbac == expected
    assert injected["spec"]["template"]["spec"] == service["spec"]["rayClusterConfig"]


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob"])
def test_a_whole_object_inside_another_kind_is_injected_as_if_alone(binary, cluster, kind):
    inner = wrap(kind, cluster)
    *rbac, injected = round_trip(binary, other("AppWrapper", {"components": [{"template": inner}]}))
    *expected, alone = inject(
        binary, [inner | {"metadata": {"name": "example", "namespace": "ml"}}]
    )
    assert rbac == expected
    assert injected["spec"]["components"][0]["template"]["spec"] == alone["spec"]


def test_each_embedded_cluster_without_a_usable_name_gets_its_own_role(binary, cluster):
    templated = copy.deepcopy(cluster) | {"metadata": {"name": "${schema.name}"}}
    *rbac, _ = round_trip(binary, other("Pair", {"a": cluster["spec"], "b": templated}))
    assert names(rbac) == ["outer-raywarden"] * 4 + ["outer-2-raywarden"] * 4
    assert "resourceNames" not in dump(rbac)


def test_what_was_injected_before_it_was_wrapped_gets_no_second_role(binary, cluster):
    wrapper = other("AppWrapper", {"components": inject(binary, [cluster])})
    assert inject(binary, [wrapper]) == [wrapper]


def test_an_embedded_cluster_may_not_share_a_role(binary, cluster):
    cluster["metadata"]["namespace"] = "ml"
    fleet = other("Fleet", {"template": copy.deepcopy(cluster["spec"])}, name="example")
    assert "has this name too" in refusal(binary, dump([cluster, fleet]))


@pytest.mark.parametrize("kind", ["raycluster", "RayCluster.", "\uff32ayCluster", "RayClusters"])
def test_a_misspelled_kind_is_not_taken_for_another(binary, cluster, kind):
    cluster["kind"] = kind
    assert inject(binary, [cluster]) == [cluster]
    assert "KubeRay has no such kind" in notes(binary, cluster)


def test_patches_and_text_are_left_as_they_are(binary, cluster):
    policy = dump([other("ClusterPolicy", {"rules": [{"mutate": {"overlay": cluster}}]})])
    assert inject_text(binary, policy) == policy
    workflow = other("Workflow", {"templates": [{"resource": {"manifest": PLAIN}}]})
    assert inject(binary, [workflow]) == [workflow]
    assert "Workflow outer: has a cluster as text" in notes(binary, workflow)


REPOSITORY = "https://example.test/kuberay-helm"
CHARTS = [
    ("HelmRelease", {"chart": {"spec": {"chart": "ray-cluster"}}}),
    ("HelmRelease", {"chartRef": {"kind": "OCIRepository", "name": "ray-cluster"}}),
    ("HelmRelease", {"chart": {"spec": {"chart": "ours"}}, "values": {"image": "rayproject/ray"}}),
    ("Application", {"source": {"repoURL": REPOSITORY, "chart": "ray-cluster"}}),
    ("Application", {"sources": [{"path": "helm-chart/ray-cluster"}]}),
    ("Application", {"source": {"path": "ours", "helm": {"values": "rayVersion: 2.54.0"}}}),
    ("ApplicationSet", {"template": {"spec": {"source": {"chart": "ray-cluster"}}}}),
    ("HelmChart", {"chart": "oci://example.test/ray-cluster"}),
    ("Release", {"forProvider": {"chart": {"name": "ray-cluster"}}}),
    ("ClusterProfile", {"helmCharts": [{"chartName": "kuberay/ray-cluster"}]}),
]


@pytest.mark.parametrize(("kind", "spec"), CHARTS)
def test_a_ray_chart_that_is_rendered_in_the_cluster_is_noted(binary, kind, spec):
    text = dump([other(kind, spec)])
    done = run(binary, text)
    assert done.stdout.decode() == text
    assert f"{kind} outer: left as it is, since it renders a Ray chart" in done.stderr.decode()


@pytest.mark.parametrize(
    "spec",
    [
        {"source": {"chart": "kuberay-operator"}, "destination": {"namespace": "ray-cluster"}},
        {"chart": "xray-service"},
        {"source": {"path": "ray-cluster"}},
        {"template": {"metadata": {"labels": {"chart": "ray-cluster"}}}},
    ],
)
def test_other_charts_and_plain_folders_are_not(binary, spec):
    assert "nothing changed" in notes(binary, other("Application", spec))


ORDER = {
    "argocd.argoproj.io/sync-wave": "-1",
    "argocd.argoproj.io/hook": "PreSync",
    "helm.sh/hook": "post-install",
    "helm.sh/hook-weight": "5",
    "helm.sh/resource-policy": "keep",
}


def test_rbac_is_selected_and_ordered_with_its_cluster(binary, cluster):
    labels = {"app": "shop", "tier": "1", "on": "true"}
    orders = {
        "kueue.x-k8s.io/queue-name": "q",
        "rbac.authorization.k8s.io/aggregate-to-view": "true",
    }
    cluster["metadata"] |= {
        "labels": labels | orders,
        "annotations": ORDER
        | {"raywarden/removal": "evict", "argocd.argoproj.io/tracking-id": "a"},
    }
    *rbac, _ = round_trip(binary, cluster, "--node-notices", "-n=ml", "--recreate")
    del rbac[-1]["metadata"]["annotations"]["kubernetes.io/service-account.name"]
    found = [(each["metadata"].get("labels"), each["metadata"].get("annotations")) for each in rbac]
    assert found == [(labels, ORDER)] * 6


def test_injecting_again_brings_the_labels_up_to_date_and_keeps_others(binary, cluster):
    account, *_, injected = objects = inject(binary, [cluster])
    account["metadata"]["labels"] = {"app": "old", "mine": "a"}
    injected["metadata"]["labels"] = {"app": "new"}
    again = inject(binary, objects)
    assert kinds(again[:4]) == RBAC
    assert again[0]["metadata"]["labels"] == {"app": "new", "mine": "a"}
    assert again[1]["metadata"]["labels"] == {"app": "new"}


def test_an_embedded_clusters_rbac_goes_with_the_outer_object(binary, cluster):
    wrapper = other("AppWrapper", [cluster])
    wrapper["metadata"]["annotations"] = ORDER
    found = [each["metadata"]["annotations"] for each in inject(binary, [wrapper])]
    assert [ORDER.items() <= each.items() for each in found] == [True] * 5
