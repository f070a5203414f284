"""Decides when to reconcile. As in KubeRay, a change of a cluster's status alone is no cause."""

import logging
import os
import queue
import time
from contextlib import suppress
from pathlib import Path

from testbed.kube import UNAVAILABLE, Kube, Object
from testbed.standin.reconcile import Reconciler

RETRY_SECONDS = 2
RESYNC_SECONDS = 300

Key = tuple[str, str]


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    kube = Kube(Path(os.environ["KUBECONFIG"]), "stand-in-operator")
    changed: queue.SimpleQueue[Key] = queue.SimpleQueue()
    seen: dict[Key, list[object]] = {}

    def on_cluster(_event: str, cluster: Object) -> None:
        meta = cluster["metadata"]
        key = meta["namespace"], meta["name"]
        causes = [meta.get(field) for field in ("uid", "generation", "labels", "annotations")]
        if seen.get(key) != causes:
            seen[key] = causes
            changed.put(key)

    def on_owned(_event: str, obj: Object) -> None:
        for owner in obj["metadata"].get("ownerReferences", []):
            if owner["kind"] == "RayCluster":
                changed.put((obj["metadata"]["namespace"], owner["name"]))

    kube.watch("rayclusters", "", on_cluster)
    kube.watch("pods", "", on_owned)
    kube.watch("services", "", on_owned)

    reconciler = Reconciler(kube)
    due: dict[Key, float] = {}
    while True:
        with suppress(queue.Empty):
            due[changed.get(timeout=0.25)] = 0
            while True:
                due[changed.get_nowait()] = 0
        for key in [key for key, when in due.items() if when <= time.monotonic()]:
            try:
                settled = reconciler.reconcile(*key)
            except UNAVAILABLE as error:
                logging.warning("%s/%s: %s", *key, error)
                settled = False
            due[key] = time.monotonic() + (RESYNC_SECONDS if settled else RETRY_SECONDS)


if __name__ == "__main__":
    main()
