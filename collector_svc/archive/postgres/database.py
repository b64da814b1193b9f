"""The connection, its transactions and locks, and its faults in words that quote neither data nor a password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import duckdb
import psycopg
from psycopg import conninfo, errors

from collector_svc.settings.errors import UserError

Connection = psycopg.Connection[tuple[Any, ...]]

FORMAT = 1
# Erasing holds the first alone, and every other write shares it. Changing summaries also holds the second.
ERASING, SUMMING = 1, 2
NOW = "(clock_timestamp() AT TIME ZONE 'UTC')"  # the one clock that all instances share

_UNLESS_GIVEN = {
    "application_name": "collector-svc",
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "tcp_user_timeout": 40_000,
}
# For each transaction, so that a pooler may stand in between. Every lookup has an index, which a LIMIT can hide.
_SETTINGS = """SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL lock_timeout = '60s'"""
# An instance that freezes must not keep its locks, and what is acknowledged must be on the disk.
_FOR_WRITING = """SET LOCAL idle_in_transaction_session_timeout = '45s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"""
_CAUSES = {
    "password|authentication|role .* does not exist|pg_hba": "the user or password was refused",
    "database .* does not exist": "there is no such database; create it first",
    "SSL|certificate": "TLS failed; check sslmode and sslrootcert in the URL",
    "resolve|translate host": "its name does not resolve",
    "too many (clients|connections)|connection slots": "it has too many connections",
    "invalid (URI|connection option|integer|.* value)": "the URL has a part that is not valid",
}


class Database:
    """For one thread. It connects when it is first needed, and again after a fault."""

    def __init__(self, url: str, place: str) -> None:
        self._url, self._place = url, place
        self._connection: Connection | None = None

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explaining_faults(), (db := self._connected(may_create=False)).transaction():
            db.execute(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_SETTINGS}")
            yield db

    @contextmanager
    def writing(self, to_erase: bool = False) -> Iterator[Connection]:
        with self._explaining_faults(), (db := self._connected(may_create=True)).transaction():
            db.execute(f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; {_FOR_WRITING}")
            lock(db, ERASING, shared=not to_erase)
            yield db

    def check(self) -> None:
        """Changes nothing."""
        with self._explaining_faults():
            self._connection = db = self._connect()
            allowed = (
                "has_table_privilege('archive_runs', 'INSERT')"
                if self._has_tables(db)
                else "has_schema_privilege(current_schema(), 'CREATE')"
            )
            query = f"SELECT {allowed} AND current_setting('transaction_read_only') = 'off'"
            if not db.execute(query).fetchall()[0][0]:
                raise errors.InsufficientPrivilege

    def _connect(self) -> Connection:
        given = conninfo.conninfo_to_dict(self._url)
        options: dict[str, Any] = _UNLESS_GIVEN | given | {"client_encoding": "UTF8"}
        return psycopg.connect(autocommit=True, prepare_threshold=None, **options)

    def _connected(self, may_create: bool) -> Connection:
        if self._connection is None:
            self._connection = db = self._connect()
            if not self._has_tables(db):
                if not may_create:
                    raise UserError(
                        f"there is no archive in {self._place} yet; the service or `migrate` makes it"
                    )
                with db.transaction():
                    lock(db, ERASING)
                    if not self._has_tables(db):  # another instance may have come first
                        db.execute(files(__package__).joinpath("schema.sql").read_bytes())
        return self._connection

    def _has_tables(self, db: Connection) -> bool:
        if db.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            raise UserError(f"cannot use {self._place}: the database's encoding must be UTF8")
        if not db.execute("SELECT current_schema()").fetchall()[0][0]:
            raise UserError(f"cannot use {self._place}: its search_path has no schema that this user may use")
        query = "SELECT 1 FROM pg_tables WHERE tablename = 'archive_format' AND schemaname = current_schema()"
        if not db.execute(query).fetchall():
            return False
        if (found := db.execute("SELECT format FROM archive_format").fetchall()[0][0]) > FORMAT:
            raise UserError(
                f"the archive in {self._place} has format {found}, and this version reads up to {FORMAT}; "
                "run a newer collector-svc. Nothing was deleted"
            )
        return True

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction):
                raise UserError(
                    f"cannot use {self._place}: its user lacks a privilege, or it is read-only"
                ) from None
            if isinstance(error, psycopg.Error | duckdb.Error | OSError) and not isinstance(
                error, BrokenPipeError
            ):
                raise UserError(f"cannot use {self._place}: {_cause_of(error)}") from None
            raise


def lock(db: Connection, which: int, shared: bool = False) -> None:
    """Until the transaction ends. Archives in different schemas have different locks."""
    db.execute(
        f"SELECT pg_advisory_xact_lock{'_shared' * shared}(hashtext('archive ' || current_schema()), {which})"
    )


def _cause_of(error: Exception) -> str:
    if isinstance(error, OSError) or "No space left" in str(error):
        return "the directory for temporary files is full, or cannot be written; set TMPDIR"
    if isinstance(error, duckdb.OutOfMemoryException):
        return "not enough memory; choose a shorter period"
    if isinstance(error, psycopg.OperationalError | psycopg.ProgrammingError) and not error.sqlstate:
        return next(
            (cause for signs, cause in _CAUSES.items() if re.search(signs, str(error))), "no connection"
        )
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
