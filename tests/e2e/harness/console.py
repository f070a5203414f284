"""A Ray driver in a pod, which keeps its actors, tasks and objects from one call to the next."""

import itertools
import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from e2e.harness.cluster import Cluster
from e2e.harness.wait import DEADLINE, until
from testbed.kube import Object, name_of

SHELL = Path(__file__).with_name("shell.py")
WORKLOADS = Path(__file__).with_name("workloads.py")
PATIENCE = DEADLINE - 15  # of the driver, so that it answers before the connection times out


class Ended(NamedTuple):
    workload: str
    pod: str  # in which it waited for its cue
    error: str


class Outcome(NamedTuple):
    finished: list[Ended]
    lost: list[Ended]


class Run(NamedTuple):
    """A workload that is under way."""

    ray: "Console"
    variable: str

    def wait_for_cue(self) -> None:
        reached = self.ray(f"{self.variable}.reach_cue({PATIENCE})")
        assert reached, f"{self.variable} came to no cue: {self.ray(f'{self.variable}.error')}"

    def give_cue(self) -> None:
        self.ray(f"{self.variable}.give_cue()")

    def outcome(self) -> str:
        """Lets it end. Gives what went wrong, or nothing if it lost nothing."""
        return str(self.ray(f"{self.variable}.finish({PATIENCE})"))

    def finish(self) -> None:
        error = self.outcome()
        assert not error, f"{self.variable}: {error}"


class Console:
    def __init__(self, connection: socket.socket, output: TextIO) -> None:
        self._connection, self._output = connection, output
        self._numbers = itertools.count()
        self.held: dict[str, Run] = {}
        self(WORKLOADS.read_text())

    def __call__(self, source: str) -> Any:
        """Runs Python among the names of shell.py and workloads.py. Gives an expression's value."""
        self._connection.sendall(f"{json.dumps(source)}\n".encode())
        others = []
        for line in self._output:
            if line.startswith("answer: "):
                answer = json.loads(line.partition(" ")[2])
                assert "error" not in answer, answer["error"]
                return answer["value"]
            others.append(line)
        raise AssertionError("the driver ended: " + "".join(others))

    def workloads(self) -> list[str]:
        return list(self("[each.__name__ for each in WORKLOADS]"))

    def launch(self, workload: str, pod: Object, **options: object) -> Run:
        """Begins a workload on that pod, and waits for nothing."""
        run = Run(self, f"{workload}_{next(self._numbers)}")
        self(f"{run.variable} = Run({workload}, {ip_of(pod)!r}, **{options!r})")
        return run

    def start(self, workload: str, pod: Object, **options: object) -> Run:
        """Begins a workload on that pod, and returns once it waits for its cue."""
        run = self.launch(workload, pod, **options)
        run.wait_for_cue()
        return run

    def hold(self, *pods: Object, workload: str = "small_result") -> None:
        """Gives each pod a task that runs until `finish`, and waits until GCS knows it."""
        for pod in pods:
            self.held[name_of(pod)] = self.launch(workload, pod)
        for pod in pods:
            self.held[name_of(pod)].wait_for_cue()
            until(f"{name_of(pod)} to be busy", partial(self.uses, pod, f"node:{ip_of(pod)}"))

    def finish(self, pod: Object) -> None:
        """Lets the pod's task end, and checks its result."""
        self.held.pop(name_of(pod)).finish()

    def uses(self, pod: Object, resource: str) -> bool:
        """Whether GCS has heard that some of that resource is taken on its Ray node."""
        available = self("ray._private.state.available_resources_per_node()")
        return any(
            available[node["NodeID"]].get(resource, 0) < node["Resources"][resource]
            for node in self.living_nodes(pod)
            if node["NodeID"] in available
        )

    def is_schedulable(self, pod: Object) -> bool:
        """Whether its Ray node is alive and not draining."""
        draining = self("list(ray._private.state.state.get_draining_nodes())")
        return any(node["NodeID"] not in draining for node in self.living_nodes(pod))

    def living_nodes(self, pod: Object) -> list[Object]:
        nodes = self("ray.nodes()")
        return [n for n in nodes if n["Alive"] and n["NodeManagerHostname"] == name_of(pod)]

    def holds_in_gcs(self) -> list[str]:
        """The states of raywarden's placement groups, but for those that are removed."""
        groups = self("list(ray.util.placement_group_table().values())")
        ours = [each["state"] for each in groups if each["name"].startswith("raywarden-hold-")]
        return [state for state in ours if state != "REMOVED"]

    def drain_as_another_tool(self, pod: Object) -> None:
        (node,) = self.living_nodes(pod)
        gcs = "ray._private.worker.global_worker.gcs_client"
        self(f"{gcs}.drain_node({node['NodeID']!r}, 2, 'by another tool', 0)")

    def wait_draining(self, *pods: Object) -> None:
        until("a drain", lambda: not any(map(self.is_schedulable, pods)))

    def start_load(
        self, pods: list[Object], workloads: list[str], seconds: float = 4, per_pod: int = 1
    ) -> None:
        """Runs the workloads in turn, again and again. Returns once each pod has had a task."""
        self(f"load = Load([{', '.join(workloads)}], {per_pod * len(pods)}, {seconds})")
        until("work on every pod", lambda: set(map(name_of, pods)) <= set(self("list(load.pods)")))

    def load_so_far(self) -> Outcome:
        ended = [Ended(*each) for each in self("list(load.ended)")]
        return Outcome([e for e in ended if not e.error], [e for e in ended if e.error])

    def finish_load(self) -> Outcome:
        """Begins no more workloads, and waits for the rest."""
        self("load.finish()")
        return self.load_so_far()


def ip_of(pod: Object) -> str:
    return str(pod["status"]["podIP"])


@contextmanager
def console_in(cluster: Cluster, pod: Object | None = None) -> Iterator[Console]:
    """A driver in the head, or in `pod`. It has ended once the block has."""
    pod = pod or cluster.head()
    port = int(cluster.python(SHELL.read_text(), pod))
    with (
        socket.create_connection((ip_of(pod), port), timeout=DEADLINE) as connection,
        connection.makefile(errors="replace") as output,
    ):
        yield Console(connection, output)
        connection.shutdown(socket.SHUT_WR)
        output.read()
