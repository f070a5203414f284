"""The bundle by which raywarden keeps a Ray node alive through its drain."""

import pytest

from e2e.harness import manifest, removal
from e2e.harness.wait import until

HOLD = """
import grpc
from ray.core.generated import common_pb2, node_manager_pb2, node_manager_pb2_grpc

def hold(address, node_id):
    node = bytes.fromhex(node_id)
    name = {"placement_group_id": node[:18], "bundle_index": 0}
    bundle = common_pb2.Bundle(bundle_id=name, unit_resources={"memory": 1}, node_id=node)
    with grpc.insecure_channel(address) as channel:
        raylet = node_manager_pb2_grpc.NodeManagerServiceStub(channel)
        prepare = node_manager_pb2.PrepareBundleResourcesRequest(bundle_specs=[bundle])
        assert raylet.PrepareBundleResources(prepare).success
        commit = node_manager_pb2.CommitBundleResourcesRequest(bundle_specs=[bundle])
        raylet.CommitBundleResources(commit)
"""


def test_a_hold_that_was_left_behind_is_released(ray, add_group):
    """As by a raywarden that was killed between the hold and the drain."""
    group = add_group(1)
    (pod,) = group.wait_up()
    (node,) = ray.living_nodes(pod)
    address = "{NodeManagerAddress}:{NodeManagerPort}".format_map(node)

    ray(HOLD)
    ray(f"hold({address!r}, {node['NodeID']!r})")
    until("the hold to show", lambda: ray.uses(pod, "memory"))

    until("its release", lambda: not ray.uses(pod, "memory"))
    assert ray.is_schedulable(pod)
    assert group.drained() == []


@pytest.mark.parametrize(
    "way", [removal.roll, pytest.param(removal.delete, marks=pytest.mark.long)]
)
def test_a_task_that_leaves_no_memory_for_the_hold_keeps_its_large_result(ray, add_group, way):
    group = add_group(1, manifest.add_hook)
    (pod,) = group.wait_up()
    (node,) = ray.living_nodes(pod)
    task = ray.start("large_result", pod, memory=node["Resources"]["memory"])

    way(group, pod)
    ray.wait_draining(pod)

    task.finish()
    group.wait_replaced([pod])
