"""A fake Ray head: GCS, the raylet, the dashboard and the agent, on Ray's default ports."""

import contextlib
import random
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from fakes import grpc
from fakes.grpc import Reply, Request, reply_with
from fakes.listener import Listener
from fakes.node import AGENT_PORT, DRAINED_IDLE, KILLED, PREEMPTED, RAYLET_PORT, Node
from fakes.protobuf import field, parse

GCS_PORT, DASHBOARD_PORT = 6379, 8265
STATUS_OK = field(1, b"")
IF_IDLE, PREEMPT = 1, 2
ACTOR_ALIVE = 2

# Given a call to GCS and the true answer, says what is sent.
Tamper = Callable[[Request, bytes], Reply]


def own_address() -> str:
    """One of the 16 million loopback addresses, so that fakes can all use the same ports."""
    return "127." + ".".join(str(random.SystemRandom().randrange(1, 255)) for _ in range(3))


class FakeHead:
    def __init__(self, ip: str) -> None:
        self.ip = ip
        self.version = b"2.54.0"
        self.token: str | None = None  # that GCS asks for
        self.intercept: Callable[[Request], Reply | None] | None = None  # in place of GCS
        self.tamper: Tamper | None = None
        self.raylet_replies: list[Reply] = []  # before the true ones
        self.drains: list[str] = []  # each pod once, when it is first asked to drain
        self.fatal: list[Request] = []  # calls that would have crashed a real Ray
        self.calls: Counter[str] = Counter()  # by gRPC method, or by HTTP path
        self.bytes_sent = 0  # by GCS
        self.lock = threading.RLock()
        self._nodes: dict[bytes, Node] = {}
        self._latest: dict[str, Node] = {}
        self._thawed = threading.Event()
        self._thawed.set()
        self.gcs = Listener(ip, GCS_PORT, partial(grpc.serve, handle=self._answer_as_gcs))
        self._others = [
            Listener(ip, RAYLET_PORT, partial(grpc.serve, handle=self._answer_as_raylet)),
            Listener(ip, DASHBOARD_PORT, self._serve_http),
            Listener(ip, AGENT_PORT, self._serve_http),
        ]
        self._raylets: dict[bytes, Listener] = {}

    def start(self) -> None:
        for listener in [*self._others, self.gcs]:
            listener.start()

    def stop(self) -> None:
        for listener in [self.gcs, *self._others, *self._raylets.values()]:
            listener.stop()
        self.thaw()

    def freeze(self) -> None:
        """GCS goes on accepting calls, and carries them out only when it is thawed."""
        self._thawed.clear()

    def thaw(self) -> None:
        self._thawed.set()

    # ---- Nodes ----

    def add_node(self, pod: str, ip: str, head: bool = False, busy: bool = False) -> Node:
        node = Node(pod, ip, head, busy)
        with self.lock:
            self._nodes[node.id] = self._latest[pod] = node
        return node

    def node(self, pod: str) -> Node:
        """The node that the pod had last. Change it under `lock`, or with `change`."""
        return self._latest[pod]

    def nodes(self) -> list[Node]:
        with self.lock:
            return list(self._nodes.values())

    def change(self, pod: str, **values: object) -> None:
        with self.lock:
            node = self.node(pod)
            for name, value in values.items():
                setattr(node, name, value)
            if node.draining and not node.busy:
                self._end(node, PREEMPTED)

    def finish(self, pod: str) -> None:
        self.change(pod, busy=False)

    def kill_node(self, pod: str) -> None:
        with self.lock:
            self._end(self.node(pod), KILLED)

    def run_raylet(self, pod: str) -> None:
        """Answers on a worker's own address, which must be on loopback, until its node ends."""
        node = self.node(pod)
        serve = partial(grpc.serve, handle=self._answer_as_raylet)
        self._raylets[node.id] = Listener(node.ip, RAYLET_PORT, serve)
        self._raylets[node.id].start()

    def _end(self, node: Node, death: int) -> None:
        if node.alive:
            node.end(death)
        if node.id in self._raylets:
            self._raylets[node.id].stop()

    # ---- Answers ----

    def _drain(self, request: Request) -> bytes:
        integers, strings = parse(request.message)
        node_id, reason = strings.get(1, b""), integers.get(2, 0)
        if len(node_id) != 28 or reason not in (IF_IDLE, PREEMPT):
            self.fatal.append(request)
            return b""
        node = self._nodes.get(node_id)
        if node and node.known and node.alive:
            if node.pod not in self.drains:
                self.drains.append(node.pod)
            if reason == IF_IDLE and node.busy:
                return field(2, "The node to be idle terminated is no longer idle.")
            node.draining = True
            if not node.busy:
                self._end(node, PREEMPTED if reason == PREEMPT else DRAINED_IDLE)
        return field(1, True)

    def _true_answer(self, request: Request) -> bytes | None:
        known = (node for node in self._nodes.values() if node.known)
        match request.path.removeprefix("/ray.rpc."):
            case "NodeInfoGcsService/CheckAlive":
                return STATUS_OK + field(2, self.version)
            case "NodeInfoGcsService/GetAllNodeInfo":
                return STATUS_OK + b"".join(node.entry for node in known)
            case "ActorInfoGcsService/GetAllActorInfo":
                state = parse(parse(request.message)[1].get(3, b""))[0].get(3, ACTOR_ALIVE)
                living = b"".join(node.actor_entry for node in known if state == ACTOR_ALIVE)
                return STATUS_OK + living
            case "PlacementGroupInfoGcsService/GetAllPlacementGroup":
                return STATUS_OK
            case "JobInfoGcsService/GetAllJobInfo":
                return STATUS_OK
            case "autoscaler.AutoscalerStateService/DrainNode":
                return self._drain(request)
        return None

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            with self.lock:
                self.bytes_sent += len(chunk)
            yield chunk

    def _answer_as_gcs(self, request: Request) -> Reply:
        with self.lock:
            self.calls[request.method] += 1
        self._thawed.wait()
        if (intercept := self.intercept) and (instead := intercept(request)):
            return instead
        offered = request.headers.get("authorization", "")
        if self.token and offered != f"Bearer {self.token}":
            return Reply(status=grpc.UNAUTHENTICATED, detail=f"not the token: {offered}")
        with self.lock:
            answer = self._true_answer(request)
        if answer is None:
            return Reply(status=grpc.UNIMPLEMENTED)
        tamper = self.tamper
        reply = tamper(request, answer) if tamper else reply_with(answer)
        return Reply(self._counted(reply.chunks), reply.status, reply.detail)

    def _answer_as_raylet(self, request: Request) -> Reply:
        with self.lock:
            self.calls[request.method] += 1
        if self.raylet_replies:
            return self.raylet_replies.pop(0)
        if request.path != "/grpc.health.v1.Health/Check":
            return Reply(status=grpc.UNIMPLEMENTED)
        return reply_with(field(1, 1))

    def _serve_http(self, peer: socket.socket) -> None:
        with peer.makefile("rb") as lines:
            for line in lines:
                if line.startswith(b"GET "):
                    with self.lock:
                        self.calls[line.split()[1].decode()] += 1
                elif line == b"\r\n":
                    peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nsuccess")


@contextlib.contextmanager
def fake_head() -> Iterator[FakeHead]:
    """A running head with no nodes. Its own is added like any other, with `head=True`."""
    head = FakeHead(own_address())
    try:
        head.start()
        yield head
    finally:
        head.stop()
    assert not head.fatal, f"these calls would have crashed Ray: {head.fatal}"
