"""The head goes when nothing would be lost, and Ray is upgraded with it."""

import copy
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from e2e.harness import heads, http, inject, manifest, moves, nodes, processes, redis, removal
from e2e.harness.cluster import annotation
from e2e.harness.command import IMAGE, attach, plan, raywarden
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group, names
from e2e.harness.wait import until
from testbed.kube import name_of

long = pytest.mark.long


def start(create, spec):
    cluster = create(spec)
    nodes.let_read_nodes(cluster)
    cluster.wait_settled()
    return cluster, cluster.head()


def apply(cluster, *objects):
    cluster.kubectl("apply", "-f-", stdin=inject.dump(list(objects)))


def change_head(cluster, **fields):
    def change(obj):
        manifest.set_env(manifest.container(manifest.head(obj)), VERSION="2")
        manifest.container(manifest.head(obj)).update(fields)

    cluster.edit(change)


def test_one_apply_upgrades_ray_under_a_job_and_replaces_each_pod_once(create, binary):
    cluster, head = start(create, heads.example(2, "2.54.0"))
    old, job = names(cluster.pods()), heads.start_job(cluster)
    upgraded = heads.example(2)
    apply(cluster, upgraded)
    saying = f"set raywarden/head: when-idle, or run `raywarden replace {name_of(head)}`"
    cluster.wait_condition("WorkersUpToDate", False, "HeadOutdated", saying)

    upgraded["metadata"]["annotations"] = heads.WHEN_IDLE
    groups = plan(binary, cluster, upgraded)
    assert sorted(pod for each in groups.values() for pod in each["pods"]) == sorted(old)
    assert groups["headgroup"]["waits"] == [f"the job {job.name}"]
    apply(cluster, upgraded)
    cluster.wait_condition("WorkersUpToDate", False, "HeadBusy", f"waits for the job {job.name}")
    assert cluster.history.annotated("raywarden/drain") == []

    job.finish()
    raywarden(binary, cluster, "rollout", "status", "--timeout=4m")
    heads.start_job(cluster).finish()
    assert sorted(cluster.history.deleted()) == sorted(old)
    assert len(cluster.history.created()) == 2 * len(old)
    assert cluster.events("WorkCutShort") == []


@long
@pytest.mark.parametrize("ray", manifest.RAY_VERSIONS[::2])
def test_a_head_waits_for_a_client_and_an_actor_and_its_workers_join_the_next(create, binary, ray):
    cluster, head = start(create, heads.example(1, ray))
    with console_in(cluster) as console:
        assert "once nothing would end" in raywarden(binary, cluster, "replace", name_of(head))
        cluster.wait_condition("WorkersUpToDate", False, "HeadBusy", "the driver or client")
        console("class Counter: pass")
        console(
            "ray.remote(Counter).options(name='n', namespace='x', lifetime='detached').remote()"
        )
    cluster.wait_condition("WorkersUpToDate", False, "HeadBusy", "the actor Counter n")
    cluster.python("import ray; ray.init(); ray.kill(ray.get_actor('n', 'x'))")
    heads.wait_replaced(cluster, head)
    heads.start_job(cluster).finish()
    assert cluster.history.deleted() == [name_of(head)]


@long
def test_with_redis_the_workers_proxies_answer_throughout(create, bed, binary):
    spec = heads.example(2)
    redis.enable(spec)
    spec["metadata"]["annotations"] |= heads.WHEN_IDLE
    over, route = threading.Event(), "/model?kind=short"

    def ask(pod):
        return [http.request(ip_of(pod), 8000, route).status for _ in iter(over.is_set, True)]

    with redis.running_redis(bed), ThreadPoolExecutor() as pool:
        cluster, head = start(create, spec)
        workers = cluster.workers()
        with console_in(cluster) as console:
            moves.Work(console).deploy("EveryNode", model={"num_replicas": 4})
        until(
            "proxies", lambda: all(http.request(ip_of(p), 8000, route)[0] == 200 for p in workers)
        )
        clients = [pool.submit(ask, pod) for pod in workers * 2]
        try:
            change_head(cluster)
            heads.wait_replaced(cluster, head)
            raywarden(binary, cluster, "rollout", "status", "--timeout=2m")
            address = ip_of(cluster.head())
            until("Serve's controller", lambda: http.request(address, 8000, route).status == 200)
        finally:
            over.set()
        statuses = [status for each in clients for status in each.result()]
    print(len(statuses), "requests")
    assert set(statuses) == {200}
    assert cluster.history.deleted() == [name_of(head)]


@long
def test_no_job_that_was_accepted_is_lost_in_20_replacements(create):
    """Each round has a job at any moment, or one within a second of the head's closing."""
    cluster, head = start(create, heads.example(0))
    accepted = []
    for number in range(20):
        job, name = heads.Job(cluster, "sleep 1"), name_of(head)
        cluster.kubectl("annotate", "pod", name, "raywarden/replace=true")
        if number % 4:
            until("its turn", lambda n=name: n in cluster.history.annotated("raywarden/drain"))
        time.sleep(random.uniform(0, 0.8 if number % 4 else 4))
        accepted += [job] * job.submit(head)
        heads.wait_replaced(cluster, head)
        assert all(each.is_done() for each in accepted)
        head = cluster.head()
    print(len(accepted), "of 20 were accepted")
    assert 0 < len(accepted) < 20


@long
@pytest.mark.parametrize("ray", manifest.RAY_VERSIONS[::2])
def test_a_mover_that_dies_while_it_closes_the_head_is_followed_by_another(create, binary, ray):
    cluster, head = start(create, heads.example(0, ray))
    dashboard = processes.pid_of(head, "dashboard")
    raywarden(binary, cluster, "replace", name_of(head))
    mover = processes.pid_of(head, "mover")
    until("the dashboard to be stopped", lambda: processes.is_frozen(dashboard), every=0)
    with suppress(ProcessLookupError):  # on a busy machine it may be done by now
        os.kill(mover, signal.SIGKILL)
    heads.wait_replaced(cluster, head)


@long
def test_an_attached_raywarden_gives_the_head_its_sidecar_at_the_first_quiet_moment(create, binary):
    plain = inject.plain_example()
    moves.add_jobs_api(plain)
    plain["metadata"]["annotations"] = heads.WHEN_IDLE
    cluster = create(copy.deepcopy(plain))
    attach(binary, cluster)
    head = cluster.head()
    with console_in(cluster):
        apply(cluster, *inject.inject(binary, [plain], IMAGE))
        cluster.wait_condition("WorkersUpToDate", False, "HeadBusy")
    heads.wait_replaced(cluster, head)
    cluster.wait_event("SidecarTookOver", "delete its Deployment")
    cluster.wait_settled()
    assert cluster.history.deleted() == [name_of(head)]


@long
def test_a_notice_on_the_heads_node_is_told_and_an_idle_head_leaves(create, bed):
    spec = heads.example(1)
    manifest.sidecar(spec)["args"].append("--node-notices")
    nodes.prefer_second(manifest.head(spec))
    with nodes.second_node(bed) as node:
        cluster, head = start(create, spec)
        job = heads.start_job(cluster)
        until("the job to run", lambda: removal.is_guarded(cluster, head))
        node.taint(nodes.SPOT)
        found = cluster.wait_condition("HeadServicesReady", True, "NodeEnding", job.name)
        assert "ends by" in found["message"]
        cluster.wait_event("NodeEnding", job.name)

        cluster.annotate(heads.WHEN_IDLE)
        job.finish()
        heads.wait_replaced(cluster, head)
    assert nodes.host_of(cluster.head()) != nodes.SECOND


@long
def test_a_new_head_that_does_not_come_up_is_reported_and_can_be_taken_back(create, binary):
    spec = heads.example(0)
    spec["metadata"]["annotations"] = heads.WHEN_IDLE | {"raywarden/progress-deadline": "20s"}
    cluster, head = start(create, spec)
    change_head(cluster, image="ray:typo", imagePullPolicy="Never")
    cluster.wait_event("HeadNotStarting", "for the image ray:typo")
    assert "ray:typo" in raywarden(binary, cluster, "rollout", "status", codes=(1,))

    broken = cluster.head()
    until("its record", lambda: broken["metadata"]["uid"] in record_of(cluster))
    change_head(cluster, image=manifest.container(manifest.head(spec))["image"])
    heads.wait_replaced(cluster, broken)
    assert cluster.history.deleted() == names([head, broken])
    assert Group(cluster).created() == []


def record_of(cluster):
    return annotation(cluster.get(), "raywarden/revisions")
