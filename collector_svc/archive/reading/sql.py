"""Runs a user's own SQL."""

from collections.abc import Iterator
from typing import Any

import duckdb

from collector_svc.archive.reading.session import Session
from collector_svc.archive.reading.views import VIEWS
from collector_svc.archive.repair.damage import QueryFailed
from collector_svc.genai.coerce import as_data
from collector_svc.settings.errors import UserError

MAX_SQL_LENGTH = 1_000_000
_ROWS_AT_ONCE = 2048


class Answer:
    def __init__(self, session: Session, sql: str) -> None:
        if len(sql) > MAX_SQL_LENGTH:
            raise UserError(f"the SQL is over {MAX_SQL_LENGTH:,} characters")
        sql = sql.encode(errors="replace").decode()
        try:
            statements = session.duck.extract_statements(sql)
        except duckdb.Error as error:
            raise _refusal(error) from None
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise UserError(
                "the archive is read-only: give one SELECT, DESCRIBE, SUMMARIZE or SHOW statement"
            )
        lists_views = any(word in sql.lower() for word in ("show", "information_schema", "duckdb_"))
        session.define(None if lists_views else sql)
        try:
            self._result = session.duck.execute(sql)
        except duckdb.Error as error:
            raise _refusal(error) from None
        self.columns: list[str] = [column[0] for column in self._result.description]
        self._json_columns = {
            at for at, column in enumerate(self._result.description) if str(column[1]) == "JSON"
        }

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        try:
            while rows := self._result.fetchmany(_ROWS_AT_ONCE):
                yield from map(self._with_json_decoded, rows) if self._json_columns else rows
        except duckdb.Error as error:
            raise _refusal(error) from None

    def _with_json_decoded(self, row: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(as_data(cell) if at in self._json_columns else cell for at, cell in enumerate(row))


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
