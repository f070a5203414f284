"""Unary gRPC over cleartext HTTP/2. A handler gives raw bytes, so it can break any rule.

It speaks only as much HTTP/2 as libcurl needs, which makes a call cheap enough for benchmarks.
"""

import socket
import struct
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from hpack import Decoder

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, WINDOW_UPDATE = 0, 1, 3, 4, 8  # types of frames
END_STREAM, ACK, END_HEADERS = 1, 1, 4  # their flags
INITIAL_WINDOW_SIZE = 4  # a setting
DEFAULT_WINDOW, MAX_FRAME = 65535, 16384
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


def _literals(headers: dict[str, str]) -> bytes:
    """Each is shorter than 127 bytes, so one byte gives its length."""
    pairs = ((name.encode(), value.encode()[:126]) for name, value in headers.items() if value)
    return b"".join(b"\0%c%s%c%s" % (len(name), name, len(value), value) for name, value in pairs)


class _Session:
    def __init__(self, peer: socket.socket, incoming: BinaryIO) -> None:
        self.peer, self.incoming = peer, incoming
        self.outgoing = bytearray()
        self.decoder = Decoder()
        self.requests: dict[int, Request] = {}  # by stream, until it is answered or given up
        self.whole: deque[int] = deque()
        self.credit: Counter[int] = Counter()  # of each stream, beyond its first window
        self.stream_window = DEFAULT_WINDOW
        if self.read(len(PREFACE)) != PREFACE:
            raise ConnectionAbortedError
        self.put(SETTINGS, 0, 0)

    def read(self, size: int) -> bytes:
        if len(data := self.incoming.read(size)) < size:
            raise ConnectionResetError
        return data

    def put(self, kind: int, flags: int, stream: int, payload: bytes = b"") -> None:
        self.outgoing += struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload

    def flush(self) -> None:
        self.peer.sendall(self.outgoing)
        self.outgoing.clear()

    def receive(self) -> None:
        size_and_kind, flags, stream = struct.unpack(">IBI", self.read(9))
        kind, payload = size_and_kind & 0xFF, self.read(size_and_kind >> 8)
        if kind == SETTINGS and not flags & ACK:
            settings = dict(struct.iter_unpack(">HI", payload))
            self.stream_window = settings.get(INITIAL_WINDOW_SIZE, self.stream_window)
            self.put(SETTINGS, ACK, 0)
        elif kind == WINDOW_UPDATE:
            self.credit[stream] += int.from_bytes(payload, "big")
        elif kind == RST_STREAM:
            self.requests.pop(stream, None)
        elif kind == HEADERS:
            headers = {str(name): str(value) for name, value in self.decoder.decode(payload)}
            self.requests[stream] = Request(headers[":path"], headers)
        elif kind == DATA and payload:
            self.requests[stream].message += payload
            self.put(WINDOW_UPDATE, 0, 0, len(payload).to_bytes(4, "big"))
        if kind in (HEADERS, DATA) and flags & END_STREAM:
            self.whole.append(stream)

    def send_data(self, stream: int, data: memoryview) -> None:
        while data and stream in self.requests:
            windows = DEFAULT_WINDOW + self.credit[0], self.stream_window + self.credit[stream]
            size = min(*windows, MAX_FRAME, len(data))
            if size > 0:
                self.put(DATA, 0, stream, bytes(data[:size]))
                self.credit.subtract({0: size, stream: size})
                data = data[size:]
            if size <= 0 or len(self.outgoing) > 8 * MAX_FRAME:
                self.flush()
            if size <= 0:
                self.receive()

    def send_reply(self, stream: int, reply: Reply) -> None:
        headers = {":status": "200", "content-type": "application/grpc"}
        self.put(HEADERS, END_HEADERS, stream, _literals(headers))
        for chunk in reply.chunks:
            self.send_data(stream, memoryview(chunk))
            if stream not in self.requests:
                return
        if reply.status is None:
            self.flush()
            raise ConnectionAbortedError
        trailers = {"grpc-status": str(reply.status), "grpc-message": reply.detail}
        self.put(HEADERS, END_HEADERS | END_STREAM, stream, _literals(trailers))
        self.flush()
        del self.requests[stream], self.credit[stream]


def serve(peer: socket.socket, handle: Callable[[Request], Reply]) -> None:
    """Answers the calls on one connection, in turn, until it ends with an OSError."""
    with peer.makefile("rb") as incoming:
        session = _Session(peer, incoming)
        while True:
            while not session.whole:
                session.receive()
            stream = session.whole.popleft()
            if request := session.requests.get(stream):
                request.message = request.message[len(frame_header(0)) :]
                session.send_reply(stream, handle(request))
