"""An eviction that would lose work is refused, and a pod that should not be waited for is not."""

import subprocess

import pytest

from e2e.harness import manifest, moves, removal
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group
from e2e.harness.removal import is_guarded
from e2e.harness.wait import until
from testbed.bed import KUBECTL
from testbed.kube import name_of, path

BUDGET = "example-raywarden-guard"


def raywarden(binary, cluster, *words):
    env = cluster.bed.env | {"PATH": str(KUBECTL.parent)}
    return subprocess.check_output([binary, *words, "-n", cluster.namespace], env=env, text=True)


def start(create, version=manifest.RAY_VERSIONS[0]):
    cluster = create(moves.example(1, version))
    cluster.wait_settled()
    return cluster, cluster.head(), cluster.workers()[0]


def test_an_actor_guards_its_worker_and_the_head_until_it_is_given_up(create, binary):
    cluster, head, pod = start(create)
    assert cluster.kube.items("poddisruptionbudgets", cluster.namespace) == []
    with console_in(cluster) as ray:
        actor = ray.start("actor", pod)
        until("the guard", lambda: is_guarded(cluster, pod) and is_guarded(cluster, head))

        url = path("poddisruptionbudgets", cluster.namespace, BUDGET)
        quiet = {"currentHealthy": 2, "desiredHealthy": 2}.items()  # so no alert fires
        until("a whole budget", lambda: cluster.kube.get(url)["status"].items() >= quiet)
        assert cluster.kube.get(url)["metadata"]["ownerReferences"][0]["name"] == name_of(head)
        assert "actors that cannot be moved" in raywarden(binary, cluster, "status")

        removal.delete(Group(cluster), pod)
        ray.wait_draining(pod)
        assert f"replace --now {name_of(pod)}" in raywarden(binary, cluster, "status")
        raywarden(binary, cluster, "replace", "--now", name_of(pod))
        Group(cluster).wait_gone(pod)
        assert "ActorDiedError" in actor.outcome()
        cluster.wait_event("WorkCutShort", "`raywarden replace --now` gave that up")


@pytest.mark.long
@pytest.mark.parametrize("version", manifest.RAY_VERSIONS)
def test_a_submitted_job_guards_the_head_only_while_it_runs(create, version):
    cluster, head, _ = start(create, version)
    client = (
        "from ray.job_submission import JobSubmissionClient as Jobs; Jobs('http://localhost:8265')"
    )
    cluster.python(f"{client}.submit_job(entrypoint='sleep 600', submission_id='job')")
    until("the guard", lambda: is_guarded(cluster, head))
    cluster.python(f"{client}.stop_job('job')")
    until("the guard to let go", lambda: not is_guarded(cluster, head))


@pytest.mark.long
def test_a_deleted_worker_does_not_sit_out_its_grace_for_a_detached_actor(create):
    """The grace period is longer than this test waits."""
    cluster, _, pod = start(create)
    with console_in(cluster) as ray:
        ray(f"cache = on({ip_of(pod)!r}, Keeper, name='cache', lifetime='detached').remote()")
        ray("ray.get(cache.pod.remote())")
    removal.delete(Group(cluster), pod)
    until("the pod to go", lambda: name_of(pod) not in Group(cluster).names(), 300)
    assert "named cache, detached" in cluster.wait_event("WorkCutShort", "neither end nor move")
