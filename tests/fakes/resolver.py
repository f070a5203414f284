"""A fake DNS server, and a way to make it the only one that a program knows."""

import socket
import struct
import threading
from pathlib import Path

from fakes.listener import own_address

SERVER_FAILURE, NO_SUCH_NAME = 2, 3
TYPE_A = b"\0\1"


class FakeResolver:
    """Gives every name the address `answer`. A number is an error code, and None is silence."""

    def __init__(self, answer: str, folder: Path) -> None:
        self.answer: str | int | None = answer
        self._ip = own_address()
        settings = folder / "resolv.conf"
        settings.write_text(f"nameserver {self._ip}\n")
        mount = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
        self.wrap = ("unshare", "--mount", "--propagation=private", "sh", "-c", mount, settings)

    def __enter__(self) -> "FakeResolver":
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((self._ip, 53))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._socket:
            self._socket.sendto(b"", (self._ip, 53))
            self._thread.join()

    def _serve(self) -> None:
        while (packet := self._socket.recvfrom(512))[0]:
            if (answer := self.answer) is not None:
                self._socket.sendto(_reply(packet[0], answer), packet[1])


def _reply(query: bytes, answer: str | int) -> bytes:
    question = query[12 : query.index(0, 12) + 5]
    record = b""
    if isinstance(answer, str) and question[-4:-2] == TYPE_A:
        record = struct.pack(">HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(answer)
    flags = 0x8180 | (answer if isinstance(answer, int) else 0)
    return query[:2] + struct.pack(">HHHHH", flags, 1, bool(record), 0, 0) + question + record
