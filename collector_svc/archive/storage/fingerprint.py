"""What is noted of a sound file, to find and get around damage later. DuckDB writes no checksums of its own."""

import base64
import errno
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from collector_svc.archive.storage.encryption import Sealer

_BLOCKS = 256
_SMALLEST_BLOCK = 64
_TRAILER = 8  # the footer's length, and "PAR1"


class Fingerprint(msgspec.Struct, array_like=True):
    size: int
    checksums: list[int]
    key_id: str
    sealed_footer: bytes  # sealed, because a footer quotes each column's least and greatest value

    @classmethod
    def of(cls, path: Path, sealer: Sealer) -> "Fingerprint":
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(size - _TRAILER)
            file.seek(size - _TRAILER - int.from_bytes(file.read(4), "little"))
            footer = sealer.seal({"footer": file.read()})
        return cls(size, [zlib.crc32(block) for block in blocks(path, size)], sealer.key_id, footer)

    def footer(self, sealer: Sealer) -> bytes:
        """Empty if its secret is not among ours."""
        return base64.b64decode((sealer.open(self.key_id, self.sealed_footer) or {}).get("footer", ""))

    def changed(self, path: Path) -> list[range]:
        """The stretches of bytes that are not as they were written."""
        step = _block_size(self.size)
        return [
            range(number * step, (number + 1) * step)
            for number, (block, checksum) in enumerate(
                zip(blocks(path, self.size), self.checksums, strict=True)
            )
            if zlib.crc32(block) != checksum
        ]


def blocks(path: Path, size: int) -> Iterator[bytes]:
    """The first `size` bytes, with zeros for those that are gone or that the disk cannot read."""
    step = _block_size(size)
    with path.open("rb") as file:
        for start in range(0, size, step):
            length = min(step, size - start)
            try:
                block = os.pread(file.fileno(), length, start)
            except OSError as error:
                if error.errno not in (errno.EIO, errno.EBADMSG):
                    raise
                block = b""
            yield block.ljust(length, b"\0")


def _block_size(size: int) -> int:
    return max(size // _BLOCKS, _SMALLEST_BLOCK)
