"""Adds, replaces and expires run summaries, and keeps the roll-ups of spend equal to what the views would add up.

What a change adds to the roll-ups is what the views count after it, less what they counted before. Both are worked
out over the runs that change and the runs that share a response with them, since no others can affect a count.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, time, timedelta
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from collector_svc.archive.daily_totals import KEY, SUMS, Totals, kept_keys, with_keys
from collector_svc.archive.engine import Duck, load, to_json
from collector_svc.archive.erasure import call_digest
from collector_svc.archive.interface import Among, Mark, Options, is_among
from collector_svc.archive.merging import NO_REPEATS, REPEATS, Merged, find_repeats
from collector_svc.archive.postgres import lines
from collector_svc.archive.postgres.database import NOW, SUMMING, Connection, lock
from collector_svc.archive.postgres.lines import ROLLUPS, responses_of
from collector_svc.archive.session import MOST_SHARING, SEEN
from collector_svc.archive.tables import PASSES, TOTALS, Table
from collector_svc.archive.views import UNTOTALLED
from collector_svc.record.stored_run import Row
from collector_svc.settings.errors import UserError

_START = itemgetter("start_time")
_KEYS = "rolled_up_by"
_ADDED_UP = ("records", "runs", "input_tokens", "output_tokens", "picodollars")
_IS_NULL = "picodollars IS NULL, input_tokens IS NULL, output_tokens IS NULL"
# Runs whose calls fall into the same sums have one shape. Counting runs by shape stays exact under any grouping.
_ROLLED_UP = f"""
    WITH keyed AS MATERIALIZED (
        SELECT *, md5_number_lower(to_json(({KEY}, {_IS_NULL}))::VARCHAR) AS sum_id FROM ({{}})),
    shapes AS (
        SELECT trace_id, md5_number_lower(list_sort(list_distinct(list(sum_id)))::VARCHAR) AS shape
        FROM keyed GROUP BY 1)
    SELECT {SUMS}, '' AS trace_id, shape || '-' || sum_id AS total_id, [shape] AS run_digests,
        count(DISTINCT keyed.trace_id) AS runs, false AS is_total, NULL::TIMESTAMP AS archived_at
    FROM keyed JOIN shapes USING (trace_id) GROUP BY {KEY}, shape, sum_id"""


class Summaries:
    """For one transaction. It waits for any other that changes summaries."""

    def __init__(self, db: Connection, duck: Duck, options: Options, scratch: Path) -> None:
        self._db, self._duck, self._options, self._scratch = db, duck, options, scratch
        lock(db, SUMMING)

    def change(self, added: list[Row], removed: Collection[str] = ()) -> None:
        """`removed` are whole runs."""
        before = self._with_those_that_share({*removed, *(row["trace_id"] for row in added)}, added)
        kept = {(row["trace_id"], row["pass_id"]): row for row in before if row["trace_id"] not in removed}
        new = {key: row for row in added if (key := (row["trace_id"], row["pass_id"])) not in kept}
        if not new and len(kept) == len(before):
            return
        after = [*kept.values(), *new.values()]
        totals = self._earlier_totals([*before, *new.values()])
        passes = self._load(PASSES, after, "after")
        # A run stays under the keys that it was first rolled up by, or a changed config could not take it off again.
        keys_of = {row["trace_id"]: row[_KEYS] for row in before if _KEYS in row}
        current = kept_keys(self._duck, self._options, passes)
        keys = defaultdict[tuple[str, ...], set[str]](set)
        for row in (*before, *new.values()):
            row[_KEYS] = keys_of.get(row["trace_id"], current)
            keys[tuple(row[_KEYS])].add(row["trace_id"])
        plus = self._rolled_up(passes, bool(sharing := _sharing(after)), totals, keys)
        self.note_seen(passes, TOTALS.empty)
        minus = (
            self._rolled_up(self._load(PASSES, before, "before"), bool(_sharing(before)), totals, keys)
            if before
            else []
        )
        self._add_to_rollups(plus, minus)
        self._db.execute("DELETE FROM archive_runs WHERE trace_id = ANY (%s::text[])", [list(removed)])
        lines.insert(self._db, PASSES, list(new.values()))
        if sharing:
            self._db.execute(
                "UPDATE archive_runs SET marks = marks || %(mark)s::bigint "
                "WHERE trace_id = ANY (%(runs)s::text[]) AND %(mark)s::bigint <> ALL (marks)",
                {"mark": lines.mark(Mark.SHARED), "runs": list(sharing)},
            )

    def add_totals(self, totals: list[Row]) -> None:
        """Those of another archive. An earlier move may have brought their calls, as summaries or as totals."""
        totals = [
            row
            for day, rows in groupby(sorted(totals, key=_START), _START)
            for row in self._not_yet_counted(list(rows), datetime(1970, 1, 1) + timedelta(microseconds=day))
        ]
        lines.insert(self._db, TOTALS, totals)
        rollups = [row | {"call_digests": None, "runs": 1, "is_total": True} for row in totals]
        lines.insert(self._db, ROLLUPS, rollups)
        self.note_seen(PASSES.empty, self._load(TOTALS, totals, "incoming"))

    def expire(self, cutoff: datetime, most: int) -> int:
        """Their runs are added up whole, as daily totals. The roll-ups have those calls already."""
        due = self._db.execute(
            "SELECT trace_id, (extract(epoch FROM archived_at) * 1e6)::bigint FROM archive_runs "
            "WHERE archived_at < %s ORDER BY archived_at LIMIT %s",
            [cutoff, most],
        ).fetchall()
        if runs := {id_ for id_, _ in due}:
            rows = self._with_those_that_share(runs, [])
            passes = self._load(PASSES, rows, "before")
            expiring = f"(FROM {passes} WHERE {is_among('trace_id', runs)})"
            find_repeats(self._duck, passes, expiring)
            Totals(self._duck, self._options, expiring, due[-1][1]).add(expiring, self._earlier_totals(rows))
            lines.insert(self._db, TOTALS, self._rows(TOTALS, "totals"))
            query = "DELETE FROM archive_runs WHERE trace_id = ANY (%s::text[]) AND archived_at < %s"
            self._db.execute(query, [list(runs), cutoff])
        return len(due)

    def note_seen(self, passes: str, totals: str) -> None:
        queries = (
            f"SELECT '{kind}', name, min(start_time) FROM ({sql.format(runs=passes, spend=totals)}) "
            "WHERE NOT contains(name, chr(0)) AND strlen(name) < 2000 GROUP BY 2"
            for kind, sql in SEEN.items()
        )
        if found := self._duck.execute(" UNION ALL ".join(queries)).fetchall():
            self._db.execute(
                f"""INSERT INTO archive_seen SELECT *, {NOW} FROM unnest(%s::text[], %s::text[], %s::timestamp[])
                    ON CONFLICT (kind, name) DO UPDATE
                    SET start_time = least(archive_seen.start_time, excluded.start_time), archived_at = {NOW}""",
                list(map(list, zip(*found, strict=True))),
            )

    def _not_yet_counted(self, totals: list[Row], day: datetime) -> list[Row]:
        among, counted = Among(since=day, until=day + timedelta(days=1)), set[int]()
        for row in map(msgspec.json.decode, lines.read(self._db, TOTALS, among)):
            counted.update(row["call_digests"])
        for row in map(msgspec.json.decode, lines.read(self._db, PASSES, among)):
            for call in row.get("calls", ()):
                counted.add(call.get("digest") or call_digest(row["trace_id"] + call["span_id"]))
        new = [row for row in totals if not counted.issuperset(row["call_digests"])]
        if not all(counted.isdisjoint(row["call_digests"]) for row in new):
            raise UserError(
                "the database already has some of the calls that this archive holds only as daily totals, "
                "so they would count twice; move it into an empty database or schema"
            )
        return new

    def _with_those_that_share(self, runs: set[str], added: list[Row]) -> list[Row]:
        """The stored summaries of these runs, of those that they can affect, and of those that affect them in turn."""
        found = lines.rows_of(self._db, PASSES, Among(frozenset(runs)))
        latest, known = [*found, *added], set(runs)
        for _ in range(2):
            if marks := {mark for row in latest for mark in responses_of(row)}:
                sharing = self._db.execute(*lines.with_marks("archive_runs", marks, MOST_SHARING))
                others = {id_ for id_, _ in sharing} - known
                latest, known = lines.rows_of(self._db, PASSES, Among(frozenset(others))), known | others
                found += latest
        return found

    def _earlier_totals(self, passes: list[Row]) -> str:
        """Those of the days on which these runs have calls, which may have been counted before."""
        days = {
            min(call["start_us"], 2**57) // 86_400_000_000
            for row in passes
            for call in row.get("calls") or ()
        }
        midnights = [datetime.combine(datetime(1970, 1, 1) + timedelta(days=day), time()) for day in days]
        query = f"SELECT {lines.LINE} FROM archive_spend WHERE last_time = ANY (%s::timestamp[])"
        found = [line.encode() for (line,) in self._db.execute(query, [midnights])]
        return load(self._duck, TOTALS, found, self._scratch, "earlier")

    def _rolled_up(
        self, passes: str, has_repeats: bool, totals: str, keys: dict[tuple[str, ...], set[str]]
    ) -> list[Row]:
        """`keys` has the runs that are rolled up by each list of attributes."""
        if has_repeats:
            find_repeats(self._duck, passes)
        sources = Merged(self._duck, passes, "rolled_up").sources(UNTOTALLED)
        calls = UNTOTALLED.format(**sources, spend=totals, repeats=REPEATS if has_repeats else NO_REPEATS)
        keyed = " UNION ALL ".join(
            with_keys(
                calls if len(keys) == 1 else f"FROM ({calls}) WHERE {is_among('trace_id', runs)}", list(each)
            )
            for each, runs in keys.items()
        )
        return self._rows(ROLLUPS, f"({_ROLLED_UP.replace('{}', keyed)})")

    def _add_to_rollups(self, plus: list[Row], minus: list[Row]) -> None:
        ids = [row["total_id"] for row in (*plus, *minus)]
        found = self._db.execute(
            "SELECT id, data FROM archive_rollups WHERE trace_id = '' AND id = ANY (%s::text[])", [ids]
        )
        stored = {id_: msgspec.json.decode(data) for id_, data in found}
        sums = dict(stored)
        for sign, row in [*((1, row) for row in plus), *((-1, row) for row in minus)]:
            old = sums.get(row["total_id"], {})
            sums[row["total_id"]] = new = {name: value for name, value in row.items() if value is not None}
            new |= {name: old.get(name, 0) + sign * row[name] for name in _ADDED_UP if name in new}
            if "units" in new:
                units = Counter[str](old.get("units"))
                units.update({name: sign * count for name, count in row["units"].items()})
                new["units"] = {
                    name: rounded for name, count in units.items() if (rounded := round(count, 6))
                }
        empty = [id_ for id_, row in sums.items() if not any(map(row.get, (*_ADDED_UP, "units")))]
        self._db.execute("DELETE FROM archive_rollups WHERE trace_id = '' AND id = ANY (%s::text[])", [empty])
        changed = [sums[id_] for id_ in sums.keys() - empty if sums[id_] != stored.get(id_)]
        lines.insert(self._db, ROLLUPS, changed, replace=True)

    def _load(self, table: Table, rows: list[Row], name: str) -> str:
        return load(self._duck, table, list(map(msgspec.json.encode, rows)), self._scratch, f"{name}_rows")

    def _rows(self, table: Table, source: str) -> list[Row]:
        return [
            msgspec.json.decode(line) for (line,) in self._duck.execute(to_json(table, source)).fetchall()
        ]


def _sharing(passes: Iterable[Row]) -> set[str]:
    """The runs that have a response which another of them has too."""
    runs: dict[int, set[str]] = {}
    for row in passes:
        for mark in responses_of(row):
            runs.setdefault(mark, set()).add(row["trace_id"])
    return {id_ for each in runs.values() if len(each) > 1 for id_ in each}
