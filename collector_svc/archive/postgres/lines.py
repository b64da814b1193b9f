"""Rows as the database holds them: how they are written, and how each `Among` finds them."""

import hashlib
import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import msgspec

from collector_svc.archive.erasure import call_digest
from collector_svc.archive.interface import Among, Mark
from collector_svc.archive.postgres.database import NOW, Connection
from collector_svc.archive.tables import PASSES, SPANS, TOTALS, Table
from collector_svc.cache import Cache
from collector_svc.otlp.scores import FORWARDED, is_weak
from collector_svc.record.stored_run import Row

# Daily sums of all calls. One of `run_digests` stands for all the `runs` runs that have calls in the same sums.
ROLLUPS = Table("rollups", TOTALS.id, TOTALS.columns | {"runs": "BIGINT", "is_total": "BOOLEAN"})
# A row as a line for DuckDB.
LINE = """'{"archived_at":' || (extract(epoch FROM archived_at) * 1e6)::bigint || ',' || substr(data, 2)"""

_UNBILLED = "unbilled"  # as `Mark.RESPONSE`, for a call without usage, which can repeat no other
_LAST_TIME = 253_402_300_799_000_000  # in the year 9999
_IDS = re.compile(r"[\w-]{12,200}", re.ASCII)
_TIME = "timestamp 'epoch' + ({0} / 1000000) * interval '1 s' + mod({0}, 1000000) * interval '1 us'"


def mark(kind: str, value: str = "") -> int:
    digest = hashlib.blake2b(f"{kind} {value}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def responses_of(summary: Row) -> set[int]:
    """The marks of the responses of its calls that have usage."""
    return {_responses[each] for each in _response_ids(summary) if each[0] is Mark.RESPONSE} - {0}


def _response_ids(summary: Row) -> list[tuple[str, str, str, bool]]:
    tenant, is_erased = summary["trace_id"][32:], bool(summary.get("erased"))
    return [
        (Mark.RESPONSE if _has_usage(call) else _UNBILLED, id_, tenant, is_erased)
        for call in summary.get("calls") or ()
        if (id_ := call.get("response_id"))
    ]


def _has_usage(call: Row) -> bool:
    return bool(call.get("input_tokens") or call.get("output_tokens"))


def _response_mark(given: tuple[str, str, str, bool]) -> int:
    """0 for an id that names no one response. An erased call has only a digest of its id."""
    kind, id_, tenant, is_erased = given
    return 0 if is_weak(id_.encode()) else mark(kind, id_ if is_erased else str(call_digest(id_ + tenant)))


_responses = Cache(_response_mark, 8 * 1024 * 1024, lambda given, _: len(given[1]) + 300)


def _marks_of(table: Table, row: Row) -> set[int]:
    marks = {mark(Mark.PERSON, each) for each in row.get("identities") or ()}
    if table is SPANS and FORWARDED in (row.get("attributes") or ()):
        text = msgspec.json.encode([row.get(name) for name in ("attributes", "events", "links")]).decode()
        marks |= {mark(Mark.SCORES, each) for each in _IDS.findall(text)}
    if table is PASSES:
        flags = {
            Mark.REVIEW: row.get("review_reasons"),
            Mark.FAILED: row.get("error_category") or row.get("violations"),
        }
        marks |= {_responses[each] for each in _response_ids(row)} - {0} | {
            mark(each) for each in flags if flags[each]
        }
    return marks


def _without_nulls(row: Row) -> Row:
    return {name: value for name, value in row.items() if value is not None}


def insert(db: Connection, table: Table, rows: list[Row], replace: bool = False) -> set[tuple[str, str]]:
    """Returns the trace id and `id` of each that it wrote. One that is there already stays, unless `replace`."""
    values = []
    for row in sorted(rows, key=itemgetter("trace_id", table.id)):  # or two writers could deadlock
        data, calls = _without_nulls(row), [_without_nulls(call) for call in row.get("calls") or ()]
        times = [row["start_time"], *(call["start_us"] for call in calls)]
        last = max(*times, row.get("end_time") or 0)
        at, marks = data.pop("archived_at", None), f"{{{','.join(map(str, _marks_of(table, row)))}}}"
        line = msgspec.json.encode(data | ({"calls": calls} if calls else {})).decode()
        ends = min(row["start_time"], _LAST_TIME), min(last, _LAST_TIME)
        values.append((row["trace_id"], row[table.id], *ends, at, marks, line))
    query = f"""INSERT INTO archive_{table.name}
        SELECT trace_id, id, {_TIME.format("first")}, {_TIME.format("last")},
            coalesce({_TIME.format("at")}, (SELECT {NOW})), marks::bigint[], data
        FROM unnest(%b::text[], %b::text[], %b::bigint[], %b::bigint[], %s::bigint[], %b::text[], %b::text[])
            AS given (trace_id, id, first, last, at, marks, data)
        ON CONFLICT (trace_id, id)
            DO {"UPDATE SET data = excluded.data, archived_at = excluded.archived_at" if replace else "NOTHING"}
        RETURNING trace_id, id"""
    return set(db.execute(query, list(map(list, zip(*values, strict=True))))) if values else set()


def with_marks(name: str, marks: Any, most: int | None) -> tuple[str, list[Any]]:
    """A query for the `trace_id` and `id` of up to `most` rows for each mark, and its parameters."""
    found = f"SELECT trace_id, id FROM {name} WHERE marks @> ARRAY[mark] LIMIT %s"
    return f"SELECT found.* FROM unnest(%s::bigint[]) AS mark, LATERAL ({found}) AS found", [[*marks], most]


def _selecting(table: Table, among: Among) -> tuple[str, list[Any]]:
    name = f"archive_{table.name}"
    if among.runs is not None:
        return f"FROM {name} WHERE trace_id = ANY (%s::text[])", [list(among.runs)]
    if among.prefix:
        runs = (
            f"SELECT DISTINCT trace_id FROM {name} WHERE trace_id >= %s AND trace_id < %s ORDER BY 1 LIMIT 2"
        )
        return f"FROM {name} WHERE trace_id IN ({runs})", [among.prefix, among.prefix + "\x7f"]
    if among.mark is Mark.RESPONSE:
        digests = [str(call_digest(each)) for each in among.values]
        chosen, given = with_marks(
            name, (mark(k, each) for k in (among.mark, _UNBILLED) for each in digests), among.most
        )
    elif among.mark:
        chosen, given = with_marks(name, (mark(among.mark, each) for each in among.values), among.most)
    elif among.most:
        chosen, given = f"SELECT trace_id, id FROM {name} ORDER BY last_time DESC LIMIT %s", [among.most]
    else:
        bounds = {"last_time >= %s": among.since, "start_time < %s": among.until}
        where, given = " AND ".join(filter(bounds.get, bounds)), list(filter(None, bounds.values()))
        if not (where and table is PASSES):
            return f"FROM {name} WHERE {where or 'true'}", given
        chosen = f"SELECT trace_id, id FROM {name} WHERE {where}"
    key = "trace_id" if table is PASSES else "trace_id, id"
    return f"FROM {name} WHERE ({key}) IN (SELECT {key} FROM ({chosen}) AS chosen)", given


def read(db: Connection, table: Table, among: Among) -> Iterator[bytes]:
    """Lines, each with its end. JSON has no control character, so with these two nothing is quoted."""
    rows, given = _selecting(table, among)
    query = f"COPY (SELECT {LINE} {rows}) TO STDOUT (FORMAT csv, QUOTE e'\\x01', DELIMITER e'\\x02')"
    with db.cursor().copy(query, given) as copy:
        yield from map(bytes, copy)


def rows_of(db: Connection, table: Table, among: Among) -> list[Row]:
    return list(map(msgspec.json.decode, read(db, table, among)))
