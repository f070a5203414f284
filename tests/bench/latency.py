"""How long /readyz takes to answer, as the kubelet asks: on a new connection each time."""

import multiprocessing
import os
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

PAUSE = 0.002


def _ask(port: int) -> float:
    began = time.perf_counter()
    with socket.socket() as peer:
        peer.connect(("127.0.0.1", port))
        peer.sendall(b"GET /readyz HTTP/1.1\r\n\r\n")
        answer = peer.recv(4096)
        took = time.perf_counter() - began
    assert answer.startswith(b"HTTP/1.1 200 "), answer
    return took


def _ask_until_told(ports: list[int], pipe: Connection) -> None:
    os.nice(-20)  # the client's own wait for a core would be counted against the server
    delays: dict[int, list[float]] = {port: [] for port in ports}
    while not pipe.poll():
        for port in ports:
            delays[port].append(_ask(port))
            time.sleep(PAUSE)
    pipe.send(delays)


@contextmanager
def asking(delays: dict[int, list[float]]) -> Iterator[None]:
    """Asks these ports in turn for the length of the block, and adds each delay to its port's."""
    ours, theirs = multiprocessing.Pipe()
    client = multiprocessing.Process(target=_ask_until_told, args=([*delays], theirs), daemon=True)
    client.start()
    theirs.close()
    yield
    ours.send("stop")
    for port, found in ours.recv().items():
        delays[port] += found
    client.join()


def p99_milliseconds(delays: list[float]) -> float:
    return statistics.quantiles(delays, n=100)[-1] * 1000
