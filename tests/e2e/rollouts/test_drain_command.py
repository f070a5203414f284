"""`raywarden drain`, run by a person in the sidecar, and as a hook with nothing to wait for."""

import subprocess

from e2e.harness.console import console_in, ip_of
from e2e.harness.processes import frozen
from testbed.bed import KUBECTL
from testbed.kube import name_of


def drain(cluster, *arguments):
    argv = [KUBECTL, "-n", cluster.namespace, "exec", name_of(cluster.head()), "-c", "raywarden"]
    argv += ["--", "/raywarden", "drain", *arguments]
    done = subprocess.run(argv, env=cluster.bed.env, capture_output=True, text=True, timeout=90)
    return done.returncode, done.stdout + done.stderr


def test_a_person_drains_by_name_or_id_and_is_told_what_holds_the_node(cluster, ray, add_group):
    (pod,) = add_group(1).wait_up()
    (node,) = (each["NodeID"] for each in ray.living_nodes(pod))
    ray.hold(pod)

    with console_in(cluster, pod):
        code, output = drain(cluster, name_of(pod))
        assert (code, "runs a job's driver" in output) == (1, True)

    code, output = drain(cluster, name_of(pod), "--timeout=2s", "--force")
    assert code == 3
    assert "running tasks\n" in output
    assert "is still held by" in output
    cluster.wait_condition("WorkersDraining", True, saying=name_of(pod))

    ray.finish(pod)
    assert drain(cluster, node) == (0, f"Ray has released {node}\n")


def test_the_head_a_stranger_and_a_malformed_id_are_refused(cluster):
    for arguments, code, words in [
        ([name_of(cluster.head())], 1, "is the head, which is never drained"),
        (["--self"], 0, "is the head, which is never drained"),
        (["no-such-pod"], 1, "is not a node of this Ray cluster"),
        (["ab" * 28], 1, "is not a node of this Ray cluster"),
        (["ab" * 27], 2, "exactly 56 hex digits"),
        (["ab" * 27 + "xy"], 2, "exactly 56 hex digits"),
    ]:
        actual, output = drain(cluster, *arguments)
        assert (actual, words in output) == (code, True), output
    assert cluster.sidecar("/readyz").status == 200


def test_the_hook_gives_up_without_a_node_or_gcs_and_runs_the_users_command(binary, cluster):
    def hook(address, grace="1h"):
        env = {"RAY_ADDRESS": address, "RAY_CLOUD_INSTANCE_ID": "never-joined"}
        argv = [binary, "drain", "--self", f"--grace={grace}", "--", "/bin/echo", "the user's"]
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=90, check=True)
        assert done.stdout == "the user's\n"
        return done.stderr

    head = cluster.head()
    assert "never-joined is not a node" in hook(f"{ip_of(head)}:6379")
    assert "connection refused" in hook(f"{ip_of(head)}:1")
    with frozen(head, "gcs"):  # which may be only slow, so the hook waits while it has time
        assert "no answer" in hook(f"{ip_of(head)}:6379", grace="6s")
    cluster.wait_settled()
