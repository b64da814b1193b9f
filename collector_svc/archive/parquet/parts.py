"""What the catalog knows of a file, live or damaged. Times are microseconds."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

SET_ASIDE = "damaged"
CATALOG = "catalog"  # in a table's place, for a damaged catalog


class Part(NamedTuple):
    """One Parquet file."""

    path: str  # inside the archive
    table: str
    day: str
    rows: int  # 0: unknown
    size: int
    first_start: int
    last_start: int
    oldest: int  # by `archived_at`
    newest: int
    lead: float = 0  # seconds by which `archived_at` is ahead of the clock by which rows age
    modified: int = 0  # the file's own time, in nanoseconds, when it was last found sound
    checksum: bytes | None = None  # DuckDB writes none of its own


class Damage(msgspec.Struct):
    """A file that was set aside, or was missing. The record outlives it, so that counts never fall."""

    part: Part
    saved: int = 0  # rows that a release with format 2 copied out of it
    detail: str = ""
    pending: bool = True  # a rebuilt catalog may still name files that had been replaced
    expired: bool = False  # retention would have deleted all of it by now

    def kept_at(self, directory: Path) -> Path:
        return directory / SET_ASIDE / self.part.path

    @property
    def lost(self) -> int:
        return max(self.part.rows - self.saved, 0)

    @property
    def is_a_loss(self) -> bool:
        return not self.expired and bool(self.lost or self.detail or not self.part.rows)

    def __str__(self) -> str:
        part = self.part
        if part.table == CATALOG:
            return f"the archive's catalog was damaged, and was rebuilt on {part.day}: {self.detail}"
        first, last = (
            f"{datetime.fromtimestamp(each / 1e6, UTC):%Y-%m-%d %H:%M}"
            for each in (part.first_start, part.last_start)
        )
        lost = (
            f"{self.lost:,} of its {part.rows:,} rows, which started from {first} to {last} UTC, are lost"
            if part.rows
            else "an unknown number of rows are lost"
        )
        return "; ".join(filter(None, [f"the archive's file {part.path} was damaged: {lost}", self.detail]))
