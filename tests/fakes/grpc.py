"""Unary gRPC over cleartext HTTP/2. A handler gives raw bytes, so it can break any rule."""

import contextlib
import socket
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, Event, RequestReceived, StreamEnded
from h2.exceptions import H2Error

OK, UNIMPLEMENTED, UNAVAILABLE, UNAUTHENTICATED = 0, 12, 14, 16


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    message: bytes = b""

    @property
    def method(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass
class Reply:
    chunks: Iterable[bytes] = ()
    status: int | None = OK  # None hangs up in place of the trailers
    detail: str = ""


def frame_header(size: int) -> bytes:
    return b"\0" + size.to_bytes(4, "big")


def reply_with(message: bytes) -> Reply:
    return Reply([frame_header(len(message)) + message])


class _Session:
    def __init__(self, peer: socket.socket) -> None:
        self.peer = peer
        self.h2 = H2Connection(H2Configuration(client_side=False, header_encoding="latin-1"))
        self.events: deque[Event] = deque()
        self.h2.initiate_connection()

    def flush(self) -> None:
        if data := self.h2.data_to_send():
            self.peer.sendall(data)

    def receive(self) -> None:
        self.flush()
        data = self.peer.recv(65536)
        if not data:
            raise ConnectionResetError
        self.events.extend(self.h2.receive_data(data))

    def next_event(self) -> Event:
        while not self.events:
            self.receive()
        return self.events.popleft()

    def send_data(self, stream: int, data: bytes) -> None:
        sent = 0
        while sent < len(data):
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if room <= 0:
                self.receive()
                continue
            self.h2.send_data(stream, data[sent : sent + room])
            self.flush()
            sent += room

    def send_reply(self, stream: int, reply: Reply) -> None:
        self.h2.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc")])
        for chunk in reply.chunks:
            self.send_data(stream, chunk)
        if reply.status is None:
            self.flush()
            raise ConnectionAbortedError
        trailers = [("grpc-status", str(reply.status)), ("grpc-message", reply.detail)]
        self.h2.send_headers(stream, trailers[: 2 if reply.detail else 1], end_stream=True)


def serve(peer: socket.socket, handle: Callable[[Request], Reply]) -> None:
    """Answers the calls on one connection, in turn, until it ends with an OSError."""
    session = _Session(peer)
    requests: dict[int, Request] = {}
    with contextlib.suppress(H2Error):
        while True:
            event = session.next_event()
            if isinstance(event, RequestReceived):
                headers = {str(name): str(value) for name, value in event.headers}
                requests[event.stream_id] = Request(headers[":path"], headers)
            elif isinstance(event, DataReceived):
                requests[event.stream_id].message += event.data
                session.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, StreamEnded):
                request = requests.pop(event.stream_id)
                request.message = request.message[len(frame_header(0)) :]
                with contextlib.suppress(H2Error):  # the client has given this call up
                    session.send_reply(event.stream_id, handle(request))
