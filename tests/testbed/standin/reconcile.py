"""One pass over one RayCluster: its supporting objects, then its pods, then its status."""

import logging
from collections import defaultdict
from contextlib import suppress

from testbed.kube import ApiError, Kube, Object, holds, name_of, path
from testbed.standin import objects, pods, scaling, status
from testbed.standin.spec import RECREATE_HASH, identity, recreate_hash, selector


class Reconciler:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        # Pods deleted on behalf of (cluster uid, group). The group rests until they are gone.
        self._deleted: dict[tuple[str, str], set[str]] = defaultdict(set)

    def reconcile(self, namespace: str, name: str) -> bool:
        """False if the cluster should be looked at again soon."""
        try:
            cluster = self._kube.get(path("rayclusters", namespace, name))
        except ApiError as error:
            if error.code != 404:
                raise
            return True
        if "deletionTimestamp" in cluster["metadata"]:
            return True

        for obj in objects.credentials(cluster):
            self._create_once(cluster, obj)
        services = self._kube.items("services", namespace, selector(identity(cluster, "head")))
        if len(services) > 1:
            logging.warning("%s/%s: several head Services", namespace, name)
            return False
        service = services[0] if services else self._create(cluster, objects.head_service(cluster))

        refusal = None
        try:
            complete = self._reconcile_pods(cluster)
        except ApiError as error:
            complete, refusal = False, str(error)
        new = status.rewritten(cluster, self._pods(cluster), service, complete, refusal)
        if not status.differs(cluster.get("status", {}), new):
            return complete
        url = path("rayclusters", namespace, f"{name}/status")
        self._kube.call("PUT", url, cluster | {"status": new})
        return False

    def _reconcile_pods(self, cluster: Object) -> bool:
        """False if the pass was cut short."""
        if holds(cluster, "RayClusterSuspending"):
            self._delete_all(cluster)
            return True
        if holds(cluster, "RayClusterSuspended") or cluster["spec"].get("suspend"):
            return True

        heads = self._pods(cluster, {"ray.io/node-type": "head"})
        if heads and cluster["spec"].get("upgradeStrategy", {}).get("type") == "Recreate":
            built_from = heads[0]["metadata"].get("annotations", {}).get(RECREATE_HASH)
            if built_from not in (None, recreate_hash(cluster)):
                self._delete_all(cluster)
                return True
        if not self._resting(cluster, "headgroup"):
            if not heads:
                self._create(cluster, pods.head(cluster))
            elif len(heads) > 1:
                return False
            elif scaling.has_failed(heads[0]):
                self._delete(cluster, "headgroup", name_of(heads[0]))
                return False
        groups = cluster["spec"].get("workerGroupSpecs", [])
        return all(self._reconcile_group(cluster, group) for group in groups)

    def _reconcile_group(self, cluster: Object, group: Object) -> bool:
        name = group["groupName"]
        if self._resting(cluster, name):
            return True
        if group.get("suspend"):
            self._delete_all(cluster, {"ray.io/group": name})
            return True
        plan = scaling.plan(cluster, group, self._pods(cluster, {"ray.io/group": name}))
        for pod in plan.delete:
            self._delete(cluster, name, pod)
        for labels in plan.create:
            self._create(cluster, pods.worker(cluster, group, labels))
        return plan.complete

    def _resting(self, cluster: Object, group: str) -> bool:
        deleted = self._deleted[cluster["metadata"]["uid"], group]
        if deleted:
            deleted &= set(map(name_of, self._kube.items("pods", cluster["metadata"]["namespace"])))
        return bool(deleted)

    def _pods(self, cluster: Object, labels: dict[str, str] | None = None) -> list[Object]:
        wanted = selector({"ray.io/cluster": name_of(cluster)} | (labels or {}))
        return self._kube.items("pods", cluster["metadata"]["namespace"], wanted)

    def _create(self, cluster: Object, obj: Object) -> Object:
        meta = cluster["metadata"]
        owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "controller": True}
        obj["metadata"]["ownerReferences"] = [owner | {"name": meta["name"], "uid": meta["uid"]}]
        created = self._kube.create(meta["namespace"], obj)
        logging.info("%s: created %s %s", meta["namespace"], obj["kind"], name_of(created))
        return created

    def _create_once(self, cluster: Object, obj: Object) -> None:
        url = path(obj["kind"].lower() + "s", cluster["metadata"]["namespace"], name_of(obj))
        with suppress(ApiError):
            self._kube.get(url)
            return
        self._create(cluster, obj)

    def _delete(self, cluster: Object, group: str, pod: str) -> None:
        meta = cluster["metadata"]
        if self._kube.delete(path("pods", meta["namespace"], pod)):
            logging.info("%s: deleted Pod %s", meta["namespace"], pod)
            self._deleted[meta["uid"], group].add(pod)

    def _delete_all(self, cluster: Object, labels: dict[str, str] | None = None) -> None:
        for pod in self._pods(cluster, labels):
            if "deletionTimestamp" not in pod["metadata"]:
                self._kube.delete(path("pods", cluster["metadata"]["namespace"], name_of(pod)))
