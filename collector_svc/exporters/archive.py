"""The archive as an exporter. The package behind it, and DuckDB, load when one is opened."""

import asyncio
import dataclasses
import functools
import importlib.util
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, PrivateAttr, SecretStr, model_validator

from collector_svc.dialects.settings import DialectSettings
from collector_svc.exporters.protocol import Exporter, ExporterSettings, Invalid, Payloads, TryAgain
from collector_svc.metrics.meter import FAMILIES, Meter
from collector_svc.otlp.scores import Response
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import run_id
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.redaction.rules import is_glob
from collector_svc.redaction.schema import Schema
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Keys
from collector_svc.settings.types import GIB, MIB, ConfigPath, Duration, Fraction, NotEmpty, Section, Size
from collector_svc.store.committer import Committer
from collector_svc.store.store import Store

if TYPE_CHECKING:
    from collector_svc.archive.interface import Storage, Writer

logger = logging.getLogger(__name__)

DAMAGED_FILES = FAMILIES["collector_archive_damaged_files_total"]
LOST_ROWS = FAMILIES["collector_archive_lost_rows_total"]

_DATABASE_URL = re.compile(r"postgres(?:ql)?://(?:(?:[^@/?#%\s]|%[0-9a-fA-F]{2})*@)?([^@?#\s]*)(?:\?\S*)?")
_DAY = 86400.0
_CONTENT_RETENTION = 7 * _DAY
_SPEND_RETENTION = 400 * _DAY
_CLEAN_UP_SECONDS = 2.0
# Each batch becomes a file, so after a small one the outbox is given time to fill.
_PAUSE_SECONDS = 0.2


def _is_no_pattern(path: Path) -> Path:
    if set(str(path)) & set("*?["):
        raise ValueError("the archive's full path cannot hold *, ? or [, which DuckDB reads as a pattern")
    return path


Retention = Annotated[Duration, Field(ge=1)]


class SloSettings(Section):
    call_latency: Duration = 3.0
    """A chat call that takes longer is slow."""
    run_latency: Duration = 10.0
    """An agent run that takes longer is slow."""
    slow: Fraction = 0.05
    """The share of calls, and of runs, that may be slow."""
    errors: Fraction = 0.01
    """The share of runs that may end in an error."""
    failed_evaluations: Fraction = 0.05
    """The share of evaluations that may fail."""
    cost_per_run: Annotated[float, Field(gt=0)] = 0.05
    """The most USD that a run may cost on average."""


def _has_no_metrics(signals: list[str]) -> list[str]:
    if Signal.METRICS in signals:
        raise ValueError("an archive takes traces and logs, not metrics")
    return signals


class ArchiveSettings(ExporterSettings):
    signals: Annotated[Payloads, AfterValidator(_has_no_metrics)] = Field(["traces", "logs"], min_length=1)
    """What it is sent. An archive always gets `runs`, and never metrics."""
    path: Annotated[ConfigPath, AfterValidator(_is_no_pattern)] = Field(
        Path("archive"), validate_default=True
    )
    """A directory for Parquet files, on a local disk."""
    database: Annotated[SecretStr | None, NotEmpty] = None
    """A PostgreSQL URL, in place of `path`. Any number of instances can share it."""
    retention: Retention = 30 * _DAY
    """How long after it was archived a row is deleted."""
    content_retention: Retention | None = None
    """The same for encrypted content. By default 7d, or `retention` if that is shorter."""
    spend_retention: Retention | None = None
    """The same for daily totals of spend, which name no person. By default 400d, or `retention` if that is longer."""
    max_size: Size = 50 * GIB
    """At this size of `path` nothing more is written, and the outbox fills."""
    slo: SloSettings = Field(default_factory=SloSettings)
    """The objectives that `report slo` measures against."""

    _reading: tuple[RedactionSettings, DialectSettings, tuple[str, ...]] = PrivateAttr()

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.content_retention and self.content_retention > self.retention:
            raise ValueError("content_retention cannot be longer than retention")
        if self.spend_retention and self.spend_retention < self.retention:
            raise ValueError("spend_retention cannot be shorter than retention")
        if self.database and (others := self.model_fields_set & {"path", "max_size"}):
            raise ValueError(f"{min(others)} is for an archive in files; remove it, or database")
        if self.database and not importlib.util.find_spec("psycopg"):
            raise ValueError("database needs its client; install collector-svc with the extra `postgres`")
        _ = self.place
        return self

    @property
    def place(self) -> str:
        """With no credential in it."""
        if not self.database:
            return str(self.path)
        if not (url := _DATABASE_URL.fullmatch(self._url)):
            raise ValueError(
                "database takes a URL such as postgresql://user:password@db.example/ledger, "
                "with any of @ / ? # % or a space in the password written as %40 and so on"
            )
        return f"PostgreSQL at {url[1]}"

    @property
    def payloads(self) -> frozenset[str]:
        return super().payloads | {RUNS}

    @property
    def sends_events(self) -> bool:
        return False

    def attach(self, policy: RedactionSettings, dialect: DialectSettings, group_by: tuple[str, ...]) -> None:
        """The parts of the config that say which keys name a person, and how to read spans that have no record."""
        self._reading = (policy, dialect, group_by)

    def describe(self) -> str:
        others = f"content {self._content_seconds / _DAY:g}, spend {self._spend_seconds / _DAY:g}"
        return f"{self.place}, for {self.retention / _DAY:g} days ({others})"

    def storage(self, keys: Keys) -> "Storage":
        from collector_svc.archive.interface import Options

        retentions = self.retention, self._content_seconds, self._spend_seconds
        policy, _, group_by = self._reading
        tagged = tuple(
            key for key, tag in policy.own_fields.items() if tag in ("retain", "hash") and not is_glob(key)
        )
        schema = functools.cache(lambda: Schema(policy))

        def is_personal(key: str) -> bool:
            return schema().names_a_person(key)

        options = Options(self.path, *retentions, self.max_size, keys, group_by, tagged, is_personal)
        if self.database:
            from collector_svc.archive.postgres.storage import PostgresStorage

            return PostgresStorage(options, self._url, self.place)
        from collector_svc.archive.parquet.storage import ParquetStorage

        return ParquetStorage(options)

    def check_database(self) -> None:
        """Raises UserError unless the service could write to it."""
        from collector_svc.archive.postgres.database import Database

        with closing(Database(self._url, self.place)) as database:
            database.check()

    def move_in(self, keys: Keys, directory: Path) -> dict[str, int]:
        """Copies an archive of files into the database. Returns how many rows each table had."""
        from collector_svc.archive.parquet.storage import ParquetStorage
        from collector_svc.archive.postgres.storage import PostgresStorage

        target = self.storage(keys)
        if not isinstance(target, PostgresStorage):
            raise UserError("--from needs an archive that has `database`")
        if not directory.is_dir():
            raise UserError(f"--from: {directory} is not a directory")
        source = ParquetStorage(dataclasses.replace(target.options, path=directory))
        source.verify()
        with source.as_it_is() as session:
            if unknown := session.seen("key ids").keys() - {key.id for key in keys.all}:
                session.warn(
                    f"It has pseudonyms under another secret (key id {min(unknown)}). To find those people and "
                    "open their content, list that secret under service.previous_secrets."
                )
            return target.take_over(session, source.erasures())

    def find_responses(self, keys: Keys, response_ids: set[Response]) -> dict[Response, bytes]:
        """As `Responses.find`. An archive that cannot be read knows none."""
        sought = {run_id(each[0].decode(errors="replace"), each[1]): each for each in response_ids}
        try:
            with self.storage(keys).read() as session:
                found = session.find_responses(sought)
        except UserError as error:
            logger.debug("The archive could not be searched for responses: %s", error)
            return {}
        return {sought[name]: bytes.fromhex(place) for name, place in found}

    def open(self, keys: Keys) -> Exporter:
        @functools.cache
        def record_adder() -> Callable[[Redacted], Redacted]:
            from collector_svc.dialects.reader import Reader
            from collector_svc.pipeline.recording.recorder import Recorder
            from collector_svc.redaction.redactor import Redactor

            policy, reader = self._reading[0], Reader(self._reading[1])
            recorder = Recorder(
                Redactor(policy, keys.current, lambda _origin, _shows_tenant: {}), reader.dialect, ()
            )
            return functools.partial(recorder.add_missing_records, reader)

        return ArchiveExporter(self.storage(keys).writer(lambda batch: record_adder()(batch)))

    @property
    def _url(self) -> str:
        assert self.database
        return self.database.get_secret_value().strip()

    @property
    def _content_seconds(self) -> float:
        return self.content_retention or min(_CONTENT_RETENTION, self.retention)

    @property
    def _spend_seconds(self) -> float:
        return self.spend_retention or max(_SPEND_RETENTION, self.retention)


class ArchiveExporter(Exporter):
    def __init__(self, writer: "Writer") -> None:
        self._writer = writer
        self.batch_bytes = 3 * MIB
        self._thread = ThreadPoolExecutor(1, "archive")  # each thread would keep freed memory of its own
        self._cleaning = asyncio.create_task(self._keep_cleaning_up())

    def connect(self, name: str, store: Store, committer: Committer) -> None:
        self._writer.write_for(store.instance_id)

    async def send(self, batch: Redacted) -> int:
        from collector_svc.archive.interface import Unstorable

        try:
            await self._do(functools.partial(self._writer.write, batch))
        except Unstorable:
            # Only OTLP can be halved in search of the bad item.
            raise Invalid("not storable") from None
        except UserError as error:
            raise TryAgain(str(error)) from None
        if len(batch.data) < self.batch_bytes // 8:
            await asyncio.sleep(_PAUSE_SECONDS)
        return 0

    def measure(self, name: str, meter: Meter) -> None:
        """The counts are the catalog's, so they survive a restart and include what commands have found."""
        meter.add(DAMAGED_FILES, (name,), self._writer.damaged_files)
        meter.add(LOST_ROWS, (name,), self._writer.lost_rows)

    async def close(self) -> None:
        self._cleaning.cancel()
        await self._do(self._writer.close)
        self._thread.shutdown()

    async def _do(self, work: Callable[[], None]) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def _keep_cleaning_up(self) -> None:
        last_fault = ""
        while True:
            await asyncio.sleep(_CLEAN_UP_SECONDS)
            try:
                await self._do(self._writer.clean_up)
                await self._do(self._writer.verify_next_file)
                last_fault = ""
            except Exception as error:
                fault = str(error) if isinstance(error, UserError) else type(error).__name__
                if fault != last_fault:
                    logger.error("The archive could not be expired or compacted: %s", fault)
                last_fault = fault
