"""A session over the archive's files as they were when it began. Its SQL can reach no other file."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import duckdb
import msgspec

from collector_svc.archive.interface import Review, Session, is_among, listed
from collector_svc.archive.parquet.files import Files
from collector_svc.archive.parquet.merging import NO_REPEATS, REPEATS, find_repeats, runs_to_merge
from collector_svc.archive.parquet.parts import CATALOG
from collector_svc.archive.parquet.repair import QueryFailed
from collector_svc.archive.parquet.views import ALL_SPEND, INTERNAL_VIEWS, VIEWS, WITH_TENANT
from collector_svc.archive.rows import Sealer
from collector_svc.archive.tables import LOGS, SPANS, TABLES, TOTALS
from collector_svc.genai.coerce import as_data
from collector_svc.record.stored_run import ENCRYPTED, Row, StoredRun
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

MAX_SPANS = 20_000  # of a run that is loaded for a person to look at
_RUNS_AT_ONCE, _ROWS_AT_ONCE = 200, 2048
# A file knows when its runs started, and their calls start later.
_LONG_RUN = 3600.0
_DAY = 86400.0


class ParquetSession(Session):
    def __init__(self, files: Files, since: datetime | None, until: datetime | None) -> None:
        super().__init__(files.options)
        self._duck, self._catalog = files.duck, files.catalog
        self._sealer = Sealer(files.options.keys)
        self._to_merge = runs_to_merge(since, until)
        self._undefined = VIEWS | INTERNAL_VIEWS
        parts = files.catalog.parts()
        self._stored = {
            name: files.scan(table, [part for part in parts if part.table == name])
            for name, table in TABLES.items()
        }
        self._duck.execute(
            f"SET allowed_paths = {listed(files.paths(parts))}; SET enable_external_access = false"
        )
        self.warn_of_lost_rows(since, until)

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        self._define(re.findall(r"(?:FROM|JOIN) (\w+)", sql))
        try:
            found = self._duck.execute(sql).fetchall()
        except duckdb.OutOfMemoryException:
            # Runs that have several summaries are merged in memory, and a limit must not make a report impossible.
            found = self._duck.execute(f"RESET memory_limit; {sql}").fetchall()
        return [column[0] for column in self._duck.description], found

    def interrupt(self) -> None:
        with suppress(duckdb.ConnectionException):  # it has just ended
            self._duck.interrupt()

    def answer(self, sql: str) -> tuple[list[str], Iterator[Sequence[Any]]]:
        self._duck.execute("SET lock_configuration = true")
        sql = sql.encode(errors="replace").decode()
        try:
            statements = self._duck.extract_statements(sql)
        except duckdb.Error as error:
            raise _refusal(error) from None
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise UserError(
                "the archive is read-only: give one SELECT, DESCRIBE, SUMMARIZE or SHOW statement"
            )
        lists_views = any(word in sql.lower() for word in ("show", "information_schema", "duckdb_"))
        words = set(re.findall(r"\w+", sql.lower()))
        self._define([name for name in VIEWS if lists_views or name in words], for_users=True)
        try:
            result = self._duck.execute(sql)
        except duckdb.Error as error:
            raise _refusal(error) from None
        return [column[0] for column in result.description], _fetched(result)

    def spend_within(self, since: datetime | None, until: datetime | None) -> str:
        return f"({self._filled(ALL_SPEND, runs_to_merge(since, until))})"

    def runs_where(self, condition: str) -> str:
        passes = self._stored["runs"]
        chosen = f"(FROM {passes} WHERE trace_id IN (SELECT trace_id FROM {passes} WHERE {condition}))"
        return f"({VIEWS['runs'].format(runs=chosen, to_merge='true', repeats=NO_REPEATS)})"

    def load_runs(self, trace_ids: list[str], whole: bool = False) -> Iterator[StoredRun]:
        for start in range(0, len(trace_ids), _RUNS_AT_ONCE):
            runs = {id_: StoredRun(id_, {}, [], []) for id_ in trace_ids[start : start + _RUNS_AT_ONCE]}
            self._load_summaries(runs)
            self._load_items(runs, whole)
            yield from runs.values()

    def reviews(self) -> dict[str, Review]:
        for each in self._catalog.damage():
            if each.is_a_loss and each.part.table == CATALOG:
                logger.warning("%s", each)
        stored = self._catalog.db.execute("SELECT * FROM reviews ORDER BY at").fetchall()
        return {
            trace_id: Review(verdict, at, key_id, self._open(key_id, sealed))
            for trace_id, verdict, at, key_id, sealed, _ in stored
        }

    def warn_of_lost_rows(self, since: datetime | None, until: datetime | None) -> None:
        for damage in self._catalog.damage():
            part = damage.part
            last = part.last_start / 1e6 + (_DAY if part.table == TOTALS.name else _LONG_RUN)
            is_before = since and last < since.replace(tzinfo=UTC).timestamp()
            is_after = until and part.first_start / 1e6 >= until.replace(tzinfo=UTC).timestamp()
            if damage.is_a_loss and part.table != CATALOG and not (is_before or is_after):
                self.warn(f"This may be incomplete, since {damage}.")

    def _define(self, names: list[str], for_users: bool = False) -> None:
        """Only when it is named, since each view costs a look at its files."""
        for name in names:
            if view := self._undefined.pop(name, None):
                if name == "content":
                    kinds: Any = (["VARCHAR", "BLOB"], "VARCHAR")
                    self._duck.create_function("unseal", self._unseal, *kinds, null_handling="special")  # type: ignore[call-overload]
                view = WITH_TENANT.replace("{}", view) if for_users and name != "spend" else view
                self._duck.execute(f"CREATE VIEW {name} AS {self._filled(view, self._to_merge)}")

    def _filled(self, sql: str, to_merge: str) -> str:
        return sql.format(**self._stored, to_merge=to_merge, repeats="{repeats}" in sql and self._repeats)

    @cached_property
    def _repeats(self) -> str:
        find_repeats(self._duck, self._stored["runs"])
        return REPEATS

    def _open(self, key_id: str, sealed: bytes) -> Row | None:
        return self._sealer.open(key_id, sealed) if self.opens_content else None

    def _unseal(self, key_id: str, sealed: bytes) -> str | None:
        text = self._sealer.text(key_id, sealed) if self.opens_content else None
        if text is None:
            self.warn(
                f"Content under the key {key_id} cannot be opened, and is shown as NULL. "
                "Give its secret as service.secret, or under service.previous_secrets."
            )
        return text

    def _load_summaries(self, runs: dict[str, StoredRun]) -> None:
        chosen = is_among("trace_id", runs)
        for summary in self.rows(f"SELECT * FROM {self.runs_where(chosen)}"):
            decoded = {key: _decoded(summary[key]) for key in ("scores", "attributes")}
            runs[summary["trace_id"]].summary = summary | decoded
        breaches = f"SELECT trace_id, broken_at FROM stored_passes WHERE broken_at IS NOT NULL AND {chosen}"
        for trace_id, broken_at in self.tuples(breaches):
            runs[trace_id].broken_at |= broken_at
        results = f"SELECT trace_id, unnest(evaluations) AS result FROM stored_passes WHERE {chosen}"
        for trace_id, span_id in self.tuples(
            f"SELECT trace_id, result.span_id FROM ({results}) ORDER BY result.passed IS NOT FALSE, result.score, 2"
        ):
            runs[trace_id].scored_spans.append(span_id)

    def _load_items(self, runs: dict[str, StoredRun], whole: bool) -> None:
        wanted = f"WHERE {is_among('trace_id', runs)}"
        sealed = {
            (row["trace_id"], row["item_id"]): row
            for row in self.rows(f"SELECT * FROM {self._stored['content']} {wanted}")
        }
        for table, within_a_time in ((SPANS, "span_id"), (LOGS, "archived_at, position")):
            order = f"ORDER BY start_time, {within_a_time}"
            first = (
                "" if whole else f"QUALIFY row_number() OVER (PARTITION BY trace_id {order}) <= {MAX_SPANS}"
            )
            for row in self.rows(f"SELECT * FROM {self._stored[table.name]} {wanted} {first} {order}"):
                run, box = runs[row["trace_id"]], sealed.get((row["trace_id"], row[table.id]))
                content = self._open(box["key_id"], box["sealed"]) if box else None
                _restore(row, content or {})
                (run.spans if table is SPANS else run.logs).append(row)
                if box and content is None:
                    run.content_problem = (
                        f"it was encrypted under another secret (key id {box['key_id']}); "
                        "list that one under service.previous_secrets"
                    )
                elif ENCRYPTED in row["attributes"].values():
                    run.content_problem = (
                        run.content_problem or "it has passed the archive's content_retention"
                    )


def _restore(row: Row, content: Row) -> None:
    for place in ("attributes", "resource"):
        row[place] = _decoded(row[place]) | content.get(place, {})
    row.update({place: content[place] for place in ("status_message", "body", "name") if place in content})
    for event, name in zip(row.get("events") or (), content.get("event_names", ()), strict=False):
        event["name"] = name
    for place in ("events", "links"):
        own = content.get(place, ())
        for position, item in enumerate(row.get(place) or ()):
            item["attributes"] = _decoded(item["attributes"]) | (own[position] if own else {})


def _decoded(text: str | None) -> Row:
    return msgspec.json.decode(text or "{}", type=Row)


def _fetched(result: duckdb.DuckDBPyConnection) -> Iterator[Sequence[Any]]:
    as_json = {at for at, column in enumerate(result.description) if str(column[1]) == "JSON"}
    try:
        while rows := result.fetchmany(_ROWS_AT_ONCE):
            for row in rows:
                yield (
                    [as_data(cell) if at in as_json else cell for at, cell in enumerate(row)]
                    if as_json
                    else row
                )
    except duckdb.Error as error:
        raise _refusal(error) from None


def _refusal(error: duckdb.Error) -> UserError:
    """DuckDB's own words, for the person who may read the data anyway."""
    views = ", ".join(VIEWS)
    if isinstance(error, duckdb.PermissionException):
        return UserError(f"a query can read only the archive's views: {views}")
    message = str(error).strip()
    if isinstance(error, duckdb.CatalogException) and "Table with name" in message:
        return UserError(f"{message.splitlines()[0]} The views are {views}")
    is_the_sqls_fault = isinstance(error, duckdb.ProgrammingError | duckdb.DataError) and not isinstance(
        error, duckdb.InvalidInputException
    )
    return (UserError if is_the_sqls_fault else QueryFailed)(message)
