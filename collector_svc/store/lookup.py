"""What `explain` and an erasure read of the store. No index says which rows hold a run, so they are read one by one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import msgspec

from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import Database

Table = Literal["outbox", "dead_letters"]
_EXPORTERS_SINCE = "exporters_since"


@dataclass(frozen=True)
class Row:
    id: int
    exporter: str
    payload: str
    count: int
    data: bytes  # a redacted batch, or for `UNPROCESSED` a raw fragment
    tenant: str


def rows_after(database: Database, table: Table, id_: int) -> Iterator[Row]:
    """No query stays open between two rows, so the caller may pause while the store changes."""
    query = f"SELECT id, exporter, payload, count, data, tenant FROM {table} WHERE id > ? ORDER BY id LIMIT 1"
    while rows := database.reader.execute(query, (id_,)).fetchall():
        id_, exporter, payload, count, sealed, tenant = rows[0]
        try:
            yield Row(id_, exporter, payload, count, database.cipher.open(sealed), tenant)
        except Unreadable:
            continue


def has_row(database: Database, table: Table, id_: int) -> bool:
    return bool(database.reader.execute(f"SELECT 1 FROM {table} WHERE id = ?", (id_,)).fetchall())


def last_decided(database: Database, key: int) -> float | None:
    rows = database.reader.execute("SELECT at FROM decisions WHERE run = ?", (key,)).fetchall()
    return rows[0][0] if rows else None


def lifetime_counts(database: Database, exporter: str) -> dict[str, int]:
    """What was not delivered, by reason."""
    query = "SELECT reason, sum(count) FROM ledger WHERE exporter = ? GROUP BY 1"
    return dict(database.reader.execute(query, (exporter,)).fetchall())


def exporters_since(database: Database, exporters: list[str], now: float) -> dict[str, float]:
    """From when each has been configured. Those of a store's first start count as always there."""
    try:
        saved = msgspec.json.decode(database.setting(_EXPORTERS_SINCE) or b"", type=dict[str, float])
    except (ValueError, msgspec.DecodeError):
        return dict.fromkeys(exporters, 0.0)
    return {name: saved.get(name, now) for name in exporters}


def save_exporters_since(database: Database, since: dict[str, float]) -> None:
    database.set_setting(_EXPORTERS_SINCE, msgspec.json.encode(since))
