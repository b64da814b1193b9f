"""One consistent look at an archive: all that reports, review, erasure and the console know of it."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

import duckdb
import msgspec

from collector_svc.archive.engine import Duck, fetch, to_json
from collector_svc.archive.interface import (
    EVERY,
    Among,
    Erased,
    Mark,
    Options,
    Review,
    is_among,
    listed,
    quoted,
    within,
)
from collector_svc.archive.merging import NO_REPEATS, REPEATS, Merged, find_repeats, runs_to_merge
from collector_svc.archive.rows import Sealer
from collector_svc.archive.tables import CONTENT, LOGS, PASSES, SPANS, TABLES, Table
from collector_svc.archive.views import ALL_SPEND, VIEWS, WITH_TENANT
from collector_svc.genai.coerce import as_data
from collector_svc.otlp.tenants import RUN_ID_FORM, split_run_id
from collector_svc.record.pseudonyms import PSEUDONYM
from collector_svc.record.stored_run import ENCRYPTED, Row, StoredRun, typed_id
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

MAX_SPANS = 20_000  # of a run that is loaded for a person to look at
MOST_SHARING = 1000  # runs with one response id that a store need look at
Extent = tuple[Any, ...]
_RUNS_AT_ONCE, _ROWS_AT_ONCE = 200, 2048
# Values that summaries have had, each with the start of a summary that has it.
SEEN = {
    "key ids": f"""SELECT split_part(id, ':', 2) AS name, start_time
        FROM (SELECT unnest(identities) AS id, start_time FROM {{runs}})
        WHERE regexp_full_match(id, {quoted(PSEUDONYM.pattern).replace("{", "{{").replace("}", "}}")})""",
    "versions": """SELECT to_json([service, prompt_version])::VARCHAR AS name, start_time
        FROM {runs} WHERE prompt_version IS NOT NULL""",
    "keys": """SELECT unnest(map_keys(labels)) AS name, start_time FROM (
        SELECT unnest(list_prepend(attributes, list_transform(calls, lambda call: call.attributes))) AS labels,
            start_time FROM {runs}
        UNION ALL SELECT attributes, start_time FROM {spend})""",
}


class QueryFailed(UserError):
    """In a way that a damaged file could explain."""


class Session(ABC):
    """Our own SQL has the documented views, which are right for the session's period, and `stored` rows."""

    def __init__(self, options: Options, duck: Duck, since: datetime | None, until: datetime | None) -> None:
        self.options, self._duck = options, duck
        self.period = Among(since=since, until=until)
        self.warnings: list[str] = []
        self.logs_warnings = True
        self.opens_content = True  # if not, runs and verdicts come as if the secret were missing
        self._sealer = Sealer(options.keys)
        self._undefined = dict(VIEWS)
        # Runs that have several summaries are merged in memory, and a limit must not make a report impossible.
        self._may_grow = True
        self._merged: dict[Among, Merged] = {}

    @abstractmethod
    def stored(self, table: Table, among: Among = EVERY) -> str:
        """SQL for rows as they are stored. Of summaries, it has all of a run's or none."""

    @abstractmethod
    def stored_reviews(self) -> list[tuple[str, str, float, str, bytes]]:
        """The trace id, verdict, time, key id and sealed words of each, oldest first."""

    def warn_of_lost_rows(self, since: datetime | None, until: datetime | None) -> None:  # noqa: B027
        """For a store that can lose some."""

    def extent(self, table: Table, since: datetime | None = None, until: datetime | None = None) -> Extent:
        """The first start of a row in the period, and the last."""
        rows = self.stored(table, Among(since=since, until=until))
        return self.tuples(
            f"SELECT min(start_time), max(start_time) FROM {rows} WHERE {within(since, until)}"
        )[0]

    def seen(self, kind: str) -> dict[str, datetime]:
        """One of `SEEN`, with when each value was first seen."""
        return dict(
            self.tuples(f"SELECT name, min(start_time) FROM ({self._filled(SEEN[kind], EVERY)}) GROUP BY 1")
        )

    def tuples(self, sql: str) -> list[tuple[Any, ...]]:
        return self.select(sql)[1]

    def rows(self, sql: str) -> list[Row]:
        names, found = self.select(sql)
        return [dict(zip(names, row, strict=True)) for row in found]

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            if self.logs_warnings:
                logger.warning("%s", warning)

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        self._define(re.findall(r"(?:FROM|JOIN) (\w+)", sql))
        found = fetch(self._duck, sql, self._may_grow)
        return [column[0] for column in self._duck.description], found

    def interrupt(self) -> None:
        """From any thread. The query that is running raises an error."""
        with suppress(duckdb.ConnectionException):  # it has just ended
            self._duck.interrupt()

    def answer(self, sql: str) -> tuple[list[str], Iterator[Sequence[Any]]]:
        """For a user's own SQL."""
        self._duck.execute("SET lock_configuration = true")
        self._may_grow = False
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
        if re.match(r"\s*(describe|show)\b", sql, re.IGNORECASE):
            self.period = Among(frozenset())
        wanted, result = list(VIEWS) * lists_views, None
        # `calls` and `spans` are columns too, so only DuckDB can say which views are meant.
        while result is None:
            try:
                self._define(wanted, for_users=True)
                result = self._duck.execute(sql)
            except duckdb.Error as error:
                names = re.findall(r"^Catalog Error: Table with name \W?(\w+)", str(error))
                if not (wanted := [name.lower() for name in names if name.lower() in self._undefined]):
                    raise _refusal(error) from None
        return [column[0] for column in result.description], _fetched(result)

    def spend_within(
        self, since: datetime | None, until: datetime | None, attributes: Collection[str] | None = None
    ) -> str:
        """SQL for the calls, and for the daily totals of those that have expired. It is right only for that period.

        A query that needs only what daily totals keep, and these `attributes`, may be given sums in place of calls.
        """
        return f"({self._filled(ALL_SPEND, Among(since=since, until=until))})"

    def view(self, name: str, among: Among) -> str:
        """SQL for `runs` or `evaluations`, of these runs or those for review. It is right until `name` is asked again.

        No other runs are read, even for repeats.
        """
        passes = self.stored(PASSES, among)
        condition = "len(review_reasons) > 0" if among.runs is None else is_among("trace_id", among.runs)
        chosen = f"(FROM {passes} WHERE trace_id IN (SELECT trace_id FROM {passes} WHERE {condition}))"
        sources = Merged(self._duck, chosen, f"for_{name}", may_grow=self._may_grow).sources(VIEWS[name])
        return f"({VIEWS[name].format(**sources, repeats=NO_REPEATS)})"

    def lines(self, table: Table) -> Iterator[list[bytes]]:
        """Every row as JSON, some at a time. No other query may run meanwhile."""
        result = self._duck.execute(to_json(table, self.stored(table)))
        while found := result.fetchmany(_ROWS_AT_ONCE):
            yield [line.encode() for (line,) in found]

    def items(self, among: Among) -> str:
        """SQL for the `trace_id` and `identities` of summaries, spans and log records."""
        sources = (
            f"SELECT trace_id, identities FROM {self.stored(each, among)}" for each in (PASSES, SPANS, LOGS)
        )
        return f"({' UNION ALL '.join(sources)})"

    def runs_naming(self, identities: Collection[str]) -> list[tuple[Any, ...]]:
        """Each one's id, with the identities of a row of it."""
        items = self.items(Among(mark=Mark.PERSON, values=frozenset(identities)))
        return self.tuples(
            f"SELECT DISTINCT * FROM {items} WHERE list_has_any(identities, {listed(identities)})"
        )

    def to_erase(self, identities: Collection[str], trace_ids: Collection[str], tenant: str | None) -> Erased:
        naming = (id_ for id_, _ in self.runs_naming(identities))
        found = {*trace_ids, *(id_ for id_ in naming if tenant in (None, split_run_id(id_)[1]))}
        theirs, reviewed = Among(frozenset(found)), listed(row[0] for row in self.stored_reviews())
        queued = f"SELECT trace_id FROM {self.stored(PASSES, theirs)} WHERE len(review_reasons) > 0"
        sources = {
            "spans": self.stored(SPANS, theirs),
            "log_records": self.stored(LOGS, theirs),
            "content_records": self.stored(CONTENT, theirs),
            "review_items": f"({queued} UNION SELECT unnest({reviewed}))",
        }
        counts = {
            name: self.tuples(f"SELECT count(*) FROM {source} WHERE {is_among('trace_id', found)}")[0][0]
            for name, source in sources.items()
        }
        return Erased(found, counts, [])

    def find_trace(self, given: str) -> str:
        """The one trace id that starts like this."""
        start = typed_id(given)
        if not re.fullmatch(RUN_ID_FORM, start):
            raise UserError("a trace id is up to 32 hex digits, and all 32 before an @tenant")
        is_meant = f"trace_id = '{start}'" if "@" in start else f"trace_id LIKE '{start}%'"
        query = f"SELECT DISTINCT trace_id FROM {self.items(Among(prefix=start))} WHERE {is_meant} ORDER BY 1 LIMIT 2"
        found = [str(id_) for (id_,) in self.tuples(query)]
        if not found:
            raise UserError(f"no run with trace id {start} was found")
        if len(found) > 1 and found[0] != start:
            more = f"its tenant, as in {found[1]}" if found[0][:32] == found[1][:32] else "more of it"
            raise UserError(f"more than one trace id starts with {start}; give {more}")
        return found[0]

    def find_responses(self, responses: Collection[str]) -> list[tuple[Any, ...]]:
        """Each, with its run's `@tenant`, that is known: with the trace id and then the span id of its first call."""
        passes = self.stored(
            PASSES, Among(mark=Mark.RESPONSE, values=frozenset(responses), most=MOST_SHARING)
        )
        return self.tuples(
            "SELECT call.response_id || substr(trace_id, 33) AS response, "
            "arg_min(trace_id[:32] || call.span_id, (call.start_us, NOT call.is_call)) "
            f"FROM (SELECT trace_id, unnest(calls) AS call FROM {passes} WHERE erased IS NOT TRUE) "
            f"WHERE {is_among('response', responses)} GROUP BY 1"
        )

    def latest_trace_ids(self, limit: int, failed_only: bool) -> list[str]:
        failed = "error_category IS NOT NULL OR len(violations) > 0" if failed_only else "true"
        limit = min(limit, 2**31)
        passes = self.stored(PASSES, Among(mark=Mark.FAILED) if failed_only else Among(most=8 * limit + 1000))
        found = self.tuples(
            f"SELECT trace_id FROM {passes} WHERE erased IS NOT TRUE AND ({failed}) "
            f"GROUP BY 1 ORDER BY min(start_time) DESC, 1 LIMIT {limit}"
        )
        return [trace_id for (trace_id,) in found]

    def load_run(self, given: str) -> StoredRun:
        return next(self.load_runs([self.find_trace(given)]))

    def load_runs(self, trace_ids: list[str], whole: bool = False) -> Iterator[StoredRun]:
        """Unless `whole`, a very large run has only its first spans and log records."""
        for start in range(0, len(trace_ids), _RUNS_AT_ONCE):
            runs = {id_: StoredRun(id_, {}, [], []) for id_ in trace_ids[start : start + _RUNS_AT_ONCE]}
            self._load_summaries(runs)
            self._load_items(runs, whole)
            yield from runs.values()

    def reviews(self) -> dict[str, Review]:
        """By trace id, oldest first."""
        return {
            trace_id: Review(verdict, at, key_id, self._open(key_id, sealed))
            for trace_id, verdict, at, key_id, sealed in self.stored_reviews()
        }

    def _define(self, names: list[str], for_users: bool = False) -> None:
        """Only when it is named, since each view costs a look at its rows."""
        for name in names:
            if view := self._undefined.pop(name, None):
                if name == "content":
                    kinds: Any = (["VARCHAR", "BLOB"], "VARCHAR")
                    self._duck.create_function("unseal", self._unseal, *kinds, null_handling="special")  # type: ignore[call-overload]
                view = WITH_TENANT.replace("{}", view) if for_users and name != "spend" else view
                self._duck.execute(f"CREATE VIEW {name} AS {self._filled(view, self.period)}")

    def _filled(self, sql: str, among: Among) -> str:
        tables = {name: self.stored(table, among) for name, table in TABLES.items() if f"{{{name}}}" in sql}
        if "{merged_" in sql:
            if among not in self._merged:
                name, to_merge = f"period_{len(self._merged)}", runs_to_merge(among.since, among.until)
                self._merged[among] = Merged(
                    self._duck, self.stored(PASSES, among), name, to_merge, self._may_grow
                )
            tables |= self._merged[among].sources(sql)
        return sql.format(
            **tables,
            repeats="{repeats}" in sql and self._repeats,
            all_spend="{all_spend}" in sql and self.spend_within(among.since, among.until, ()),
        )

    @cached_property
    def _repeats(self) -> str:
        find_repeats(self._duck, self.stored(PASSES, Among(mark=Mark.SHARED)))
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
        chosen, among = is_among("trace_id", runs), Among(frozenset(runs))
        passes = self.stored(PASSES, among)
        for summary in self.rows(f"SELECT * FROM {self.view('runs', among)}"):
            decoded = {key: _decoded(summary[key]) for key in ("scores", "attributes")}
            runs[summary["trace_id"]].summary = summary | decoded
        breaches = f"SELECT trace_id, broken_at FROM {passes} WHERE broken_at IS NOT NULL AND {chosen}"
        for trace_id, broken_at in self.tuples(breaches):
            runs[trace_id].broken_at |= broken_at
        results = f"SELECT trace_id, unnest(evaluations) AS result FROM {passes} WHERE {chosen}"
        for trace_id, span_id in self.tuples(
            f"SELECT trace_id, result.span_id FROM ({results}) ORDER BY result.passed IS NOT FALSE, result.score, 2"
        ):
            runs[trace_id].scored_spans.append(span_id)

    def _load_items(self, runs: dict[str, StoredRun], whole: bool) -> None:
        wanted, among = f"WHERE {is_among('trace_id', runs)}", Among(frozenset(runs))
        sealed = {
            (row["trace_id"], row["item_id"]): row
            for row in self.rows(f"SELECT * FROM {self.stored(CONTENT, among)} {wanted}")
        }
        for table, within_a_time in ((SPANS, "span_id"), (LOGS, "archived_at, position")):
            order = f"ORDER BY start_time, {within_a_time}"
            first = (
                "" if whole else f"QUALIFY row_number() OVER (PARTITION BY trace_id {order}) <= {MAX_SPANS}"
            )
            for row in self.rows(f"SELECT * FROM {self.stored(table, among)} {wanted} {first} {order}"):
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
                yield [as_data(cell) if at in as_json else cell for at, cell in enumerate(row)]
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
