"""What happens to the cluster's own objects."""


def test_with_no_fault_each_busy_worker_is_replaced_once(cluster, binary):
    first = list(cluster.workers)
    with cluster.raywarden(binary):
        cluster.wait_adopted()
        cluster.roll()
        cluster.finish_rollout()
    assert sorted(cluster.removed) == sorted(first)
