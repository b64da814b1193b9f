"""A session over the archive's files as they were when it began. Its SQL can reach no other file."""

import logging
from datetime import UTC, datetime

from collector_svc.archive.engine import Duck
from collector_svc.archive.interface import EVERY, Among, Review, listed
from collector_svc.archive.parquet.files import Files
from collector_svc.archive.parquet.parts import CATALOG
from collector_svc.archive.session import Session
from collector_svc.archive.tables import TABLES, TOTALS, Table

logger = logging.getLogger(__name__)

# A file knows when its runs started, and their calls start later.
_LONG_RUN = 3600.0
_DAY = 86400.0


class ParquetSession(Session):
    def __init__(
        self, files: Files, duck: Duck, since: datetime | None = None, until: datetime | None = None
    ) -> None:
        super().__init__(files.options, duck, since, until)
        self.catalog, parts = files.catalog, files.catalog.parts()
        self._stored = {
            name: files.scan(table, [part for part in parts if part.table == name])
            for name, table in TABLES.items()
        }
        duck.execute(f"SET allowed_paths = {listed(files.paths(parts))}; SET enable_external_access = false")

    def stored(self, table: Table, among: Among = EVERY) -> str:
        return self._stored[table.name]

    def stored_reviews(self) -> list[tuple[str, str, float, str, bytes]]:
        return [row[:5] for row in self.catalog.db.execute("SELECT * FROM reviews ORDER BY at")]

    def reviews(self) -> dict[str, Review]:
        for each in self.catalog.damage():
            if each.is_a_loss and each.part.table == CATALOG:
                logger.warning("%s", each)
        return super().reviews()

    def warn_of_lost_rows(self, since: datetime | None, until: datetime | None) -> None:
        for damage in self.catalog.damage():
            part = damage.part
            last = part.last_start / 1e6 + (_DAY if part.table == TOTALS.name else _LONG_RUN)
            is_before = since and last < since.replace(tzinfo=UTC).timestamp()
            is_after = until and part.first_start / 1e6 >= until.replace(tzinfo=UTC).timestamp()
            if damage.is_a_loss and part.table != CATALOG and not (is_before or is_after):
                self.warn(f"This may be incomplete, since {damage}.")
