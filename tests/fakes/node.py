"""A node of the fake Ray head, and how GCS describes it."""

import dataclasses
import os
import time
from functools import cached_property

from fakes.protobuf import field

RAYLET_PORT, AGENT_PORT, METRICS_PORT = 40001, 52365, 8080
KILLED, PREEMPTED, DRAINED_IDLE = 2, 3, 4  # why a node died
ENTRY_SIZE = 700  # about that of a real node, with its resources, labels and socket paths


def now() -> int:
    return int(time.time() * 1000)


@dataclasses.dataclass
class Node:
    pod: str
    ip: str
    head: bool = False
    busy: bool = False
    alive: bool = True
    draining: bool = False
    known: bool = True  # to GCS. A node that GCS has forgotten goes on with its work.
    actor: bytes | None = None  # the class of the actor that keeps it busy
    hostname: bytes | None = None  # in place of the pod's name, and of the instance id
    id: bytes = dataclasses.field(default_factory=lambda: os.urandom(28))
    started_at: int = dataclasses.field(default_factory=now)
    ended_at: int = 0
    death: int = 0

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        self.__dict__.pop("entry", None)

    def end(self, death: int) -> None:
        self.alive, self.ended_at, self.death = False, now(), death

    @cached_property
    def entry(self) -> bytes:
        """Its field in the reply to GetAllNodeInfo."""
        snapshot = field(1, 3 if self.draining else 2 if self.busy else 1)
        if self.busy:
            snapshot += field(3, "Busy workers on node.")
        fields: dict[int, int | str | bytes] = {
            1: self.id,
            2: self.ip,
            5: RAYLET_PORT,
            7: not self.alive,
            8: self.hostname or self.pod,
            9: METRICS_PORT,
            13: "" if self.hostname else self.pod,
            23: self.started_at,
            24: self.ended_at,
            25: self.head,
            28: snapshot,
            29: field(1, self.death) if self.death else b"",
            31: AGENT_PORT,
        }
        known = b"".join(field(number, value) for number, value in fields.items() if value)
        return field(2, known + field(3, "/" * (ENTRY_SIZE - len(known))))

    @property
    def actor_entry(self) -> bytes:
        """Its field in the reply to GetAllActorInfo."""
        if self.actor is None or not (self.alive and self.busy):
            return b""
        return field(2, field(9, field(1, self.id)) + field(23, self.actor))
