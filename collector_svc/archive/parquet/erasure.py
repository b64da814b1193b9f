"""Erases by writing files again. The digests are in the catalog."""

from collections import defaultdict
from collections.abc import Callable, Collection

from collector_svc.archive.engine import to_json
from collector_svc.archive.erasure import PEOPLE, RUNS, Erasures
from collector_svc.archive.interface import is_among, listed
from collector_svc.archive.parquet.files import Files
from collector_svc.archive.parquet.parts import Part
from collector_svc.archive.tables import PASSES, SPANS, TABLES


class FileErasures(Erasures):
    def __init__(self, files: Files) -> None:
        super().__init__(files.options)
        self._files, self._db = files, files.catalog.db

    def erase_again(self) -> None:
        """Removes the erased runs from files that have come back."""
        files, found = self._files, set[str]()
        if not self._db.execute(f"SELECT 1 FROM {RUNS} LIMIT 1").fetchone():
            return
        for part in files.catalog.parts():
            query = f"SELECT DISTINCT trace_id FROM {files.scan(TABLES[part.table], [part])}"
            found |= self.erased_among(id_ for (id_,) in files.tuples(query))
        self._erase_runs(found)

    def _now(self) -> float:
        return self._files.catalog.clock.latest_wall

    def _find(self, table: str, digests: list[bytes]) -> dict[bytes, float]:
        query = f"SELECT digest, at FROM {table} WHERE digest = ?"
        return dict(row for each in digests for row in self._db.execute(query, (each,)))

    def _note(self, table: str, digests: list[bytes], at: float) -> None:
        self._db.executemany(f"REPLACE INTO {table} VALUES (?, ?)", [(each, at) for each in digests])

    def _has_any(self) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM {PEOPLE} LIMIT 1").fetchone())

    def _naming_someone(self, runs: set[str]) -> set[str]:
        query = (
            f"SELECT DISTINCT trace_id FROM {{}} WHERE len(identities) > 0 AND {is_among('trace_id', runs)}"
        )
        sources = map(self._files.scan, (PASSES, SPANS))
        return {id_ for each in sources for (id_,) in self._files.tuples(query.replace("{}", each, 1))}

    def _remove(self, trace_ids: Collection[str], note: Callable[[], None]) -> None:
        files, to_erase = self._files, "trace_id IN (SELECT id FROM to_erase)"
        files.duck.execute(
            f"CREATE OR REPLACE TEMP TABLE to_erase AS SELECT unnest({listed(trace_ids)}) AS id"
        )
        old: list[Part] = []
        new: list[Part] = []
        summaries = defaultdict[tuple[str, float], list[Part]](list)  # by day and lead
        for part in files.catalog.parts():
            table = TABLES[part.table]
            if trace_ids and files.tuples(
                f"SELECT 1 FROM {files.scan(table, [part])} WHERE {to_erase} LIMIT 1"
            ):
                old.append(part)
                new += files.write(
                    table, part.day, part.lead, files.scan_verified(table, [part]), f"NOT {to_erase}"
                )
                if table is PASSES:
                    summaries[part.day, part.lead].append(part)
        for (day, lead), parts in summaries.items():
            theirs = files.tuples(to_json(PASSES, f"{files.scan(PASSES, parts)} WHERE {to_erase}"))
            rows = self._anonymous(line for (line,) in theirs)
            new += files.write(PASSES, day, lead, files.load(PASSES, [row.line for row in rows]))
        note()
        self._db.executemany("DELETE FROM reviews WHERE trace_id = ?", [(id_,) for id_ in trace_ids])
        files.catalog.copy_erasures()
        files.catalog.swap(old, new)
        files.catalog.sweep()
