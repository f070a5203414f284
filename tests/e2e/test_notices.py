"""Workers leave a real node whose end is announced. The tests set the taints, as a cloud would."""

import time

import pytest

from e2e.harness import inject, manifest, moves, nodes
from e2e.harness.console import console_in
from e2e.harness.group import Group, names
from e2e.harness.wait import until

KARPENTER, OWN_SIGN = "karpenter.sh/disrupted", "example.com/reclaim"


@pytest.fixture(scope="module")
def node(bed):
    with nodes.second_node(bed) as second:
        yield second


@pytest.fixture(scope="module")
def cluster(create_shared, node, binary):
    """Its group `workers` stays on the first node. Its right to read nodes is `inject`'s."""
    spec = moves.example(workers=1)
    sidecar = manifest.sidecar(spec)
    manifest.set_env(sidecar, RAYWARDEN_NODE_NOTICES="true", RAYWARDEN_NODE_SIGNS=f"{OWN_SIGN}=90s")
    cluster = create_shared(spec)
    objects = inject.inject(binary, [spec], "--node-notices", "-n", cluster.namespace)
    grants = [each for each in objects if each["kind"].startswith("Cluster")]
    cluster.kubectl("apply", "-f-", stdin=inject.dump(grants))
    cluster.wait_settled()
    return cluster


@pytest.fixture
def spot(cluster, node):
    """Adds a group whose pods are on the second node until that is tainted."""
    groups = []

    def add(replicas, shape=lambda spec: None):
        def shape_all(spec):
            nodes.prefer_second(spec)
            manifest.add_hook(spec)
            shape(spec)

        groups.append(Group.add(cluster, replicas, shape_all))
        assert set(map(nodes.host_of, groups[-1].wait_up())) == {nodes.SECOND}
        return groups[-1]

    yield add
    for group in groups:
        group.remove()
    for taint in cluster.kube.get(f"/api/v1/nodes/{nodes.SECOND}")["spec"]["taints"]:
        if taint["key"] != "testbed/second":
            node.untaint(taint["key"])
    assert Group(cluster).drained() == []


def test_a_certain_end_drains_every_worker_at_once_with_its_deadline(cluster, node, spot):
    group = spot(2)
    group.configure(paused="true", when="idle")
    first, second = old = group.pods()

    with console_in(cluster) as ray:
        ray.hold(*old, workload="large_result")
        before = time.time()
        node.taint(nodes.SPOT)
        after = time.time()
        ray.wait_draining(*old)
        deadlines = ray("list(ray._private.state.state.get_draining_nodes().values())")
        assert [before + 119 <= each / 1000 <= after + 120 for each in deadlines] == [True, True]
        cluster.wait_event("NodeEnding", nodes.SPOT)

        ray.finish(first)
        group.wait_gone(first)
        until("its replacement, while the other still works", lambda: len(group.created()) == 3)
        ray.finish(second)
        group.wait_replaced(old)

    assert set(map(nodes.host_of, group.pods())) == {"testbed"}
    assert cluster.events("WorkCutShort") == []


@pytest.mark.long
def test_a_notice_that_is_withdrawn_spares_the_workers_that_are_not_yet_drained(
    cluster, node, spot
):
    group = spot(2)

    with console_in(cluster) as ray:
        ray.hold(*group.pods())
        node.taint(KARPENTER)
        (drained,) = group.wait_drained(1)
        node.untaint(KARPENTER)
        for pod in group.pods():
            ray.finish(pod)
        group.wait_replaced([drained])

    assert group.drained() == names([drained])


@pytest.mark.long
def test_a_pod_that_tolerates_the_notice_is_replaced_once(cluster, node, spot):
    group = spot(
        1,
        lambda spec: manifest.pod_spec(spec)["tolerations"].append(
            {"key": OWN_SIGN, "operator": "Exists"}
        ),
    )
    old = group.pods()

    node.taint(OWN_SIGN)
    until("the old pod to go", lambda: not set(names(old)) & set(group.names()))
    cluster.wait_settled()

    assert list(map(nodes.host_of, group.pods())) == [nodes.SECOND]
    assert len(group.created()) <= 3, "only one that is made in the taint's own second may go too"


@pytest.mark.long
def test_serve_moves_off_a_node_that_is_about_to_end(cluster, node, spot):
    group = spot(1)
    (pod,) = group.pods()

    with console_in(cluster) as ray:
        work = moves.Work(ray)
        work.deploy(model={"num_replicas": 2})
        assert ray.uses(pod, "CPU")
        traffic = work.traffic()
        node.taint(nodes.SPOT)
        group.wait_replaced([pod])

        assert traffic.finish()["fewest replicas"] == {"model": 2}
        ray("serve.shutdown()")
