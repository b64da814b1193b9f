"""HTTP content encodings, expanded no further than a limit."""

import gzip
import io
import sys
import zlib

from collector_svc.otlp.errors import BadRequest

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["ENCODINGS", "encoding_of", "expand", "zstd"]

ENCODINGS = ("gzip", "deflate", "zlib", "zstd")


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
