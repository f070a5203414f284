"""A canary tries a template on a few workers, and healing replaces one that Ray has lost."""

from e2e.harness import manifest
from e2e.harness.group import has_version, names


def test_a_bad_canary_stops_the_rollout_and_a_good_one_waits_for_its_promotion(cluster, add_group):
    group = add_group(2, canary="1", max_unavailable="100%")
    old = group.wait_up()
    image = manifest.container(group.spec())["image"]

    group.edit(lambda spec: manifest.container(spec).update(image="ray:missing"))
    group.wait_says("RollingOut", "ray:missing")
    group.change_template()
    group.edit(lambda spec: manifest.container(spec).update(image=image))
    group.wait_says("Canary", "1 of 2 up to date")

    assert sorted(has_version(pod, 2) for pod in group.pods()) == [False, True]
    assert len(set(names(old)) & set(group.names())) == 1
    group.configure(canary=None)
    group.wait_gone(*old)
    cluster.wait_condition("WorkersUpToDate", True, "UpToDate")
    assert all(has_version(pod, 2) for pod in group.wait_up())


def test_a_finished_drain_that_someone_left_behind_is_healed(cluster, ray, add_group):
    group = add_group(1, heal_after="10s")
    (pod,) = group.wait_up()

    ray.drain_as_another_tool(pod)

    group.wait_replaced([pod])
    cluster.wait_event("WorkerListed", "heal-after")
