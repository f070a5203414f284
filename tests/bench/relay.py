"""A TCP relay, which counts what a server sends and can cut its clients off."""

import socket
import threading
from contextlib import suppress

from fakes.listener import Listener
from testbed.process import unused_port


class Relay:
    def __init__(self, port: int) -> None:
        self.port = unused_port()
        self.bytes_sent = 0
        self._server = ("127.0.0.1", port)
        self._listener = Listener("127.0.0.1", self.port, self._serve)
        self._listener.start()

    def cut(self) -> None:
        self._listener.stop()
        self._listener.start()

    def _serve(self, client: socket.socket) -> None:
        with socket.create_connection(self._server) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_up, args=(client, server), daemon=True).start()
            while data := server.recv(1 << 18):
                self.bytes_sent += len(data)
                client.sendall(data)

    @staticmethod
    def _pass_up(client: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            while data := client.recv(1 << 18):
                server.sendall(data)
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
