"""All that reports, review and erasure know of an archive. `parquet` serves it from files, and a database could."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from collector_svc.genai.units import COUNTED
from collector_svc.otlp.tenants import RUN_ID_FORM
from collector_svc.record.batches import Redacted
from collector_svc.record.stored_run import Row, StoredRun, typed_id
from collector_svc.record.summary import ALWAYS_CARRIED
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Keys

logger = logging.getLogger(__name__)

NO_TRACE = "log:"  # a log record outside any trace is filed as a run of its own, under this prefix
# The counts beside input and output.
UNITS = [name for name in COUNTED if name not in ("input_tokens", "output_tokens")]
# What daily totals keep of a call, beside its day and its `group_by` attributes.
KEPT_IN_TOTALS = """operation provider model request_model service agent prompt_version service_tier cost_source
    price_version unpriced estimated"""
TOTAL_COST = "sum(picodollars)::DOUBLE / 1e12"  # over rows of `Session.spend_within`


def quoted(text: object) -> str:
    return "'" + str(text).encode(errors="replace").decode().replace("'", "''") + "'"


def listed(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(quoted, texts))}]::VARCHAR[]"


def is_among(column: str, texts: Iterable[object]) -> str:
    return f"{column} IN (SELECT unnest({listed(texts)}))"


def json_member(column: str, key: str) -> str:
    pointer = "/" + key.replace("~", "~0").replace("/", "~1")
    return f"json_extract_string({column}, {quoted(pointer)})"


def picodollars(dollars: str) -> str:
    """A sum of doubles depends on the order of the rows, and a sum of these does not."""
    return f"TRY_CAST({dollars} * 1e12 AS BIGINT)"


@dataclass(frozen=True)
class Options:
    """What the archive needs to know of the config."""

    path: Path
    retention: float
    content_retention: float
    spend_retention: float
    max_size: int
    keys: Keys
    group_by: tuple[str, ...]  # of the cost processor
    tagged_keys: tuple[str, ...]  # those that the policy retains or hashes by name, and so summaries carry
    names_a_person: Callable[[str], bool]

    def impersonal_keys(self, of_senders: Iterable[str] = ()) -> set[str]:
        """The attributes that outlast an erasure or `retention`, given the `group_by` keys of other instances."""
        keys = {*ALWAYS_CARRIED, *self.group_by, *of_senders}
        return {key for key in keys if not self.names_a_person(key)}


class Review(NamedTuple):
    verdict: str
    at: float
    key_id: str
    words: Row | None  # the answer, note and reviewer; None if the config lacks their secret


@dataclass
class Erased:
    trace_ids: set[str]
    counts: dict[str, int]  # of spans, log_records, content_records and review_items
    damaged_files: list[str]  # set aside, and beyond searching or rewriting
    files_remain: bool = False  # a query still reads the old ones


class Unstorable(Exception):
    """Rows that no retry can store."""


class Session(ABC):
    """One consistent, read-only look at the archive.

    Our own SQL has the documented views, and four that cost no merging: `stored_passes` has a row for each summary,
    `stored_totals` for each daily total, `stored_spans` for each span, and `stored_items`
    the `trace_id` and `identities` of every row.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.warnings: list[str] = []
        self.logs_warnings = True
        self.opens_content = True  # if not, runs and verdicts come as if the secret were missing

    @abstractmethod
    def interrupt(self) -> None:
        """From any thread. The query that is running raises an error."""

    @abstractmethod
    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The names of the columns, and the rows."""

    @abstractmethod
    def spend_within(self, since: datetime | None, until: datetime | None) -> str:
        """SQL for the calls, and for the daily totals of those that have expired. It is right only for that period."""

    @abstractmethod
    def runs_where(self, condition: str) -> str:
        """SQL for the rows of `runs` that have a pass like this. The others are not even read for repeats."""

    @abstractmethod
    def load_runs(self, trace_ids: list[str], whole: bool = False) -> Iterator[StoredRun]:
        """Unless `whole`, a very large run has only its first spans and log records."""

    @abstractmethod
    def reviews(self) -> dict[str, Review]:
        """By trace id, oldest first."""

    @abstractmethod
    def warn_of_lost_rows(self, since: datetime | None, until: datetime | None) -> None: ...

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

    def find_trace(self, given: str) -> str:
        """The one trace id that starts like this."""
        start = typed_id(given)
        if not re.fullmatch(RUN_ID_FORM, start):
            raise UserError("a trace id is up to 32 hex digits")
        is_meant = f"trace_id = '{start}'" if "@" in start else f"trace_id LIKE '{start}%'"
        query = f"SELECT DISTINCT trace_id FROM stored_items WHERE {is_meant} ORDER BY 1 LIMIT 2"
        found = [str(id_) for (id_,) in self.tuples(query)]
        if not found:
            raise UserError(f"no run with trace id {start} was found")
        if len(found) > 1 and found[0] != start:
            more = f"its tenant, as in {found[1]}" if found[0][:32] == found[1][:32] else "more of it"
            raise UserError(f"more than one trace id starts with {start}; give {more}")
        return found[0]

    def find_responses(self, response_ids: Collection[str]) -> list[tuple[Any, ...]]:
        """Each that is known, with a tenant, and the trace id and then the span id of its first call that had it."""
        return self.tuples(
            "SELECT call.response_id, substr(trace_id, 34), "
            "arg_min(trace_id[:32] || call.span_id, (call.start_us, NOT call.is_call)) "
            "FROM (SELECT trace_id, unnest(calls) AS call FROM stored_passes WHERE erased IS NOT TRUE) "
            f"WHERE {is_among('call.response_id', response_ids)} GROUP BY 1, 2"
        )

    def load_run(self, given: str) -> StoredRun:
        return next(self.load_runs([self.find_trace(given)]))

    def latest_trace_ids(self, limit: int, failed_only: bool) -> list[str]:
        failed = "error_category IS NOT NULL OR len(violations) > 0" if failed_only else "true"
        found = self.tuples(
            f"SELECT trace_id FROM stored_passes WHERE erased IS NOT TRUE AND ({failed}) "
            f"GROUP BY 1 ORDER BY min(start_time) DESC, 1 LIMIT {min(limit, 2**31)}"
        )
        return [trace_id for (trace_id,) in found]


class Writer(Protocol):
    """Its methods wait for the disk and for other processes, and are called one at a time."""

    damaged_files: int
    lost_rows: int

    def write(self, batch: Redacted) -> None:
        """A row that is there already, or is of an erased run, is left out. Raises Unstorable or UserError."""

    def clean_up(self) -> None: ...

    def verify_next_file(self) -> None: ...

    def close(self) -> None: ...


class Storage(Protocol):
    options: Options

    def read(
        self, since: datetime | None = None, until: datetime | None = None
    ) -> AbstractContextManager[Session]:
        """The period, in UTC, is the one for which the views are right, and for which losses are warned of."""

    def query(self, sql: str) -> AbstractContextManager[tuple[list[str], Iterator[Sequence[Any]]]]:
        """The columns and rows for a user's own SQL, which can read only the documented views."""

    def writer(self, add_records: Callable[[Redacted], Redacted] = ...) -> Writer:
        """`add_records` is for batches that were not made for an archive by this release."""

    def migrate(self) -> bool:
        """Returns whether this user may write to it."""

    def verify(self) -> None:
        """Sets aside whatever is damaged, even if reading it would raise no error."""

    def set_review(self, trace_id: str, verdict: str, words: Row) -> None: ...

    def erase(self, identities: Collection[str], trace_ids: Collection[str], dry_run: bool) -> Erased:
        """These runs, and any other that names one of the identities by now."""
