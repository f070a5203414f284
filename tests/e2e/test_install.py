"""Installing and restarting raywarden replaces no worker."""

import signal

import pytest

from e2e.harness import manifest, processes
from e2e.harness.cluster import annotation
from e2e.harness.outside import raywarden_outside
from e2e.harness.wait import until
from testbed.kube import name_of, path


def wait_for_a_new_verdict(cluster):
    generation = cluster.raise_generation()
    until(
        f"raywarden to judge generation {generation}",
        lambda: cluster.condition("WorkersUpToDate").get("observedGeneration") == generation,
    )
    cluster.wait_condition("WorkersUpToDate", True, "UpToDate")


def revisions(cluster):
    return {name_of(pod): annotation(pod, "raywarden/revision") for pod in cluster.workers()}


def assert_untouched(cluster, workers):
    assert sorted(map(name_of, cluster.workers())) == sorted(workers)
    assert not set(cluster.history.deleted()) & set(workers)
    assert cluster.history.annotated("raywarden/drain") == []
    assert "scaleStrategy" not in manifest.group(cluster.get())


@pytest.fixture(scope="module")
def clusters(create_shared):
    """They start together, and each is one test's own."""
    return {
        use: create_shared(manifest.example(workers=1, sidecar=use == "restart"))
        for use in ("install", "beside", "restart")
    }


def test_installing_on_a_running_cluster_replaces_no_worker(clusters):
    cluster = clusters["install"]
    cluster.wait_pods_ready()
    workers = list(revisions(cluster))

    # The operator changes no running head, so the sidecar arrives with the next one.
    cluster.edit(lambda c: c["spec"].update(headGroupSpec=manifest.head(manifest.example())))
    cluster.kube.delete(path("pods", cluster.namespace, name_of(cluster.head())))
    cluster.wait_condition("HeadServicesReady", True, "Ready")
    until("revision annotations", lambda: all(revisions(cluster).values()))
    wait_for_a_new_verdict(cluster)

    assert_untouched(cluster, workers)


def test_starting_beside_a_running_cluster_replaces_no_worker(clusters, binary):
    cluster = clusters["beside"]
    cluster.wait_pods_ready()
    workers = list(revisions(cluster))
    # The worker already differs from its template, which raywarden cannot know.
    cluster.change_template()

    with raywarden_outside(binary, cluster) as raywarden:
        cluster.wait_settled()
        wait_for_a_new_verdict(cluster)
        assert raywarden.get("/readyz").status == 200

    assert_untouched(cluster, workers)


def test_restarting_raywarden_replaces_no_worker(clusters):
    cluster = clusters["restart"]
    cluster.wait_settled()
    before = revisions(cluster)

    for count, number in enumerate([signal.SIGKILL, signal.SIGTERM], start=1):
        processes.kill(cluster.head(), "raywarden", number)
        until("raywarden to restart", lambda count=count: cluster.sidecar_restarts() == count)
        wait_for_a_new_verdict(cluster)
        cluster.wait_settled()

    assert revisions(cluster) == before
    assert_untouched(cluster, list(before))
