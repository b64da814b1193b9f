"""Just enough of protobuf's wire format to join and part encoded fields without decoding them."""

from collections.abc import Iterator
from typing import Final

from google.protobuf.message import DecodeError

_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


_SMALL: Final = 8192  # nearly every length is less
_VARINTS: Final = [_varint(number) for number in range(_SMALL)]


def varint(number: int) -> bytes:
    return _VARINTS[number] if number < _SMALL else _varint(number)


def delimited(tag: bytes, payload: bytes) -> bytes:
    return tag + varint(len(payload)) + payload


def read_varint(encoded: memoryview, position: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for count, byte in enumerate(encoded[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise DecodeError


def fields_of(encoded: memoryview) -> Iterator[tuple[int, memoryview, memoryview | None]]:
    """Each field's number, all its bytes, and its content if it has a length. Nothing is copied."""
    start, size = 0, len(encoded)
    while start < size:
        tag, end = (encoded[start], start + 1) if encoded[start] < 0x80 else read_varint(encoded, start)
        wire_type, content = tag & 7, None
        if wire_type == 2:
            is_short = end < size and encoded[end] < 0x80
            length, end = (encoded[end], end + 1) if is_short else read_varint(encoded, end)
            content = encoded[end : end + length]
            end += length
        elif wire_type == 0:
            end = read_varint(encoded, end)[1]
        else:
            end += _FIXED_BYTES.get(wire_type, size)
        if end > size or tag < 8:
            raise DecodeError
        yield tag >> 3, encoded[start:end], content
        start = end
