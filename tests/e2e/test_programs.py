"""With no setting, programs of Ray's libraries lose nothing when their workers are replaced."""

import time
from contextlib import ExitStack

import pytest

from e2e.harness import inject, manifest, moves, programs, removal
from e2e.harness.console import ip_of
from e2e.harness.group import Group, names
from e2e.harness.wait import until
from e2e.test_inject_live import cluster as empty_namespace  # noqa: F401
from e2e.test_inject_live import needs_kuberay

pytestmark = pytest.mark.long
WORKERS = 2
ROUNDS = 3
ADDRESSES = """
import ray
ray.init(logging_level="error")
for actor in ray._private.state.actors().values():
    if actor["State"] == "ALIVE" and {actor!r} in actor["ActorClassName"]:
        print(actor["Address"]["IPAddress"])
"""


def start(create, workers=WORKERS):
    """With no setting."""
    cluster = create(moves.without_last_wait(programs.example(workers)))
    cluster.wait_settled()
    return cluster, Group(cluster)


def wait_gone(group, old):
    until("the old pods to go", lambda: not set(names(old)) & set(group.names()), 300)
    group.cluster.wait_settled()


def worker_with(group, actor):
    def found():
        addresses = group.cluster.python(ADDRESSES.format(actor=actor)).split()
        return [pod for pod in group.pods() if ip_of(pod) in addresses]

    return until(f"a worker with {actor}", found)[:1]


@pytest.mark.parametrize(
    ("name", "size", "actor", "kind"),
    [("llm_serving", WORKERS, "LLM", "serve"), ("batch_inference", 800, "Embedder", "actors")],
    ids=["LLM serving", "batch inference"],
)
def test_work_moves_however_its_workers_are_removed(create, name, size, actor, kind):
    cluster, group = start(create, WORKERS + 1)
    job = programs.Job(cluster, name, size)

    for number in range(ROUNDS):
        old, began = group.pods(), time.monotonic()
        group.change_template(str(number))
        wait_gone(group, old)
        print(f"a rollout: {time.monotonic() - began:.0f} s")
        for way in (removal.delete, removal.drain_node):
            old, began = worker_with(group, actor), time.monotonic()
            way(group, *old)
            wait_gone(group, old)
            print(f"{way.__name__}: {time.monotonic() - began:.0f} s")

    print(job.finish(), moves.moved(cluster))
    # Only a rollout waits for the mover to start. Otherwise Serve may be quicker, and go uncounted.
    assert moves.moved(cluster)[kind] >= ROUNDS * WORKERS
    assert cluster.events("WorkCutShort") == cluster.events("ActorNotRestarted") == []


@pytest.mark.parametrize("way", ["rollout", "deletion", "kubectl drain"])
@pytest.mark.parametrize(
    ("name", "arguments", "actor"),
    [("training", (), "RayTrainWorker"), ("sweep", (8,), "Implicit")],
    ids=["training", "sweep"],
)
def test_work_that_cannot_move_is_waited_for(create, name, arguments, actor, way):
    cluster, group = start(create)
    job = programs.Job(cluster, name, *arguments)
    old = group.pods()

    with ExitStack() as stack:
        removal.usual_ways(stack)[way](group, *old)
        if way == "rollout":
            assert "placement group bundle" in group.wait_says("WorkersBusy", actor)
        elif way == "deletion":
            for pod in names(old):
                cluster.wait_condition("WorkersDraining", True, saying=pod)
        assert job.finish() in ("0 restarts, 0 steps repeated", "8 trials, 0 failed")
        group.wait_gone(*old)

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
    until("the guard", lambda: removal.is_guarded(cluster, cluster.head()))
    program.let_end()

    def status():
        return cluster.kubectl("get", "rayjob/example", "-ojsonpath={.status.jobStatus}")

    until("the job to end", lambda: status() != "RUNNING", programs.PATIENCE)
    assert status() == "SUCCEEDED"
    until("the cluster to go", lambda: not cluster.pods("ray.io/is-ray-node=yes"))
