"""One consistent, read-only look at the archive."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from collector_svc.archive.options import Options
from collector_svc.archive.reading.views import VIEWS
from collector_svc.archive.storage import maintenance
from collector_svc.archive.storage.catalog import Catalog
from collector_svc.archive.storage.encryption import Sealer
from collector_svc.archive.storage.files import Files, Row, connect, connect_for_writing, listed, opened
from collector_svc.archive.storage.tables import TABLES
from collector_svc.settings.errors import UserError


class Session:
    """Its SQL can reach the archive's files as they were when it began, and no others."""

    def __init__(self, files: Files, options: Options) -> None:
        self.options = options
        self.duck = files.duck
        self.catalog = files.catalog
        self.sealer = Sealer(options.keys)
        parts = files.catalog.parts()
        self.stored = {
            name: files.scan(table, [part for part in parts if part.table == name])
            for name, table in TABLES.items()
        }
        self._defined: set[str] = set()
        self.duck.execute(
            f"SET allowed_paths = {listed(files.paths(parts))}; "
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def define(self, sql: str | None = None) -> None:
        """Creates the views that `sql` names, or all. Each costs a look at its files."""
        wanted = VIEWS.keys() if sql is None else VIEWS.keys() & set(re.findall(r"\w+", sql.lower()))
        for name in wanted - self._defined:
            if name == "content":
                kinds: Any = (["VARCHAR", "BLOB"], "VARCHAR")
                self.duck.create_function("unseal", self.sealer.text, *kinds, null_handling="special")  # type: ignore[call-overload]
            self.duck.execute(f"CREATE VIEW {name} AS {VIEWS[name].format_map(self.stored)}")
            self._defined.add(name)

    def runs_where(self, condition: str) -> str:
        """SQL for the rows of `runs` that have a pass like this. The others are not merged at all."""
        passes = self.stored["runs"]
        chosen = (
            f"(SELECT * FROM {passes} WHERE trace_id IN (SELECT trace_id FROM {passes} WHERE {condition}))"
        )
        return f"({VIEWS['runs'].format(runs=chosen)})"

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
def read(options: Options) -> Iterator[Session]:
    with closing(connect()) as duck, opened(options, duck) as files:
        if os.access(options.path, os.W_OK):
            _expire(files.catalog, options)
        with files.catalog.reading():
            yield Session(files, options)


def _expire(catalog: Catalog, options: Options) -> None:
    """Retention holds while the service is stopped, too."""
    overdue = bool(maintenance.overdue(catalog, options, time.time()))
    with suppress(BlockingIOError), catalog.writing(wait=overdue):
        if overdue:
            with closing(connect_for_writing()) as duck:
                maintenance.expire(Files(catalog, duck), options, time.time())
        catalog.sweep()
