"""One worker group of a live cluster, and what has happened to its pods."""

import copy
import secrets
from collections.abc import Callable
from pathlib import Path

from e2e.harness import manifest
from e2e.harness.cluster import Cluster, annotation, is_serving
from e2e.harness.command import plan
from e2e.harness.wait import until
from testbed.kube import Object, name_of, path

Change = Callable[[Object], object]


class Group:
    def __init__(self, cluster: Cluster, name: str = "workers") -> None:
        self.cluster, self.name = cluster, name
        self.planner: Path | None = None  # if set, its `plan` must foresee each change of template
        self.foreseen: tuple[list[str], list[str]] = ([], [])  # the pods then, and those to go

    @classmethod
    def add(cls, cluster: Cluster, replicas: int, shape: Change | None = None) -> "Group":
        """A new group like the example's, changed by `shape`. Waits for no pod."""
        spec = manifest.group(manifest.example(replicas, cluster.get()["spec"]["rayVersion"]))
        spec["groupName"] = f"g{secrets.token_hex(2)}"
        if shape:
            shape(spec)
        cluster.edit(lambda obj: obj["spec"]["workerGroupSpecs"].append(spec))
        return cls(cluster, spec["groupName"])

    def remove(self) -> None:
        """Takes the group, its settings and its pods away at once."""

        def drop(obj: Object) -> None:
            if any(each["groupName"] == self.name for each in obj["spec"]["workerGroupSpecs"]):
                obj["spec"]["workerGroupSpecs"].remove(self._in(obj))
            annotations = obj["metadata"].get("annotations", {})
            for key in [key for key in annotations if key.startswith(f"{self.name}.")]:
                del annotations[key]

        generation = self.cluster.edit(drop)
        if self.pods():
            until(
                "the operator to forget the group",
                lambda: self.cluster.status()["observedGeneration"] >= generation,
            )
        pods = path("pods", self.cluster.namespace, labelSelector=f"ray.io/group={self.name}")
        self.cluster.kube.call("DELETE", pods, {"gracePeriodSeconds": 0})

    def _in(self, obj: Object) -> Object:
        groups: list[Object] = obj["spec"]["workerGroupSpecs"]
        return next(each for each in groups if each["groupName"] == self.name)

    def spec(self) -> Object:
        return self._in(self.cluster.get())

    def pods(self) -> list[Object]:
        return self.cluster.workers(self.name)

    def names(self) -> list[str]:
        return names(self.pods())

    def _own(self, pods: list[str]) -> list[str]:
        return [pod for pod in pods if pod.startswith(f"{self.cluster.name}-{self.name}-worker-")]

    def created(self) -> list[str]:
        return self._own(self.cluster.history.created())

    def drained(self) -> list[str]:
        return self._own(self.cluster.history.annotated("raywarden/drain"))

    def deleted(self) -> list[str]:
        return self._own(self.cluster.history.deleted())

    def open_counts(self, since: int) -> list[int]:
        """How many of its pods were Ready and not being drained, after each event from `since`."""
        return [
            len(self._own([name_of(p) for p in pods if is_serving(p) and not is_marked(p)]))
            for pods in self.cluster.history.moments()[since:]
        ]

    def configure(self, **settings: str | None) -> None:
        """`max_surge="1"` sets GROUP.raywarden/max-surge."""
        prefix = f"{self.name}.raywarden/"
        self.cluster.annotate({prefix + k.replace("_", "-"): v for k, v in settings.items()})

    def edit(self, change: Change) -> None:
        if self.planner:
            self._foresee(self.planner, change)
        self.cluster.edit(lambda obj: change(self._in(obj)))

    def _foresee(self, binary: Path, change: Change) -> None:
        changed, present = self.cluster.get(), self.names()
        before = copy.deepcopy(self._in(changed)["template"])
        change(self._in(changed))
        if self._in(changed)["template"] != before:
            self.foreseen = present, plan(binary, self.cluster, changed)[self.name]["pods"]

    def change_template(self, version: str = "2") -> None:
        self.edit(lambda spec: manifest.set_env(manifest.container(spec), VERSION=version))

    def wait_says(self, reason: str, saying: str = "") -> str:
        found = self.cluster.wait_condition("WorkersUpToDate", False, reason, saying or self.name)
        return str(found["message"])

    def wait_drained(self, count: int) -> list[Object]:
        """Until Ray drains the `count`th pod that raywarden chose. Gives those that still exist."""
        until(f"{count} drains", lambda: len(self.drained()) >= count)
        last = self.drained()[count - 1]
        self.cluster.wait_condition("WorkersDraining", True, saying=last)
        return [pod for pod in self.pods() if is_marked(pod)]

    def wait_up(self) -> list[Object]:
        """Until it has the pods that its spec asks for, each Ready and stamped. Gives them."""

        def up() -> bool:
            spec, pods = self.spec(), self.pods()
            good = all(is_serving(pod) and annotation(pod, "raywarden/revision") for pod in pods)
            return good and len(pods) == spec["replicas"] * spec["numOfHosts"]

        until(f"the pods of {self.name}", up)
        return self.pods()

    def wait_gone(self, *pods: Object) -> None:
        going = names(list(pods))
        until(f"{', '.join(going)} to go", lambda: not set(going) & set(self.names()))

    def wait_replaced(self, old: list[Object]) -> None:
        """Until the rollout is over. It must have replaced these pods, and no others."""
        until("the old pods to go", lambda: not set(names(old)) & set(self.names()), 180)
        self.cluster.wait_condition("WorkersUpToDate", True, "UpToDate")
        self.wait_up()
        assert sorted(self.deleted()) == sorted(names(old))
        assert not self.spec().get("scaleStrategy")
        present, to_go = self.foreseen
        assert set(present) & set(to_go) == set(present) & set(self.deleted())


def names(pods: list[Object]) -> list[str]:
    return [name_of(pod) for pod in pods]


def has_version(pod: Object, version: object) -> bool:
    """Whether it was made from the template of `change_template(version)`."""
    return {"name": "VERSION", "value": str(version)} in pod["spec"]["containers"][0]["env"]


def is_marked(pod: Object) -> bool:
    return annotation(pod, "raywarden/drain") is not None
