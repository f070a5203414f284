"""Wrong answers for the fake GCS to give: values for `FakeHead.tamper`."""

import itertools
from collections.abc import Callable, Iterator

from fakes.grpc import UNAVAILABLE, Reply, Request, frame_header, reply_with
from fakes.head import STATUS_OK, Tamper
from fakes.protobuf import field

Lie = Callable[[bytes], Reply]  # from the true answer
LONGEST_MESSAGE = 2**32 - 1


def about(method: str, lie: Lie) -> Tamper:
    """Lies to the calls of one method only."""

    def tamper(request: Request, answer: bytes) -> Reply:
        return lie(answer) if request.method == method else reply_with(answer)

    return tamper


def endless(entry: Callable[[bytes], bytes]) -> Lie:
    """Goes on for as long as it is read, with an entry for each of ever new node ids."""

    def chunks() -> Iterator[bytes]:
        yield frame_header(LONGEST_MESSAGE)
        for first in itertools.count(step=500):
            yield b"".join(
                field(2, entry(n.to_bytes(28, "big"))) for n in range(first, first + 500)
            )

    return lambda _: Reply(chunks())


def _first_half(answer: bytes) -> list[bytes]:
    return [frame_header(len(answer)) + answer[: len(answer) // 2]]


def _with_node(node: bytes) -> Lie:
    return lambda answer: reply_with(answer + field(2, node))


# Answers about the nodes that can be told to be wrong, and what raywarden is to say of each.
BROKEN: dict[str, tuple[Lie, str]] = {
    "cut short": (lambda answer: Reply(_first_half(answer)), "cut short"),
    "cut between entries": (
        lambda answer: Reply([frame_header(len(answer)) + STATUS_OK]),
        "cut short",
    ),
    "hung up on": (lambda answer: Reply(_first_half(answer), None), "the connection broke"),
    "failed at its end": (
        lambda answer: Reply(reply_with(answer).chunks, UNAVAILABLE),
        f"gRPC status {UNAVAILABLE}",
    ),
    "no message": (lambda _: Reply(), "cut short"),
    "longer than it says": (lambda answer: Reply([frame_header(2) + answer]), "longer than"),
    "compressed": (lambda answer: Reply([b"\1" + frame_header(9)[1:] + answer]), "compressed"),
    "not protobuf": (lambda _: reply_with(b"\xff" * 64), "not protobuf"),
    "an error of GCS": (lambda _: reply_with(field(1, field(1, 5))), "not the message"),
    "oversized entry": (_with_node(bytes(5 << 20)), "larger than 4 MiB"),
    "short node id": (_with_node(field(1, bytes(27)) + field(13, "w")), "not the message"),
    "long node id": (_with_node(field(1, bytes(29)) + field(13, "w")), "not the message"),
    "endless": (
        endless(lambda node: field(1, node) + field(13, "w" * 511)),
        "more than 20000 nodes",
    ),
}

# Answers that are sound, but name no node.
HOLLOW: dict[str, Lie] = {
    "empty": lambda _: reply_with(b""),
    "unknown message": lambda _: reply_with(field(77, "from a later Ray") + field(78, 1)),
}
