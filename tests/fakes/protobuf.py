"""Protobuf's wire format, by field number. With no schema, it can also write wrong messages."""


def varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def _take_varint(data: bytes) -> tuple[int, bytes]:
    length = next(i for i, digit in enumerate(data) if digit < 0x80) + 1
    return sum((digit & 0x7F) << 7 * i for i, digit in enumerate(data[:length])), data[length:]


def parse(message: bytes) -> tuple[dict[int, int], dict[int, bytes]]:
    """The integers of a message, and its strings and messages."""
    integers: dict[int, int] = {}
    strings: dict[int, bytes] = {}
    while message:
        tag, message = _take_varint(message)
        value, message = _take_varint(message)
        if tag & 7:
            strings[tag >> 3], message = message[:value], message[value:]
        else:
            integers[tag >> 3] = value
    return integers, strings
