"""A running cluster gets raywarden, and then its hook, with no restart of the head."""

import pytest

from e2e.harness import inject, manifest, removal, tls
from e2e.harness.cluster import annotation
from e2e.harness.command import IMAGE, attach, raywarden
from e2e.harness.console import console_in
from e2e.harness.group import Group
from e2e.harness.wait import until
from testbed.kube import name_of


def test_a_job_that_began_without_raywarden_loses_nothing_to_a_rollout_and_a_deletion(
    create, binary
):
    plain = inject.plain_example(workers=2)
    cluster = create(plain)
    cluster.wait_pods_ready()
    group, head = Group(cluster), cluster.head()
    old = group.pods()

    with console_in(cluster) as ray:
        ray.start_load(old, ["small_result", "large_result"], seconds=2)
        attach(binary, cluster)
        cluster.kubectl("apply", "-f-", stdin=inject.dump(inject.inject(binary, [plain], IMAGE)))
        raywarden(binary, cluster, "rollout", "restart")
        raywarden(binary, cluster, "rollout", "status", "--timeout=4m")
        group.wait_replaced(old)
        outcome = ray.finish_load()

        busy = group.pods()[0]
        ray.hold(busy, workload="large_result")
        until("the guard of the driver's head", lambda: removal.is_guarded(cluster, head))
        removal.delete(group, busy)
        ray.wait_draining(busy)
        ray.finish(busy)
        group.wait_gone(busy)

    assert outcome.finished
    assert outcome.lost == []
    assert (cluster.head()["metadata"]["uid"], cluster.ray_restarts()) == (
        head["metadata"]["uid"],
        0,
    )
    cluster.kubectl("delete", "raycluster", cluster.name)
    kinds = "deployment,lease,role,rolebinding,serviceaccount"
    until("it to go with the cluster", lambda: "attached" not in cluster.kubectl("get", kinds))


@pytest.mark.long
def test_it_has_the_token_and_tls_follows_a_new_head_and_yields_to_its_sidecar(create, binary):
    spec = inject.plain_example()
    manifest.enable_token(spec)
    tls.enable(spec)
    cluster = create(spec)
    tls.install(cluster, tls.issue(host=f"example-head-svc.{cluster.namespace}.svc.cluster.local"))
    attach(binary, cluster)

    def replace_head():
        old = name_of(cluster.head())
        cluster.kubectl("delete", "pod", old)
        until("a new head", lambda: name_of(cluster.head()) != old)
        uid = cluster.head()["metadata"]["uid"]
        until("its record", lambda: uid in annotation(cluster.get(), "raywarden/revisions"))
        cluster.wait_settled()

    replace_head()
    cluster.kubectl("apply", "-f-", stdin=inject.dump(inject.inject(binary, [spec], IMAGE)))
    replace_head()

    cluster.wait_event("SidecarTookOver", "delete its Deployment")
    assert cluster.sidecar("/readyz").status == 200
