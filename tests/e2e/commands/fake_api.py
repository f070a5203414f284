"""A fake API server on the loopback, for states that a real cluster passes through too quickly."""

import copy
import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from testbed.kube import Object, name_of

# Far from the machine's clock, which the commands must not go by.
NOW = "2040-01-01T00:10:00Z"
DATE = "Sun, 01 Jan 2040 00:10:00 GMT"
FORBIDDEN = (403, '{"message": "forbidden"}')


class FakeApi(ThreadingHTTPServer):
    """Serves the namespace "ml" under the path /prefix, as some gateways do. Its clock stands."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/prefix"
        self.objects: dict[str, dict[str, Object]] = defaultdict(dict)
        self.events: list[tuple[str, str, Object]] = []
        self.patches: list[tuple[str, str, Object]] = []  # name, manager, annotations
        self.sidecar: tuple[int, Object | str] = FORBIDDEN  # its answer to /status
        self.forbidden: set[str] = set()  # resources that may not be read
        self.changed = threading.Condition()
        self.closed = False

    def put(self, resource: str, obj: Object, event: str = "MODIFIED") -> None:
        with self.changed:
            obj = copy.deepcopy(obj)
            obj["metadata"]["resourceVersion"] = str(len(self.events) + 1)
            self.objects[resource][name_of(obj)] = obj
            if event == "DELETED":
                del self.objects[resource][name_of(obj)]
            self.events.append((resource, event, obj))
            self.changed.notify_all()

    def close(self) -> None:
        with self.changed:
            self.closed = True
            self.changed.notify_all()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: FakeApi
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def date_time_string(self, timestamp: float | None = None) -> str:
        return DATE

    def answer(self, code: int, body: Object | str) -> None:
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(code)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def target(self) -> tuple[list[str], dict[str, str]]:
        url = urlsplit(self.path)
        assert url.path.startswith("/prefix/")
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        return unquote(url.path).partition("/namespaces/")[2].split("/"), query

    def do_GET(self) -> None:
        (namespace, resource, *rest), query = self.target()
        with self.server.changed:
            objects = dict(self.server.objects[resource]) if namespace == "ml" else {}
            version = str(len(self.server.events))
        if rest == ["head:9265", "proxy", "status"]:
            self.answer(*self.server.sidecar)
        elif resource in self.server.forbidden:
            self.answer(*FORBIDDEN)
        elif rest and rest[0] in objects:
            self.answer(200, objects[rest[0]])
        elif rest:
            message = f'{resource} "{rest[0]}" not found'
            self.answer(404, {"message": message, "details": {"name": rest[0]}})
        elif "watch" in query:
            self.watch(resource, int(query["resourceVersion"]))
        else:
            only = query.get("fieldSelector", "").partition("=")[2]
            items = [obj for name, obj in objects.items() if only in ("", name)]
            self.answer(200, {"metadata": {"resourceVersion": version}, "items": items})

    def watch(self, resource: str, seen: int) -> None:
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        with self.server.changed, suppress(OSError):
            while not self.server.closed:
                for kind, event, obj in self.server.events[seen:]:
                    if kind == resource:
                        self.wfile.write(
                            json.dumps({"type": event, "object": obj}).encode() + b"\n"
                        )
                seen = len(self.server.events)
                self.server.changed.wait()

    def do_PATCH(self) -> None:
        (_, resource, name), query = self.target()
        patch = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.patches.append((name, query["fieldManager"], patch["metadata"]["annotations"]))
        patched = copy.deepcopy(self.server.objects[resource][name])
        merged = patched["metadata"]["annotations"] | patch["metadata"]["annotations"]
        patched["metadata"]["annotations"] = {k: v for k, v in merged.items() if v is not None}
        self.answer(200, patched)
