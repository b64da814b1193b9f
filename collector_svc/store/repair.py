"""Opens the store at start-up. A damaged one is kept aside, and what can be read of it goes into a new one."""

import contextlib
import logging
import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from collector_svc.otlp.fragments import Root
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Keys
from collector_svc.store.accounts import LIFETIME
from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import (
    FILE_NAME,
    KEY_FILE,
    PAGE_SIZE,
    Database,
    StoreDamaged,
    lock_directory,
)
from collector_svc.store.decisions import REMEMBERED
from collector_svc.store.intake import INTAKE, drop_broken_parked, held_in_intake
from collector_svc.store.pages import Pages, log_of
from collector_svc.store.receipts import RECEIVED

logger = logging.getLogger(__name__)

MAX_KEPT = 3  # damaged files
_REPAIRED = "repaired"  # a setting, until the losses have been counted
_DAMAGED, _DRAFT, _FINISHED = "damaged-", "repairing", "repaired.db"

_IN_OUTBOXES = "SELECT exporter, payload, sum(count) FROM outbox GROUP BY 1, 2"
_LETTERS = {type(None): "-", int: "n", float: "n", str: "s", bytes: "b"}

_DECLARED = {"INTEGER": "n", "REAL": "n", "TEXT": "s", "BLOB": "b"}  # a whole number can stand for a time
_SEALED = ("intake", "decisions", "histories", "outbox", "dead_letters")


def open_store(directory: Path, keys: Keys, damage: str = "") -> Database:
    """`damage` is any that is known already. `recount` then finds what a repair could not save."""
    with contextlib.closing(lock_directory(directory)):
        _put_in_place(directory)
        path = directory / FILE_NAME
        try:
            damage = _damage_that_sqlite_hides(path) or damage
        except OSError as error:
            raise UserError(f"cannot use the state directory {directory}: {error.strerror}") from None
    try:
        if not damage:
            return Database(directory, keys, checked=True)
    except StoreDamaged as error:
        damage = str(error)
    logger.error("The store %s is damaged: %s. Saving what can be read of it", path, damage)
    with contextlib.closing(lock_directory(directory)):
        try:
            _repair(directory, keys)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"cannot repair the store in {directory}: {cause}. Nothing was deleted") from None
    return Database(directory, keys)


def recount(database: Database) -> Counter[tuple[str, str]]:
    """Sets the counts of what is held to what is there. Returns what a repair has lost, by holder and payload."""
    database.write_held()
    run = database.writer.execute
    present = Counter({(name, payload): n for name, payload, n in run(_IN_OUTBOXES)})
    present.update({(INTAKE, signal): count for signal, count in held_in_intake(database).items()})
    remembered = [(REMEMBERED, table) for table in ("decisions", "histories")]
    present.update({key: database.one(f"SELECT count(*) FROM {key[1]}") for key in remembered})
    noted = Counter(
        {(name, payload): n for name, payload, n in run("SELECT * FROM held") if name != RECEIVED}
    )
    for key in noted.keys() | present.keys():
        database.count_held(*key, present[key] - noted[key])
    lost = noted - present if run("DELETE FROM settings WHERE name = ?", (_REPAIRED,)).rowcount else Counter()
    if forgotten := max(lost.pop(key, 0) for key in remembered):
        logger.error("%d decided runs are forgotten; their late or resent spans count as new", forgotten)
    return lost


def expire_damaged_files(database: Database, now: float, age: float) -> None:
    """They hold unredacted spans, though encrypted. The store notes when each was first seen."""
    for number, path in enumerate(sorted(database.directory.glob(f"{_DAMAGED}*.db"), reverse=True)):
        if (since := database.setting(path.name)) is None:
            database.set_setting(path.name, b"%d" % now)
        elif number >= MAX_KEPT or int(since) < now - age:
            database.writer.execute("DELETE FROM settings WHERE name = ?", (path.name,))
            log_of(path).unlink(missing_ok=True)
            path.unlink()
            logger.info("Deleted %s", path)


def _damage_that_sqlite_hides(path: Path) -> str:
    """It takes an empty file for a new one, and drops the rest of its log at a bad frame."""
    if not (path.exists() or path.with_name(KEY_FILE).exists()):
        return ""
    path.touch(mode=0o600)
    if not path.stat().st_size:
        return "the file is empty or gone"
    with _opened(path) as pages:
        return "a part of its log is unreadable" if pages.log_has_a_gap() else ""


def _repair(directory: Path, keys: Keys) -> None:
    draft = directory / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    with _opened(directory / FILE_NAME) as pages:
        # A store from before the key had a copy has it in this row alone.
        rows = (values for _, values in pages.rows() if len(values) == 2 and values[0] == "data_key")
        copy = directory / KEY_FILE
        wrapped = (copy.read_bytes() if copy.exists() else None) or next((values[1] for values in rows), None)
        with contextlib.closing(Database(draft, keys, wrapped_key=wrapped)) as new, new.transaction():
            saved = _copy_rows(pages, new)
            drop_broken_parked(new)
            new.set_setting(_REPAIRED, b"")
            has_counts = new.one("SELECT count(*) FROM held")
            held = held_in_intake(new).total() + new.one("SELECT total(count) FROM outbox")
    os.replace(draft / FILE_NAME, directory / _FINISHED)
    shutil.rmtree(draft)
    aside = _put_in_place(directory)
    logger.error(
        "The damaged store is kept as %s. Saved: %d items on their way, %d decisions, %d dead letters. %s",
        *(aside, held, saved["decisions"], saved["dead_letters"]),
        "Any loss is logged next"
        if has_counts
        else "Its counts are gone too, so a loss may be larger than is logged next",
    )


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Pages]:
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(log_of(path).open("rb")) if log_of(path).exists() else None
        yield Pages(stack.enter_context(path.open("rb")), log, PAGE_SIZE)


def _shapes(database: Database) -> dict[str, tuple[str, list[str]]]:
    """A page does not say which table it is of, but the types of the tables' columns differ.

    For each list of types that a row can have, this gives its table and its columns.
    """
    shapes: dict[str, tuple[str, list[str]]] = {}
    run = database.writer.execute
    for (table,) in run("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"):
        names, letters, needed = [], [], 0
        for at, name, kind, not_null, default, in_key in run(f"PRAGMA table_info({table})"):
            names.append(name)
            stored = _DECLARED[kind] if not_null or in_key else _DECLARED[kind] + "-"
            letters.append("-" if name == "id" else stored)
            needed = at + 1 if in_key or (not_null and default is None) else needed
        # A row that was written in an earlier format lacks the last columns.
        for count in range(needed, len(names) + 1):
            shapes |= {"".join(each): (table, names[:count]) for each in product(*letters[:count])}
    return shapes


def _copy_rows(pages: Pages, new: Database) -> Counter[str]:
    saved, shapes = Counter[str](), _shapes(new)
    for row_id, values in pages.rows():
        table, columns = shapes.get("".join(_LETTERS[type(value)] for value in values), ("", []))
        if table and _is_sound(table, values, new):
            into = f"{table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(values))})"
            new.writer.execute(
                f"INSERT OR IGNORE INTO {into}", [row_id if values[0] is None else values[0], *values[1:]]
            )
            saved[table] += 1
    return saved


def _is_sound(table: str, values: list[Any], new: Database) -> bool:
    """Sealed values show any damage. The others must at least be such as the service can read."""
    try:
        if table in _SEALED or values[0] == "deployments":
            new.cipher.open(next(each for each in reversed(values) if isinstance(each, bytes)))
        if table == "parked" or (table == "decisions" and values[3]):
            msgspec.msgpack.decode(values[3], type=list[int])
        elif table == "intake":
            Root(values[5])
        elif table == "settings" and (values[0] == "next_parked" or values[0].startswith(_DAMAGED)):
            int(values[1])
    except (Unreadable, ValueError):
        return False
    payload = {"outbox": 2, "dead_letters": 2, "ledger": 1, "held": 1}.get(table)
    return payload is None or values[payload] in LIFETIME or values[0] == REMEMBERED


def _put_in_place(directory: Path) -> Path:
    """Once the new file is finished, these steps can be repeated after a crash."""
    path, finished = directory / FILE_NAME, directory / _FINISHED
    # A number and not a time, which may be wrong.
    number = max(
        (int(each.name[len(_DAMAGED) :][:6]) for each in directory.glob(f"{_DAMAGED}??????.db")), default=0
    )
    aside = directory / f"{_DAMAGED}{number + 1:06}.db"
    if finished.exists():
        if log_of(path).exists():
            os.replace(log_of(path), log_of(aside))
        if path.exists():
            os.replace(path, aside)
        path.with_name(f"{FILE_NAME}-shm").unlink(missing_ok=True)
        os.replace(finished, path)
    return aside
