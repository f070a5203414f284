"""The commands for people, as a kubectl plugin, on a real cluster."""

import json
import subprocess

import pytest

from e2e.harness import manifest
from e2e.harness.cluster import annotation, is_serving
from e2e.harness.console import console_in
from e2e.harness.wait import until
from testbed.bed import KUBECTL
from testbed.kube import name_of

TIMEOUT = "--timeout=4m"


@pytest.fixture(scope="module")
def cluster(create_shared):
    return create_shared(manifest.example(workers=1))


@pytest.fixture
def plugin(cluster, binary, tmp_path):
    (tmp_path / "kubectl-raywarden").symlink_to(binary)
    cluster.wait_settled()

    def run(*words, code=0):
        argv = [KUBECTL, "raywarden", *words, "-n", cluster.namespace]
        env = cluster.bed.env | {"PATH": f"{tmp_path}:{KUBECTL.parent}"}
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stderr if code else done.stdout

    return run


def assert_replaced(cluster, old):
    """Waits for nothing: `rollout status` has said that it is so."""
    (new,) = cluster.workers()
    assert name_of(new) != name_of(old)
    assert is_serving(new)


def test_status_lists_the_sidecars_checks(cluster, plugin):
    report = json.loads(plugin("status", "-o", "json"))

    assert {"name": "gcs", "state": "ok", "gates": True, "cause": ""} in report["checks"]
    assert (report["head"], report["stale"]) == (name_of(cluster.head()), None)
    assert report["endpoints"]["dashboard"] == "8265"
    assert [(each["desired"], each["upToDate"]) for each in report["groups"]] == [(1, 1)]


def test_restart_waits_while_paused_and_is_done_when_rollout_status_says_so(cluster, plugin):
    (old,) = cluster.workers()

    plugin("rollout", "pause", "--group", "workers")
    plugin("rollout", "restart")
    assert "not done after" in plugin("rollout", "status", "--timeout=1ms", code=1)
    cluster.wait_condition("WorkersUpToDate", False, "Paused")
    assert annotation(cluster.workers()[0], "raywarden/drain") is None
    plugin("rollout", "resume")
    plugin("rollout", "status", TIMEOUT)

    assert_replaced(cluster, old)


def test_status_names_the_task_that_a_replaced_worker_waits_for(cluster, plugin):
    (old,) = cluster.workers()
    assert "nothing was changed" in plugin("replace", name_of(old), "typo", code=1)

    with console_in(cluster) as ray:
        ray.hold(old)
        plugin("replace", name_of(old))
        until(
            "the sidecar to say what holds it",
            lambda: "task" in waits(plugin).get(name_of(old), ""),
        )
        ray.finish(old)
        plugin("rollout", "status", TIMEOUT)

    assert_replaced(cluster, old)


def test_a_canary_is_followed_shown_and_promoted(cluster, plugin):
    (old,) = cluster.workers()
    assert "no canary to promote" in plugin("rollout", "promote", code=1)
    cluster.annotate({"raywarden/canary": "0"})
    cluster.change_template("canary")

    assert "Canary: " in plugin("rollout", "status", TIMEOUT)
    (group,) = json.loads(plugin("status", "-o", "json"))["groups"]
    assert [f"v1:{each}" for each in group["leaving"]] == [annotation(old, "raywarden/revision")]
    (line,) = [each for each in plugin("status", "-A").splitlines() if cluster.namespace in each]
    assert line.split()[1:5] == ["example", "Ready", "1/1", "Canary"]
    plugin("rollout", "promote")
    followed = plugin("status", "--watch")

    assert "[--------------------] 0/1 Waiting: " in followed
    assert followed.endswith("[####################] 1/1 Done: every worker is up to date\n")
    assert_replaced(cluster, old)
    assert annotation(cluster.workers()[0], "raywarden/revision") == f"v1:{group['revision']}"
    cluster.annotate({"raywarden/canary": None})


def test_a_worker_is_replaced_despite_a_pause_only_with_the_flag(cluster, plugin):
    (old,) = cluster.workers()
    plugin("rollout", "pause")

    assert "not being replaced yet" in plugin("replace", name_of(old))
    cluster.wait_condition("WorkersUpToDate", False, "Paused")
    assert "will be replaced" in plugin("replace", "--despite-pause", name_of(old))
    plugin("rollout", "status", TIMEOUT)

    assert_replaced(cluster, old)
    plugin("rollout", "resume")


def waits(plugin):
    report = json.loads(plugin("status", "-o", "json"))
    return {each["pod"]: each["waitsFor"] for each in report["waiting"]}


@pytest.mark.long
def test_rollout_status_fails_on_a_bad_image_and_passes_once_it_is_mended(cluster, plugin):
    def set_image(name):
        change = {"image": name, "imagePullPolicy": "Never"}
        cluster.edit(lambda obj: manifest.container(manifest.group(obj)).update(change))

    good = manifest.container(manifest.group(cluster.get()))["image"]
    cluster.annotate({"raywarden/progress-deadline": "1s"})
    set_image("localhost/missing:1")
    assert "ProgressDeadlineExceeded" in plugin("rollout", "status", TIMEOUT, code=1)
    (broken,) = cluster.workers()

    cluster.annotate({"raywarden/progress-deadline": None})
    set_image(good)
    plugin("rollout", "status", TIMEOUT)

    assert_replaced(cluster, broken)
