"""Just enough of protobuf's wire format to join encoded parts without decoding them again."""

_ONE_BYTE = [bytes([number]) for number in range(256)]


def varint(number: int) -> bytes:
    if number < 0x80:
        return _ONE_BYTE[number]
    if number < 0x4000:
        return _ONE_BYTE[number & 0x7F | 0x80] + _ONE_BYTE[number >> 7]
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def delimited(tag: bytes, payload: bytes) -> bytes:
    return tag + varint(len(payload)) + payload
