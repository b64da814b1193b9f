"""Just enough of protobuf's wire format to join encoded parts without decoding them again."""


class _Varints(dict[int, bytes]):
    def __missing__(self, number: int) -> bytes:
        encoded = bytearray()
        while number >= 0x80:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        return bytes([*encoded, number])


# Nearly every length is in the table, where it costs no call of a Python function.
varint = _Varints({number: _Varints()[number] for number in range(8192)}).__getitem__


def delimited(tag: bytes, payload: bytes) -> bytes:
    return tag + varint(len(payload)) + payload
