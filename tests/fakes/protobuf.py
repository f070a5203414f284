"""Protobuf's wire format, by field number. With no schema, it can also write wrong messages."""

import struct
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

Value = int | float | str | bytes


def varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    digits.append(number)
    return bytes(digits)


def field(number: int, value: Value) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(fields: Mapping[int, Value]) -> bytes:
    """Leaves out what is zero or empty, as Ray does."""
    return b"".join(field(number, value) for number, value in fields.items() if value)


def mapping(number: int, entries: Mapping[str, float]) -> bytes:
    return b"".join(field(number, field(1, k) + field(2, float(v))) for k, v in entries.items())


def _take_varint(data: bytes) -> tuple[int, bytes]:
    length = next(i for i, digit in enumerate(data) if digit < 0x80) + 1
    return sum((digit & 0x7F) << 7 * i for i, digit in enumerate(data[:length])), data[length:]


class Parsed:
    """`all` has the values of each field: integers, doubles, and bytes for the rest."""

    def __init__(self, data: bytes) -> None:
        self.all: dict[int, list[Any]] = defaultdict(list)
        while data:
            tag, data = _take_varint(data)
            values = self.all[tag >> 3]
            if tag & 7 == 1:
                values += struct.unpack("<d", data[:8])
                data = data[8:]
                continue
            number, data = _take_varint(data)
            values.append(data[:number] if tag & 7 else number)
            data = data[number:] if tag & 7 else data

    def integer(self, number: int) -> int:
        return int([0, *self.all[number]][-1])

    def string(self, number: int) -> bytes:
        return bytes([b"", *self.all[number]][-1])

    def messages(self, number: int) -> list["Parsed"]:
        return [Parsed(each) for each in self.all[number]]
