"""Erases by deleting rows."""

from collections.abc import Callable, Collection

import msgspec

from collector_svc.archive.erasure import PEOPLE, Erasures
from collector_svc.archive.interface import Among, Options
from collector_svc.archive.postgres import lines
from collector_svc.archive.postgres.database import NOW, Connection
from collector_svc.archive.postgres.summaries import Summaries
from collector_svc.archive.tables import PASSES, SPANS


class OthersAreWriting(Exception):
    """Runs must be erased, which needs a transaction that keeps all other writers out."""


class DatabaseErasures(Erasures):
    def __init__(
        self, options: Options, db: Connection, summaries: Callable[[], Summaries] | None = None
    ) -> None:
        """With `summaries`, the transaction is one that may erase."""
        super().__init__(options)
        self._db, self._summaries = db, summaries

    def take_over(self, table: str, digests: list[tuple[bytes, float]]) -> None:
        self._db.execute(
            f"INSERT INTO archive_{table} AS own SELECT * FROM unnest(%s::bytea[], %s::float8[]) "
            "ON CONFLICT (digest) DO UPDATE SET at = greatest(own.at, excluded.at)",
            [[digest for digest, _ in digests], [at for _, at in digests]],
        )

    def _now(self) -> float:
        return float(self._db.execute(f"SELECT extract(epoch FROM {NOW})").fetchall()[0][0])

    def _find(self, table: str, digests: list[bytes]) -> dict[bytes, float]:
        query = f"SELECT digest, at FROM archive_{table} WHERE digest = ANY (%b::bytea[])"
        return dict(self._db.execute(query, [digests]).fetchall()) if digests else {}

    def _note(self, table: str, digests: list[bytes], at: float) -> None:
        self.take_over(table, [(each, at) for each in set(digests)])

    def _has_any(self) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM archive_{PEOPLE} LIMIT 1").fetchall())

    def _naming_someone(self, runs: set[str]) -> set[str]:
        rows = (
            row for table in (PASSES, SPANS) for row in lines.rows_of(self._db, table, Among(frozenset(runs)))
        )
        return {row["trace_id"] for row in rows if row.get("identities")}

    def _remove(self, trace_ids: Collection[str], note: Callable[[], None]) -> None:
        if not self._summaries:
            raise OthersAreWriting
        anonymous = self._anonymous(list(lines.read(self._db, PASSES, Among(frozenset(trace_ids)))))
        self._summaries().change([msgspec.json.decode(row.line) for row in anonymous], set(trace_ids))
        for name in ("spans", "logs", "content", "reviews"):
            self._db.execute(
                f"DELETE FROM archive_{name} WHERE trace_id = ANY (%s::text[])", [list(trace_ids)]
            )
        note()
