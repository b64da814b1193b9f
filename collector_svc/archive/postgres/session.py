"""A session that copies the rows which a query needs into private files. Its SQL can reach no other file."""

import itertools
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path

import psycopg

from collector_svc.archive.engine import Duck, from_json
from collector_svc.archive.interface import EVERY, KEPT_IN_TOTALS, Among, Options, listed, quoted, within
from collector_svc.archive.postgres import lines
from collector_svc.archive.postgres.database import Connection
from collector_svc.archive.postgres.lines import ROLLUPS
from collector_svc.archive.session import Extent, Session
from collector_svc.archive.tables import Table
from collector_svc.archive.views import SUMMED
from collector_svc.settings.types import MIB

_FILE_BYTES = 64 * MIB  # of JSON, which is then compressed
# A run that crosses from part of a day into a whole one is among the roll-ups' runs too. These rows add no spend:
# they count it there by its own digest, which its other calls share, and take one run off.
_ONCE_MORE_AND_ONCE_LESS = f"""SELECT start_time, is_call, {", ".join(KEPT_IN_TOTALS.split())}, attributes, is_total,
    0 AS records, unnest([run_digests, [xor(run_digests[1], 1)]]) AS run_digests, unnest([1, -1]) AS runs"""


class PostgresSession(Session):
    def __init__(
        self,
        options: Options,
        duck: Duck,
        db: Connection,
        directory: Path,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> None:
        super().__init__(options, duck, since, until)
        self._db, self._directory, self._numbers = db, directory, itertools.count()
        self._copied: dict[tuple[str, Among], str] = {}
        duck.execute(f"SET allowed_directories = {listed([directory])}; SET enable_external_access = false")

    def stored(self, table: Table, among: Among = EVERY) -> str:
        if (table.name, among) not in self._copied:
            self._copied[table.name, among] = self._copy(table, among)
        return self._copied[table.name, among]

    def stored_reviews(self) -> list[tuple[str, str, float, str, bytes]]:
        columns = "trace_id, verdict, extract(epoch FROM archived_at)::float8, key_id, sealed"
        return self._db.execute(f"SELECT {columns} FROM archive_reviews ORDER BY 3").fetchall()

    def extent(self, table: Table, since: datetime | None = None, until: datetime | None = None) -> Extent:
        query = (
            f"SELECT min(start_time), max(start_time) FROM archive_{table.name} WHERE {within(since, until)}"
        )
        return self._db.execute(query).fetchall()[0]

    def seen(self, kind: str) -> dict[str, datetime]:
        return dict(
            self._db.execute("SELECT name, start_time FROM archive_seen WHERE kind = %s", [kind]).fetchall()
        )

    def interrupt(self) -> None:
        super().interrupt()
        with suppress(psycopg.Error):
            self._db.cancel_safe(timeout=2)

    def spend_within(
        self, since: datetime | None, until: datetime | None, attributes: Collection[str] | None = None
    ) -> str:
        """Whole days come from the roll-ups, if those have the attributes."""
        first = since and datetime.combine(since - timedelta.resolution, time()) + timedelta(days=1)
        last = until and datetime.combine(until, time())
        if attributes is None or (first and last and first >= last):
            return super().spend_within(since, until)
        rollups = self.stored(ROLLUPS, Among(since=first, until=last))
        lacking = f"NOT is_total AND NOT list_has_all(map_keys(attributes), {listed(attributes)})"
        if attributes and self.tuples(f"FROM {rollups} WHERE {lacking} LIMIT 1"):
            return super().spend_within(since, until)
        parts = [SUMMED.format(rollups)]
        for start, end in ((since, first), (last, until)):
            if start != end:
                calls = super().spend_within(start, end)
                parts.append(f"FROM {calls} WHERE {within(start, end)}")
                parts.append(
                    f"{_ONCE_MORE_AND_ONCE_LESS} FROM {calls} WHERE NOT is_total AND {within(first, last)}"
                )
        return f"({' UNION ALL BY NAME '.join(parts)})"

    def _copy(self, table: Table, among: Among) -> str:
        found, parts, scratch = lines.read(self._db, table, among), [], self._directory / "rows.json"
        for first in found:
            size = longest = 0
            with scratch.open("wb") as file:
                for line in itertools.chain([first], found):
                    size, longest = size + file.write(line), max(longest, len(line))
                    if size > _FILE_BYTES:
                        break
            parts.append(self._directory / f"{next(self._numbers)}.parquet")
            self._duck.execute(f"COPY ({from_json(table, scratch, longest)}) TO {quoted(parts[-1])}")
        return f"(FROM read_parquet({listed(parts)}, hive_partitioning = false))" if parts else table.empty
