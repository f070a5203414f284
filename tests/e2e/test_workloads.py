"""No workload loses anything, however its worker is removed, on each version of Ray."""

from contextlib import ExitStack
from functools import cache

import pytest

from e2e.harness import manifest, removal, trial
from e2e.harness.console import console_in
from e2e.harness.group import Group, names

NEWEST = manifest.RAY_VERSIONS[0]
IN_THE_DEFAULT_STAGE = [(NEWEST, "template rollout"), (NEWEST, "kubectl delete pod")]


@pytest.fixture(scope="module")
def heads(create_shared):
    """For a version of Ray, a cluster with one worker that stays, and a driver in its head."""
    with ExitStack() as stack:

        @cache
        def head(version):
            spec = manifest.example(workers=1, ray=version)
            if version == NEWEST:  # as it is by default
                manifest.enable_token(spec)
            cluster = create_shared(spec)
            cluster.wait_settled()
            return cluster, stack.enter_context(console_in(cluster))

        yield head


def hook_and_room(spec):
    manifest.add_hook(spec)
    trial.make_room(spec)


def assert_nothing_lost(cluster, errors):
    lost = [f"{workload}: {error}" for workload, error in errors.items() if error]
    assert len(lost) == 0, "\n".join(each[:200] for each in lost)
    assert cluster.events("WorkCutShort") == []


def cases():
    for version in manifest.RAY_VERSIONS:
        for way in removal.WAYS:
            marks = () if (version, way) in IN_THE_DEFAULT_STAGE else pytest.mark.long
            yield pytest.param(version, way, marks=marks)


@pytest.mark.parametrize(("version", "way"), list(cases()))
def test_no_workload_loses_anything(request, heads, version, way):
    cluster, ray = heads(version)
    group = Group.add(cluster, trial.WORKERS, hook_and_room)
    request.addfinalizer(group.remove)

    trial.leave_it_to_the_hold(group)
    errors = trial.run(ray, group, group.wait_up(), removal.WAYS[way])

    assert_nothing_lost(cluster, errors)


@pytest.mark.long
@pytest.mark.parametrize("way", ["rollout", "deletion", "kubectl drain"])
def test_no_workload_loses_anything_with_no_setting(request, heads, way):
    cluster, ray = heads(NEWEST)
    group = Group.add(cluster, trial.WORKERS, hook_and_room)
    request.addfinalizer(group.remove)

    with ExitStack() as stack:
        errors = trial.run(ray, group, group.wait_up(), removal.usual_ways(stack)[way])

    assert_nothing_lost(cluster, errors)


@pytest.mark.long
def test_kubectl_drain_is_refused_until_the_work_that_would_be_lost_has_ended(request, heads):
    cluster, ray = heads(NEWEST)
    group = Group.add(cluster, 4, hook_and_room)
    request.addfinalizer(group.remove)
    pods = group.wait_up()
    lasting = ["actor", "placement_group", "owned_object", "driver"]
    runs = [ray.start(workload, pod) for workload, pod in zip(lasting, pods, strict=True)]

    with removal.refused_drain(group, *pods):
        for gone, (run, pod) in enumerate(zip(runs, pods, strict=True)):
            assert group.deleted() == names(pods[:gone])
            run.finish()
            group.wait_gone(pod)
    assert cluster.events("WorkCutShort") == []


@pytest.mark.long
def test_fifty_drains_that_each_end_in_a_large_result_lose_none(request, heads):
    cluster, ray = heads(NEWEST)
    group = Group.add(cluster, 5, manifest.add_hook)
    request.addfinalizer(group.remove)
    group.configure(max_unavailable="100%")
    errors = {}

    for number in range(10):
        pods = group.wait_up()
        ray.hold(*pods, workload="large_result")
        if number % 2:
            removal.delete(group, *pods)
        else:
            group.change_template(str(number))
        ray.wait_draining(*pods)
        errors |= {name: ray.held.pop(name).outcome() for name in names(pods)}
        group.wait_gone(*pods)

    lost = [error for error in errors.values() if error]
    assert (len(lost), len(errors)) == (0, 50), lost
