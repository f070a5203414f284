"""A TCP server with a thread for each connection, which can be stopped and started again."""

import contextlib
import socket
import threading
from collections.abc import Callable


class Listener:
    def __init__(self, ip: str, port: int, serve: Callable[[socket.socket], None]) -> None:
        self.address = (ip, port)
        self._serve = serve
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()

    def start(self) -> None:
        server = socket.create_server(self.address, backlog=1024)
        with self._lock:
            self._sockets.add(server)
        threading.Thread(target=self._accept, args=(server,), daemon=True).start()

    def stop(self) -> None:
        """Refuses new connections and cuts the open ones, as the end of a process does."""
        with self._lock:
            for each in self._sockets:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
            self._sockets.clear()

    def _accept(self, server: socket.socket) -> None:
        with server, contextlib.suppress(OSError):
            while True:
                connection, _ = server.accept()
                with self._lock:
                    if server not in self._sockets:
                        connection.close()
                        return
                    self._sockets.add(connection)
                threading.Thread(target=self._attend, args=(connection,), daemon=True).start()

    def _attend(self, connection: socket.socket) -> None:
        with connection:
            with contextlib.suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(connection)
            with self._lock:
                self._sockets.discard(connection)
