"""Ray's GCS fault tolerance, set up by its own variables and a Redis on the bed's network."""

from collections.abc import Iterator
from contextlib import contextmanager

from e2e.harness import manifest
from e2e.harness.wait import until
from testbed.bed import HOME, LOGS, NODE_IP, Bed
from testbed.kube import Object

LOG = LOGS / "redis.log"


def enable(cluster: Object) -> None:
    """Call it once the cluster has all its groups. Workers wait for GCS as long as KubeRay's do."""
    cluster["metadata"].setdefault("annotations", {})["ray.io/ft-enabled"] = "true"
    head = manifest.container(manifest.head(cluster))
    manifest.set_env(head, RAY_REDIS_ADDRESS=f"{NODE_IP}:6379")
    for group in cluster["spec"]["workerGroupSpecs"]:
        manifest.set_env(manifest.container(group), RAY_gcs_rpc_server_reconnect_timeout_s="600")


@contextmanager
def running_redis(bed: Bed) -> Iterator[None]:
    flags = ("--bind", NODE_IP, "--protected-mode", "no", "--save", "", "--dir", str(LOGS))
    LOG.unlink(missing_ok=True)
    with bed.process(LOG, HOME / "redis/bin/redis-server", *flags):
        until("Redis", lambda: "Ready to accept connections" in LOG.read_text())
        yield
