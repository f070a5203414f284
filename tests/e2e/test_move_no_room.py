"""With no setting and no spare worker, Serve's replicas stop one at a time and come back."""

import time

import pytest

from e2e.harness import manifest, moves, removal
from e2e.harness.console import console_in
from e2e.harness.group import Group

AUTOSCALED = {"min_replicas": 2, "max_replicas": 3, "target_ongoing_requests": 50}


def start(create, workers, version=manifest.RAY_VERSIONS[0]):
    spec = moves.example(workers, version)
    manifest.group(spec)["maxReplicas"] = workers
    cluster = create(spec)
    cluster.wait_settled()
    return cluster, Group(cluster)


@pytest.mark.parametrize("version", manifest.EACH_RAY)
def test_several_deployments_each_lack_one_replica_at_most(create, version):
    cluster, group = start(create, 2, version)
    old = group.pods()

    with console_in(cluster) as ray:
        work = moves.Work(ray)
        spread = {"max_replicas_per_node": 1}
        work.deploy(
            fixed=spread | {"num_replicas": 2},
            autoscaled=spread | {"autoscaling_config": AUTOSCALED},
        )
        traffic = work.traffic()

        group.change_template()
        group.wait_replaced(old)

        assert list(work.replica_states().values()) == [{"RUNNING": 2}] * 2
        assert traffic.finish()["fewest replicas"] == {"fixed": 1, "autoscaled": 1}
        work.wait_mover_gone()
    assert len(group.created()) == 4
    assert cluster.events("WorkCutShort") == []


@pytest.mark.long
def test_a_replica_that_spans_workers_may_take_minutes_to_load(create):
    cluster, group = start(create, 4)
    spanning = {
        "num_replicas": 2,
        "placement_group_bundles": [{"CPU": 2}, {"CPU": 2}],
        "placement_group_strategy": "STRICT_SPREAD",
    }
    old = group.pods()

    with console_in(cluster) as ray:
        work = moves.Work(ray)
        work.deploy(model=spanning)
        traffic = work.traffic()
        ray("set_flag('slow-start', True)")

        group.change_template()
        group.wait_says("RollingOut", "waiting for a Serve replica of model/Model")
        time.sleep(120)  # which is how long the model takes
        assert len(group.drained()) <= 2  # the stopped replica's
        ray("set_flag('slow-start', False)")
        group.wait_replaced(old)

        assert traffic.finish()["fewest replicas"] == {"model": 1}
    assert cluster.events("WorkCutShort") == []


@pytest.mark.long
def test_a_deleted_worker_lets_its_replica_go_and_an_only_replica_waits(create):
    cluster, group = start(create, 2)

    with console_in(cluster) as ray:
        work = moves.Work(ray)
        work.deploy(model={"num_replicas": 2, "ray_actor_options": {"num_cpus": 2}})
        traffic = work.traffic()
        pod = group.pods()[0]
        removal.delete(group, pod)
        group.wait_gone(pod)
        cluster.wait_settled()
        assert traffic.finish()["fewest replicas"] == {"model": 1}

        whole = {"ray_actor_options": {"num_cpus": 2}}
        ray("serve.delete('model')")
        work.deploy(one=whole, other=whole)
        group.change_template()
        group.wait_says(
            "WorkersBusy", "or room for one; with a higher maxReplicas, raywarden/max-surge"
        )
        assert group.drained() == []
    assert cluster.events("WorkCutShort") == []
