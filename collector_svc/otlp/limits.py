"""How large a request may be, how it is expanded within that, and the ways in which it can be wrong."""

import gzip
import io
import sys
import zlib
from typing import NamedTuple

HIDDEN = "<REDACTED>"
__all__ = ["ENCODINGS", "encoding_of", "expand", "zstd"]
ENCODINGS = ("gzip", "deflate", "zlib", "zstd")


class BadRequest(Exception):
    """A request that no retry can mend. The text holds none of its data."""


class BadJson(BadRequest):
    def __init__(self, lines_before: int) -> None:
        super().__init__("not valid JSON")
        self.lines_before = lines_before


class TooLarge(BadRequest):
    pass


class Sizes(NamedTuple):
    item: int  # the weight of one span, log record or data point: see `trimming`
    traces: int  # in one request
    json_values: int  # in one OTLP/JSON request

    @staticmethod
    def within(memory: int) -> "Sizes":
        return Sizes(memory // 40, memory // (16 * 1024), memory // 256)


if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def encoding_of(message: bytes) -> str:
    """Of a gRPC message, by its first byte. No OTLP request starts with either."""
    return {b"\x1f": "gzip", b"\x78": "deflate"}.get(message[:1], "")


def expand(encoding: str, body: bytes | bytearray, most: int) -> bytes:
    """At most `most` bytes of the content, however much more there is."""
    try:
        if encoding == "gzip":
            return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most)
        if encoding == "zstd":
            return zstd.ZstdFile(io.BytesIO(body)).read(most)
        inflater = zlib.decompressobj()
        content = inflater.decompress(body, most)
        if len(content) < most and not inflater.eof:
            raise EOFError
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise BadRequest(f"the body is not valid {encoding} data") from None
    return content
