"""A TLS proxy in front of a real API server, which injects faults."""

import dataclasses
import http.client
import json
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from fakes.listener import Listener, own_address
from testbed.certificates import issue
from testbed.kube import Kube

PORT = 6443
HOST_NAME = "api.test"
FORWARDED = ("Authorization", "Content-Type", "Accept", "User-Agent")


@dataclasses.dataclass
class Request:
    method: str
    url: str
    headers: http.client.HTTPMessage
    body: bytes
    at: float = dataclasses.field(default_factory=time.monotonic)

    def query(self, name: str) -> str:
        return parse_qs(urlsplit(self.url).query).get(name, [""])[0]

    @property
    def kind(self) -> str:
        """As a Role would say it: `watch pods`, `patch rayclusters/status`."""
        route = urlsplit(self.url).path
        if "/namespaces/" not in route:
            return f"get {route}"
        _, resource, *rest = route.split("/namespaces/")[1].split("/")
        reading = "watch" if self.query("watch") else "get" if rest else "list"
        verb = {"GET": reading, "POST": "create", "PATCH": "patch"}[self.method]
        return f"{verb} {'/'.join([resource, *rest[1:]])}"

    @property
    def step(self) -> str:
        """Its kind, and the keys and reasons that it writes; but no name, time or version."""
        body = self.body.decode()
        words = re.findall(r'"([\w/]+)":', body) + re.findall(r'"(?:reason|path)":"(.*?)"', body)
        return " ".join([self.kind, self.query("dryRun"), *sorted(set(words))])


class Exchange:
    """A request, and the ways to answer it."""

    def __init__(
        self, request: Request, peer: socket.socket, server: http.client.HTTPSConnection
    ) -> None:
        self.request, self.peer, self._server = request, peer, server

    def forward(self, url: str = "") -> http.client.HTTPResponse:
        asked = self.request
        headers = {name: asked.headers[name] for name in FORWARDED if name in asked.headers}
        self._server.request(asked.method, url or asked.url, asked.body or None, headers)
        return self._server.getresponse()

    def begin(self, status: int, headers: Mapping[str, str] | None = None) -> None:
        fields = {"Transfer-Encoding": "chunked", **(headers or {})}
        lines = [f"HTTP/1.1 {status} X", *(f"{name}: {value}" for name, value in fields.items())]
        self.peer.sendall("\r\n".join([*lines, "", ""]).encode())

    def send(self, chunk: bytes) -> None:
        """An empty one ends the answer."""
        self.peer.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def answer(
        self, status: int, chunks: Iterable[bytes], headers: Mapping[str, str] | None = None
    ) -> None:
        self.begin(status, headers)
        for chunk in filter(None, chunks):
            self.send(chunk)
        self.send(b"")

    def relay(self, change: Callable[[bytes], bytes] = bytes, url: str = "") -> None:
        """Passes on the server's answer. Each line of it, a list or an event, may be changed."""
        response = self.forward(url)
        self.answer(response.status, map(change, response), {"Date": response.headers["Date"]})

    def drop(self) -> None:
        raise ConnectionAbortedError

    def hang(self) -> None:
        """Says no more, until raywarden gives up or the connection is cut."""
        self.peer.recv(1)
        self.drop()


Fault = Callable[[Exchange], None]


@dataclasses.dataclass
class Injection:
    fault: Fault
    when: Callable[[Request], bool]
    times: int | None
    hits: list[Request] = dataclasses.field(default_factory=list)


def status_of(code: int, message: str) -> dict[str, object]:
    return {"kind": "Status", "status": "Failure", "code": code, "message": message}


def refuse(code: int, headers: Mapping[str, str] | None = None) -> Fault:
    body = json.dumps(status_of(code, "refused by the proxy")).encode()
    return lambda exchange: exchange.answer(code, [body], headers)


class Proxy:
    """`with` starts and stops it. Its certificates are in `folder`."""

    def __init__(self, kube: Kube, folder: Path) -> None:
        self.ip = own_address()
        self.url = f"https://{self.ip}:{PORT}"
        self.ca_file = folder / "trusted.crt"
        self.flags = (f"--kube-url={self.url}", f"--kube-ca-file={self.ca_file}")
        self.requests: list[Request] = []
        self._kube, self._folder = kube, folder
        self._injections: list[Injection] = []
        self._peers: set[socket.socket] = set()
        self._lock = threading.Lock()
        self._listener = Listener(self.ip, PORT, self._serve)
        self.certify()
        self.trust()

    def __enter__(self) -> "Proxy":
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.stop()

    def certify(self, *names: str) -> None:
        """From now on shows a certificate of a new authority, by default for its own names."""
        issue(self._folder, *(names or (f"IP:{self.ip}", f"DNS:{HOST_NAME}")))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._folder / "api.crt", self._folder / "api.key")
        self._tls = tls

    def trust(self) -> None:
        """Puts the current authority into `ca_file`."""
        (self._folder / "ca.crt").replace(self.ca_file)

    def inject(
        self, fault: Fault, when: str | Callable[[Request], bool] = "", times: int | None = None
    ) -> list[Request]:
        """For new requests whose kind begins with `when`. Returns those hit, as they come."""
        test = (lambda request: request.kind.startswith(when)) if isinstance(when, str) else when
        injection = Injection(fault, test, times)
        self._injections.append(injection)
        return injection.hits

    def heal(self) -> None:
        self._injections = []

    def cut(self) -> None:
        """Breaks every open connection."""
        with self._lock:
            for peer in self._peers:
                with suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)

    def _choose(self, request: Request) -> Fault:
        with self._lock:
            self.requests.append(request)
            for each in self._injections:
                if len(each.hits) != each.times and each.when(request):
                    each.hits.append(request)
                    return each.fault
        return Exchange.relay

    def _serve(self, connection: socket.socket) -> None:
        with self._lock:
            self._peers.add(connection)
        try:
            with (
                self._tls.wrap_socket(connection.dup(), server_side=True) as peer,
                peer.makefile("rb") as stream,
                closing(self._kube.connect()) as server,
                suppress(http.client.HTTPException),
            ):
                while line := stream.readline():
                    method, url, _ = line.decode().split()
                    headers = http.client.parse_headers(stream)
                    body = stream.read(int(headers.get("Content-Length", 0)))
                    request = Request(method, url, headers, body)
                    self._choose(request)(Exchange(request, peer, server))
        finally:
            with self._lock:
                self._peers.discard(connection)
