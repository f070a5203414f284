"""Lasting work leaves the workers of a rollout unharmed."""

import pytest

from e2e.harness import manifest, moves, removal, tls
from e2e.harness.console import console_in, ip_of
from e2e.harness.group import Group

NEWEST, MIDDLE, OLDEST = manifest.RAY_VERSIONS
WORKERS = 2


def start(create, spec, secure=False):
    if secure:
        tls.enable(spec)
        tls.enable_in_workers(spec)
        manifest.enable_token(spec)
    cluster = create(spec)
    if secure:
        tls.install(
            cluster, tls.issue(host=f"example-head-svc.{cluster.namespace}.svc.cluster.local")
        )
    cluster.wait_settled()
    return cluster, Group(cluster)


@pytest.mark.parametrize(
    ("version", "proxies", "secure"),
    [
        pytest.param(NEWEST, "HeadOnly", False, id=NEWEST),
        pytest.param(MIDDLE, "HeadOnly", False, id=MIDDLE, marks=pytest.mark.long),
        pytest.param(OLDEST, "EveryNode", False, id=OLDEST, marks=pytest.mark.long),
        pytest.param(NEWEST, "HeadOnly", True, id="token and TLS", marks=pytest.mark.long),
    ],
)
def test_serve_actors_and_objects_move_off_full_workers(create, version, proxies, secure):
    spec = moves.example(WORKERS, version)
    cluster, group = start(create, spec if secure else moves.without_last_wait(spec), secure)
    cluster.annotate(moves.recipe(*moves.KINDS))
    old = group.pods()

    with console_in(cluster) as ray:
        work = moves.Work(ray)
        references = work.references(old, megabytes=60)
        work.deploy(proxies, model={"num_replicas": WORKERS})
        pool, traffic = work.pool(WORKERS), work.traffic()

        group.change_template()
        group.wait_replaced(old)

        assert traffic.finish()["fewest replicas"] == {"model": WORKERS}
        assert pool.finish()["restarts"] == [1] * WORKERS
        assert references.finish()["spilled"] > 0
        work.wait_mover_gone()

    moved = moves.moved(cluster)
    assert moved["serve"] >= WORKERS
    assert moved["actors"] == WORKERS
    assert moved["objects"] > 0
    assert cluster.events("WorkMoved")
    assert cluster.events("WorkCutShort") == []
    assert group.spec()["replicas"] == WORKERS


@pytest.mark.long
def test_with_no_setting_a_deleted_worker_fails_no_request_and_loses_no_object(create):
    cluster, group = start(create, moves.without_last_wait(moves.example(WORKERS)))
    with console_in(cluster) as ray:
        work = moves.Work(ray)
        work.deploy(model={})
        (pod,) = (each for each in group.pods() if ip_of(each) in work.replica_addresses())
        references, traffic = work.references([pod], megabytes=30), work.traffic()

        removal.delete(group, pod)
        group.wait_gone(pod)

        assert traffic.finish()["fewest replicas"] == {"model": 1}
        references.finish()
    assert cluster.events("WorkCutShort") == []


@pytest.mark.long
def test_ray_data_gives_every_row_once(create):
    spec = moves.example(WORKERS)
    moves.add_libraries(spec)
    cluster, group = start(create, spec)
    cluster.annotate(moves.recipe())
    old = group.pods()

    with console_in(cluster) as ray:
        pipeline = moves.Work(ray).pipeline(WORKERS)

        group.change_template()
        group.wait_replaced(old)

        assert pipeline.finish()["still running"]
    assert moves.moved(cluster)["actors"] == WORKERS


@pytest.mark.long
def test_without_the_jobs_api_the_work_stays_and_the_status_says_why(create):
    cluster, group = start(create, manifest.example(workers=1))
    cluster.annotate(moves.recipe("actors"))

    with console_in(cluster) as ray:
        pool = moves.Work(ray).pool(1)

        group.change_template()
        group.wait_says("WorkersBusy", "Jobs API")

        assert pool.finish()["restarts"] == [0]
