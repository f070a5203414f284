"""Everything that happened to a namespace's pods, recorded by a watch."""

from testbed.kube import Kube, Object, name_of


class PodHistory:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.events: list[tuple[str, Object]] = []
        self.stop = kube.watch("pods", namespace, lambda *event: self.events.append(event)).set

    def created(self) -> list[str]:
        """Every pod that ever existed, in order."""
        return list(dict.fromkeys(name_of(pod) for _, pod in self.events))

    def deleted(self) -> list[str]:
        """Every pod whose deletion has at least begun, in order."""
        going = (
            name_of(pod)
            for kind, pod in self.events
            if kind == "DELETED" or "deletionTimestamp" in pod["metadata"]
        )
        return list(dict.fromkeys(going))

    def annotated(self, key: str) -> list[str]:
        """Every pod that ever had the annotation, in order."""
        pods = (pod for _, pod in self.events if key in pod["metadata"].get("annotations", {}))
        return list(dict.fromkeys(map(name_of, pods)))

    def moments(self) -> list[list[Object]]:
        """The pods that existed after each event."""
        present: dict[str, Object] = {}
        moments = []
        for kind, pod in list(self.events):
            present[name_of(pod)] = pod
            if kind == "DELETED":
                del present[name_of(pod)]
            moments.append(list(present.values()))
        return moments
