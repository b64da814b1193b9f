"""What an archive's store is. `parquet` keeps the rows in files, and `postgres` in a database."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from collector_svc.genai.units import COUNTED
from collector_svc.record.batches import Redacted
from collector_svc.record.quality import Answer
from collector_svc.record.stored_run import Row
from collector_svc.record.summary import ALWAYS_CARRIED
from collector_svc.settings.keys import Keys

if TYPE_CHECKING:
    from collector_svc.archive.session import Session

NO_TRACE = "log:"  # a log record outside any trace is filed as a run of its own, under this prefix
# The counts beside input and output.
UNITS = [name for name in COUNTED if name not in ("input_tokens", "output_tokens")]
# What daily totals keep of a call, beside its day and its `group_by` attributes.
KEPT_IN_TOTALS = """operation provider model request_model service agent prompt_version service_tier cost_source
    price_version unpriced estimated"""
LONGEST_OVERSTAY = 3600.0  # rows expire together, for this much of their time and not one by one
TOTAL_COST = "sum(picodollars)::DOUBLE / 1e12"  # over rows of `Session.spend_within`


def quoted(text: object) -> str:
    return "'" + str(text).encode(errors="replace").decode().replace("'", "''") + "'"


def listed(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(quoted, texts))}]::VARCHAR[]"


def is_among(column: str, texts: Iterable[object]) -> str:
    return f"{column} IN (SELECT unnest({listed(texts)}))"


def within(since: datetime | None, until: datetime | None) -> str:
    bounds = ((">=", since), ("<", until))
    return " AND ".join(f"start_time {sign} TIMESTAMP '{at}'" for sign, at in bounds if at) or "true"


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


class Mark(StrEnum):
    """What rows can be looked up by. The first three come with a value."""

    PERSON = "person"  # one of its identities
    RESPONSE = "response"  # a summary's call has this response id, which is followed by its run's `@tenant`
    SCORES = "scores"  # a span has passed on a score, and holds this id of a trace or a response
    REVIEW = "review"
    FAILED = "failed"
    SHARED = "shared"  # a summary's call has the response of another run's


class Among(NamedTuple):
    """The rows that a query needs. A store may give it more, so the query still has its own condition."""

    runs: frozenset[str] | None = None
    prefix: str = ""  # the first two runs whose ids start so
    mark: Mark | None = None
    values: frozenset[str] = frozenset([""])  # of the mark, any one of which will do
    since: datetime | None = None
    until: datetime | None = None
    most: int | None = None  # rows for each value; or with none, the latest


EVERY = Among()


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


class Writer(Protocol):
    """Its methods wait for the disk and for other processes, and are called one at a time."""

    damaged_files: int
    lost_rows: int

    def write_for(self, instance: str) -> None:
        """For the service. Commands then respect its retention, and its summaries are told from other instances'."""

    def write(self, batch: Redacted) -> None:
        """A row that is there already, or is of an erased run, is left out. Raises Unstorable or UserError."""

    def clean_up(self) -> None: ...

    def verify_next_file(self) -> None: ...

    def close(self) -> None: ...


class Storage(Protocol):
    options: Options

    def read(
        self, since: datetime | None = None, until: datetime | None = None
    ) -> AbstractContextManager["Session"]:
        """The period, in UTC, is the one for which the views are right, and for which losses are warned of."""

    def query(self, sql: str) -> AbstractContextManager[tuple[list[str], Iterator[Sequence[Any]]]]:
        """The columns and rows for a user's own SQL, which can read only the documented views."""

    def writer(self, add_records: Callable[[Redacted], Redacted] = ...) -> Writer:
        """`add_records` is for batches that were not made for an archive by this release."""

    def migrate(self, may_create: bool = False) -> bool:
        """Returns whether this user may write to it."""

    def verify(self) -> None:
        """Sets aside whatever is damaged, even if reading it would raise no error."""

    def erased_runs_of(self, answers: Collection[Answer]) -> set[str]:
        """Their runs that were erased, or are an erased person's and have not come yet."""

    def set_review(self, trace_id: str, verdict: str, words: Row) -> None: ...

    def erase(
        self, identities: Collection[str], trace_ids: Collection[str], tenant: str | None, dry_run: bool
    ) -> Erased:
        """These runs, and any other of that tenant, or with None of any, that names one of the identities by now."""
