"""Reads rows straight from the pages of an SQLite file, for one that SQLite itself refuses.

SQLite finds rows through a tree, so one bad page can hide a whole table from it. Here each page stands alone.
The layout is that of https://www.sqlite.org/fileformat.html.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

_TABLE_LEAF, _FREE = 0x0D, 2
_MOST_PAGES = 2**24
_WAL_HEADER, _FRAME_HEADER = 32, 24
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}


class Pages:
    """A file with auto-vacuum, as its write-ahead log last committed it."""

    def __init__(self, file: IO[bytes], log: IO[bytes] | None, size: int) -> None:
        self._size = size
        self._file, self._log = file, log
        self.count = os.fstat(file.fileno()).st_size // size
        self._in_log: dict[int, int] = {}  # each page's offset there
        if log:
            self._read_log(log)

    def __getitem__(self, number: int) -> bytes:
        if self._log and number in self._in_log:
            return os.pread(self._log.fileno(), self._size, self._in_log[number])
        if not 0 < number <= self.count:
            raise ValueError("no such page")
        return os.pread(self._file.fileno(), self._size, (number - 1) * self._size).ljust(self._size, b"\0")

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """The row id and the values of every row that can be read, of any table."""
        for number in range(3, self.count + 1):
            page = self[number]
            cells = int.from_bytes(page[3:5]) if page[0] == _TABLE_LEAF and self._is_in_use(number) else 0
            for cell in range(min(cells, self._size // 4)):
                try:
                    yield self._row(page, int.from_bytes(page[8 + 2 * cell : 10 + 2 * cell]))
                except (ValueError, IndexError, KeyError, struct.error):
                    continue

    def log_has_a_gap(self) -> bool:
        """Whether transactions were committed after a bad frame. The last may simply have been cut off by a crash."""
        if not self._log or len(header := os.pread(self._log.fileno(), _WAL_HEADER, 0)) < _WAL_HEADER:
            return False
        order = ">" if header[3] & 1 else "<"
        is_whole, commits_after = _checksum(order, bytes(8), header[:24]) == header[24:], 0
        sums = header[24:]
        for offset, frame in self._frames(self._log):
            if is_whole:
                page = os.pread(self._log.fileno(), self._size, offset)
                is_whole, sums = _checksum(order, sums, frame[:8] + page) == frame[16:], frame[16:]
            commits_after += not is_whole and any(frame[4:8])
        return commits_after > 1

    def _frames(self, log: IO[bytes]) -> list[tuple[int, bytes]]:
        """The offset of each page in the log, with its frame's header. Frames of an earlier round have other salts."""
        step, file = _FRAME_HEADER + self._size, log.fileno()
        offsets = range(_WAL_HEADER, os.fstat(file).st_size - step + 1, step)
        frames = [(offset + _FRAME_HEADER, os.pread(file, _FRAME_HEADER, offset)) for offset in offsets]
        known = (os.pread(file, 8, 16), *(frame[8:16] for _, frame in frames))
        salts = next(filter(any, known), None)
        return [(offset, frame) for offset, frame in frames if frame[8:16] == salts]

    def _read_log(self, log: IO[bytes]) -> None:
        pending = {}
        for offset, frame in self._frames(log):
            number, pages_at_commit = struct.unpack_from(">II", frame)
            pending[number] = offset
            if pages_at_commit:
                self._in_log |= pending
                self.count, pending = min(pages_at_commit, _MOST_PAGES), {}

    def _is_in_use(self, number: int) -> bool:
        """A free page still holds rows that were deleted. A page of the pointer map says which are free."""
        span = self._size // 5 + 1
        map_page = (number - 2) // span * span + 2
        return number != map_page and self[map_page][5 * (number - map_page - 1)] != _FREE

    def _row(self, page: bytes, at: int) -> tuple[int, list[Any]]:
        length, at = _varint(page, at)
        row_id, at = _varint(page, at)
        most, least = self._size - 35, (self._size - 12) * 32 // 255 - 23
        local = least + (length - least) % (self._size - 4)
        local = length if length <= most else local if local <= most else least
        if length > self.count * self._size:
            raise ValueError("longer than the file")
        record, following = bytearray(page[at : at + local]), page[at + local : at + local + 4]
        while len(record) < length:
            overflow = self[int.from_bytes(following)]
            following = overflow[:4]
            record += overflow[4 : 4 + length - len(record)]
        return row_id, _values(bytes(record))


def _checksum(order: str, before: bytes, data: bytes) -> bytes:
    first, second = struct.unpack(">II", before)
    for one, other in struct.iter_unpack(f"{order}II", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return struct.pack(">II", first, second)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for offset, byte in enumerate(data[at : at + 8]):
        number = number << 7 | byte & 0x7F
        if byte < 0x80:
            return number, at + offset + 1
    return number << 8 | data[at + 8], at + 9


def _values(record: bytes) -> list[Any]:
    body, at = _varint(record, 0)
    header_end, values = body, list[Any]()
    while at < header_end:
        kind, at = _varint(record, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_SIZES.get(kind, 0)
        data, body = record[body : body + size], body + size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append(int.from_bytes(data, signed=True) if size else _CONSTANTS[kind])
    if body != len(record):
        raise ValueError("the header does not fit the record")
    return values


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")
