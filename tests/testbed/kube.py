"""A small Kubernetes client: JSON in, JSON out."""

import copy
import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import yaml

Object = dict[str, Any]

GROUPS = {
    "rayclusters": "apis/ray.io/v1",
    "rayservices": "apis/ray.io/v1",
    "endpointslices": "apis/discovery.k8s.io/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "apis/rbac.authorization.k8s.io/v1",
    "clusterroles": "apis/rbac.authorization.k8s.io/v1",
    "clusterrolebindings": "apis/rbac.authorization.k8s.io/v1",
    "poddisruptionbudgets": "apis/policy/v1",
    "leases": "apis/coordination.k8s.io/v1",
}


def path(resource: str, namespace: str = "", name: str = "", **query: str) -> str:
    """The URL path of a collection or an object. `name` may end in a subresource."""
    scope = namespace and f"namespaces/{namespace}"
    parts = [GROUPS.get(resource, "api/v1"), scope, resource, name]
    return "/" + "/".join(filter(None, parts)) + (f"?{urlencode(query)}" if query else "")


def condition(obj: Object, kind: str) -> Object:
    """The status condition of that type, or {}."""
    conditions = obj.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})


def holds(obj: Object, kind: str) -> bool:
    return condition(obj, kind).get("status") == "True"


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


UNAVAILABLE = (ApiError, OSError, http.client.HTTPException, json.JSONDecodeError)


class Kube:
    def __init__(self, kubeconfig: Path, agent: str) -> None:
        config = yaml.safe_load(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.url: str = cluster["server"]
        self.ca_file: Path = kubeconfig.parent / cluster["certificate-authority"]
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        token = config["users"][0]["user"]["token"]
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": agent}
        self._kept: http.client.HTTPSConnection | None = None

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(urlsplit(self.url).netloc, context=self._tls, timeout=60)

    @contextmanager
    def kept_alive(self) -> Iterator["Kube"]:
        """A client for one thread, which sends all its calls over one connection."""
        kube = copy.copy(self)
        with closing(self.connect()) as kube._kept:
            yield kube

    def _send(
        self, method: str, url: str, body: object = None, media: str = "json"
    ) -> http.client.HTTPResponse:
        connection = self._kept or self.connect()
        headers = self._headers | {
            "Content-Type": f"application/{media}",
            "Connection": "keep-alive" if self._kept else "close",
        }
        connection.request(method, url, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        if response.status >= 300:
            with response:
                raise ApiError(response.status, f"{method} {url}: {response.read().decode()}")
        return response

    def call(self, method: str, url: str, body: object = None, media: str = "json") -> Object:
        with self._send(method, url, body, media) as response:
            reply: Object = json.load(response)
        return reply

    def get(self, url: str) -> Object:
        return self.call("GET", url)

    def text(self, url: str) -> str:
        with self._send("GET", url) as response:
            return response.read().decode()

    def items(self, resource: str, namespace: str, selector: str = "") -> list[Object]:
        return list(self.get(path(resource, namespace, labelSelector=selector))["items"])

    def create(self, namespace: str, obj: Object) -> Object:
        return self.call("POST", path(obj["kind"].lower() + "s", namespace), obj)

    def token(self, namespace: str, account: str) -> str:
        url = path("serviceaccounts", namespace, f"{account}/token")
        return str(self.call("POST", url, {"spec": {}})["status"]["token"])

    def patch(self, url: str, patch: Object | list[Object]) -> Object:
        """A list is a JSON patch, and a dictionary a merge patch."""
        media = "json-patch+json" if isinstance(patch, list) else "merge-patch+json"
        return self.call("PATCH", url, patch, media)

    def delete(self, url: str) -> bool:
        """False if there was nothing to delete."""
        try:
            self.call("DELETE", url)
        except ApiError as error:
            if error.code != 404:
                raise
            return False
        return True

    def _events(self, resource: str, namespace: str, version: str) -> Iterator[Object]:
        url = path(resource, namespace, watch="1", resourceVersion=version, timeoutSeconds="30")
        with self._send("GET", url) as response:
            yield from map(json.loads, response)

    def watch(
        self, resource: str, namespace: str, handle: Callable[[str, Object], None]
    ) -> threading.Event:
        """Calls `handle(type, object)` from a thread until the returned event is set.

        Objects that exist already arrive as ADDED, and again whenever the watch expires.
        """
        stop = threading.Event()

        def follow() -> None:
            version = "0"
            while not stop.is_set():
                try:
                    for event in self._events(resource, namespace, version):
                        if stop.is_set() or event["type"] == "ERROR":
                            version = "0"
                            break
                        version = event["object"]["metadata"]["resourceVersion"]
                        handle(event["type"], event["object"])
                except UNAVAILABLE:
                    time.sleep(0.5)

        threading.Thread(target=follow, daemon=True).start()
        return stop
