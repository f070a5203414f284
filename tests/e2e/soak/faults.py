"""What the soak inflicts. Each fault returns once it is over. Its sleeps are the stimulus."""

import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from random import Random

from e2e.harness import manifest, processes
from e2e.harness.cluster import SIDECAR_PORT, annotation, is_serving
from e2e.harness.console import ip_of
from e2e.harness.wait import until
from e2e.soak.subject import PATIENCE, Subject, patiently
from testbed.kube import Object, name_of

Fault = Callable[[Subject, Random], None]

REQUESTS = (
    b"",
    b"GET /readyz HTTP/1.1\r\nHost: ",
    b"GET /metrics HTTP/1.1\r\nHost: head\r\n\r\n",
    b"GET /readyz?verbose HTTP/1.1\r\nHost: head\r\n\r\n",
    b"GET /" + b"x" * 20_000,
    bytes(range(256)),
)


def freeze_api_server(subject: Subject, random: Random) -> None:
    subject.cluster.bed.apiserver("freeze")
    time.sleep(random.uniform(3, 25))
    subject.cluster.bed.apiserver("thaw")


def restart_api_server(subject: Subject, random: Random) -> None:
    subject.cluster.bed.apiserver("stop")
    time.sleep(random.uniform(0, 10))
    subject.cluster.bed.apiserver("start")


def freeze_gcs(subject: Subject, random: Random) -> None:
    """At times long enough for raywarden to call it failed. Ray itself bears a minute."""
    with processes.frozen(subject.head, "gcs"):
        time.sleep(random.uniform(2, 14))


def flood_health_port(subject: Subject, random: Random) -> None:
    """Waves of more connections than raywarden keeps: silent, unfinished, unread and malformed."""
    for _ in range(5):
        with ExitStack() as connections:
            for request in random.choices(REQUESTS, k=300):
                connection = connections.enter_context(socket.socket())
                connection.settimeout(2)
                with suppress(OSError):
                    connection.connect((ip_of(subject.head), SIDECAR_PORT))
                    connection.sendall(request)
            time.sleep(1)


def _append_to_list(names: list[str], group: Object) -> None:
    strategy = group.setdefault("scaleStrategy", {})
    strategy["workersToDelete"] = list(dict.fromkeys(strategy.get("workersToDelete", []) + names))


def list_stale_names(subject: Subject, random: Random) -> None:
    names = [f"gone-{random.getrandbits(32):08x}" for _ in range(random.randint(1, 20))]
    patiently(lambda: subject.rolled.edit(partial(_append_to_list, names)))


def empty_the_list(subject: Subject, random: Random) -> None:
    """Again and again, as the autoscaler may."""

    def empty(cluster: Object) -> None:
        # A surge ends by listing a pod and lowering `replicas` at once. Without the name, the
        # operator would delete a pod of its own choice, and the loss would be this writer's.
        if not annotation(cluster, "workers.raywarden/max-surge"):
            manifest.group(cluster)["scaleStrategy"] = {"workersToDelete": []}

    for _ in range(20):
        patiently(lambda: subject.cluster.edit(empty))
        time.sleep(random.uniform(0, 0.5))


def list_the_hooked_worker(subject: Subject, random: Random) -> None:
    (old,) = patiently(subject.hooked.names)
    patiently(lambda: subject.hooked.edit(partial(_append_to_list, [old])))

    def replaced() -> bool:
        pods = patiently(subject.hooked.pods)
        return [name_of(pod) != old and is_serving(pod) for pod in pods] == [True]

    until(f"the replacement of {old}", replaced, PATIENCE)


def end_raywarden(number: signal.Signals, subject: Subject, random: Random) -> None:
    pid = processes.pid_of(subject.head, "raywarden")
    os.kill(pid, number)
    until(
        "raywarden to start again",
        lambda: set(processes.find(subject.head, "raywarden")) - {pid},
        PATIENCE,
    )


FAULTS: dict[str, Fault] = {
    "API server frozen": freeze_api_server,
    "API server restarted": restart_api_server,
    "GCS frozen": freeze_gcs,
    "health port flooded": flood_health_port,
    "stale names listed": list_stale_names,
    "list emptied": empty_the_list,
    "hooked worker listed": list_the_hooked_worker,
}
KILLS: dict[str, Fault] = {
    "raywarden SIGTERM": partial(end_raywarden, signal.SIGTERM),
    "raywarden SIGKILL": partial(end_raywarden, signal.SIGKILL),
}
