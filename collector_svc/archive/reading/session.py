"""One consistent, read-only look at the archive."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from collector_svc.archive.options import Options
from collector_svc.archive.reading.merging import runs_to_merge
from collector_svc.archive.reading.repeats import NO_REPEATS, REPEATS, find_repeats
from collector_svc.archive.reading.views import ALL_SPEND, VIEWS
from collector_svc.archive.repair.damage import check_catalog, repairing
from collector_svc.archive.storage import clock, maintenance
from collector_svc.archive.storage.files import Files, connect, connect_for_writing, listed
from collector_svc.archive.storage.records import CATALOG, Part
from collector_svc.archive.storage.tables import TABLES, TOTALS, Row
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

# A file knows when its runs started, and their calls start later.
_LONG_RUN = 3600.0
_DAY = 86400.0


class Session:
    """Its SQL can reach the archive's files as they were when it began, and no others."""

    def __init__(self, files: Files, options: Options, to_merge: str = "true") -> None:
        self.options = options
        self._to_merge = to_merge
        self.duck = files.duck
        self.catalog = files.catalog
        self.sealer = files.sealer
        parts = files.catalog.parts()
        self.stored = {
            name: files.scan(table, [part for part in parts if part.table == name])
            for name, table in TABLES.items()
        }
        self.warnings: list[str] = []
        self._defined: set[str] = set()
        self.duck.execute(
            f"SET allowed_paths = {listed(files.paths(parts))}; "
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def warn_of_lost_rows(self, since: datetime | None, until: datetime | None) -> None:
        def touches(part: Part) -> bool:
            last = part.last_start / 1e6 + (_DAY if part.table == TOTALS.name else _LONG_RUN)
            return (not since or last >= since.replace(tzinfo=UTC).timestamp()) and (
                not until or part.first_start / 1e6 < until.replace(tzinfo=UTC).timestamp()
            )

        losses = (each for each in self.catalog.damage() if each.is_a_loss and each.part.table != CATALOG)
        for each in losses:
            if touches(each.part):
                self.warn(f"This may be incomplete, since {each}.")

    def warn_of_lost_verdicts(self) -> None:
        for each in self.catalog.damage():
            if each.is_a_loss and each.part.table == CATALOG:
                logger.warning("%s", each)

    def define(self, sql: str | None = None) -> None:
        """Creates the views that `sql` names, or all. Each costs a look at its files."""
        wanted = VIEWS.keys() if sql is None else VIEWS.keys() & set(re.findall(r"\w+", sql.lower()))
        for name in wanted - self._defined:
            if name == "content":
                kinds: Any = (["VARCHAR", "BLOB"], "VARCHAR")
                self.duck.create_function("unseal", self._unseal, *kinds, null_handling="special")  # type: ignore[call-overload]
            self.duck.execute(f"CREATE VIEW {name} AS {self._filled(VIEWS[name], self._to_merge)}")
            self._defined.add(name)

    def _filled(self, sql: str, to_merge: str) -> str:
        return sql.format(**self.stored, to_merge=to_merge, repeats="{repeats}" in sql and self._repeats)

    @cached_property
    def _repeats(self) -> str:
        find_repeats(self.duck, self.stored["runs"])
        return REPEATS

    def _unseal(self, key_id: str, sealed: bytes) -> str | None:
        text = self.sealer.text(key_id, sealed)
        if text is None:
            self.warn(
                f"Content under the key {key_id} cannot be opened, and is shown as NULL. "
                "Give its secret as service.secret, or under service.previous_secrets."
            )
        return text

    def runs_where(self, condition: str) -> str:
        """SQL for the rows of `runs` that have a pass like this. The others are not even read for repeats."""
        passes = self.stored["runs"]
        chosen = (
            f"(SELECT * FROM {passes} WHERE trace_id IN (SELECT trace_id FROM {passes} WHERE {condition}))"
        )
        return f"({VIEWS['runs'].format(runs=chosen, to_merge='true', repeats=NO_REPEATS)})"

    def spend_within(self, since: datetime | None, until: datetime | None) -> str:
        """SQL for the calls, and for the daily totals of those that have expired. It is right only for that period."""
        return f"({self._filled(ALL_SPEND, runs_to_merge(since, until))})"

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            logger.warning("%s", warning)

    def tuples(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        self.define(" ".join(re.findall(r"(?:FROM|JOIN) (\w+)", sql)))
        return self.duck.execute(sql, parameters).fetchall()

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        found = self.tuples(sql, parameters)
        names = [column[0] for column in self.duck.description]
        return [dict(zip(names, row, strict=True)) for row in found]

    def find_trace(self, given: str) -> str:
        """The one trace id that starts like this."""
        start = given.strip().lower().removeprefix("0x").replace("-", "")
        if not re.fullmatch(r"[0-9a-f]{1,32}", start):
            raise UserError("a trace id is up to 32 hex digits")
        each = (f"SELECT trace_id FROM {self.stored[name]}" for name in ("runs", "spans"))
        query = f"SELECT DISTINCT trace_id FROM ({' UNION ALL '.join(each)}) WHERE starts_with(trace_id, ?) LIMIT 2"
        found = self.rows(query, [start])
        if not found:
            raise UserError(f"no run with trace id {start} was found")
        if len(found) > 1:
            raise UserError(f"more than one trace id starts with {start}; give more of it")
        return str(found[0]["trace_id"])


@contextmanager
def read(options: Options, since: datetime | None = None, until: datetime | None = None) -> Iterator[Session]:
    """The period, in UTC, is the one for which the views are right, and for which losses are warned of."""
    if check_catalog(options):
        _expire(options)
    with closing(connect()) as duck, repairing(options, duck) as files, files.catalog.reading():
        session = Session(files, options, runs_to_merge(since, until))
        session.warn_of_lost_rows(since, until)
        yield session


def _expire(options: Options) -> None:
    """Retention holds while the service is stopped, too. Nothing is written unless that needs it."""
    with closing(connect_for_writing()) as duck, repairing(options, duck) as files:
        catalog = files.catalog
        era = catalog.clock.current
        catalog.clock.advance(clock.read_machine())
        overdue = any(maintenance.is_overdue(part, catalog.clock, options) for part in catalog.parts())
        if overdue or era != catalog.clock.current or maintenance.has_loose_ends(catalog, options):
            with suppress(BlockingIOError), catalog.writing(wait=overdue):
                maintenance.expire(files, options)
                catalog.sweep()
