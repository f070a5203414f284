"""`raywarden run` beside a live cluster's head, with the permissions that it has inside it."""

from contextlib import AbstractContextManager
from pathlib import Path

from e2e.harness.cluster import Cluster
from testbed.bed import LOGS
from testbed.sidecar import Sidecar, running_sidecar


def log_of(cluster: Cluster) -> Path:
    return LOGS / f"raywarden-{cluster.namespace}.log"


def raywarden_outside(
    binary: Path, cluster: Cluster, *flags: str
) -> AbstractContextManager[Sidecar]:
    account, named = f"{cluster.name}-raywarden", f"--cluster={cluster.name}"
    head, log = cluster.head(), log_of(cluster)
    return running_sidecar([binary], cluster.kube, head, account, log, named, *flags)
