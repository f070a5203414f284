"""Programs that are written with Ray's libraries lose nothing when their workers are replaced."""

import time

import pytest

from e2e.harness import inject, manifest, moves, programs, removal
from e2e.harness.group import Group, names
from e2e.harness.wait import until
from e2e.test_inject_live import cluster as empty_namespace  # noqa: F401
from e2e.test_inject_live import needs_kuberay

pytestmark = pytest.mark.long
WORKERS = 2
ROUNDS = 5


def start(create, *kinds):
    cluster = create(moves.without_last_wait(programs.example(WORKERS)))
    cluster.wait_settled()
    if kinds:
        cluster.annotate(moves.recipe())
    return cluster, Group(cluster)


def wait_gone(group, old):
    until("the old pods to go", lambda: not set(names(old)) & set(group.names()), 300)
    group.cluster.wait_settled()


def roll(group, version):
    old = group.pods()
    group.change_template(version)
    wait_gone(group, old)


def delete_a_busy_worker(group):
    """There is a spare one. The oldest has work, since it has been there for every move."""
    pod = min(group.pods(), key=lambda each: each["metadata"]["creationTimestamp"])
    removal.delete(group, pod)
    wait_gone(group, [pod])


@pytest.mark.parametrize(
    ("name", "kinds", "size"),
    [
        ("llm_serving", ("serve",), WORKERS),
        ("batch_inference", ("actors", "objects"), 800),
    ],
    ids=["LLM serving", "batch inference"],
)
def test_work_moves_through_rollouts_and_deletions(create, name, kinds, size):
    cluster, group = start(create, *kinds)
    job = programs.Job(cluster, name, size)

    for number in range(ROUNDS):
        began = time.monotonic()
        roll(group, str(number))
        print(f"a rollout: {time.monotonic() - began:.0f} s")
    group.edit(lambda spec: spec.update(replicas=WORKERS + 1))
    cluster.wait_settled()
    for _ in range(ROUNDS):
        began = time.monotonic()
        delete_a_busy_worker(group)
        print(f"a deletion: {time.monotonic() - began:.0f} s")

    print(job.finish(), moves.moved(cluster))
    assert moves.moved(cluster)[kinds[0]] > ROUNDS * WORKERS
    assert cluster.events("WorkCutShort") == cluster.events("ActorNotRestarted") == []


@pytest.mark.parametrize(
    ("name", "arguments", "actor"),
    [("training", (), "RayTrainWorker"), ("sweep", (8,), "Implicit")],
)
def test_a_rollout_waits_for_work_that_cannot_move_and_names_it(create, name, arguments, actor):
    cluster, group = start(create)
    job = programs.Job(cluster, name, *arguments)
    old = group.pods()

    group.change_template()
    says = group.wait_says("WorkersBusy", actor)
    assert "placement group bundle" in says
    print(says, job.finish(), sep="\n")

    group.wait_replaced(old)
    assert cluster.events("WorkCutShort") == []


def test_a_sweep_that_never_leaves_a_worker_free_loses_no_trial_to_a_rollout(create):
    cluster, group = start(create)
    job = programs.Job(cluster, "sweep", 200, "stream")
    old = group.pods()
    group.change_template()
    wait_gone(group, old)
    print(job.finish())
    assert cluster.events("WorkCutShort") == []


@needs_kuberay
def test_batch_inference_succeeds_as_a_rayjob(empty_namespace, binary):  # noqa: F811
    cluster = empty_namespace
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/enforce-")
    program = programs.Program(cluster.bed, "batch_inference", 40)
    spec = programs.example(WORKERS, sidecar=False)
    head = manifest.pod_spec(manifest.head(spec))
    del head["volumes"][0]
    job = inject.wrap("RayJob", spec, entrypoint=program.entrypoint, shutdownAfterJobFinishes=True)
    cluster.apply(inject.inject(binary, [job]))
    cluster.follow_generated()
    cluster.wait_settled()

    until("the job", program.is_under_way, programs.PATIENCE)
    program.let_end()

    def status():
        return cluster.kubectl("get", "rayjob/example", "-ojsonpath={.status.jobStatus}")

    until("the job to end", lambda: status() != "RUNNING", programs.PATIENCE)
    assert status() == "SUCCEEDED"
    until("the cluster to go", lambda: not cluster.pods("ray.io/is-ray-node=yes"))
