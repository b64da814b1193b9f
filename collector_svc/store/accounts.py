"""Where every span went. A loss is stored, counted and logged here and nowhere else."""

import contextlib
import logging
import math
import sqlite3
import time
from collections import Counter
from dataclasses import replace

from collector_svc.metrics.meter import FAMILIES, Family, Meter
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.work import DUPLICATE, SAMPLED_OUT
from collector_svc.pipeline.work import REVIVED as WAS_REVIVED
from collector_svc.record.batches import KINDS
from collector_svc.store.database import Database

logger = logging.getLogger(__name__)

_LOG_INTERVAL = 60

SIGNAL_MISSING = "signal_unsupported"
NOT_ROUTED = "not_routed"
# These items were counted as dropped when they became dead letters.
EVICTED, DELETED, UNREADABLE = _OF_DEAD_LETTERS = (
    "dead_letter_evicted",
    "dead_letter_deleted",
    "dead_letter_damaged",
)

ByPayload = dict[str, Family]


def _by_payload(name: str) -> ByPayload:
    family = FAMILIES[name]
    return {
        payload: replace(family, name=name.replace("spans", kind.noun)) for payload, kind in KINDS.items()
    }


RECEIVED = _by_payload("collector_spans_received_total")
REFUSED = _by_payload("collector_spans_refused_total")
RECOVERED = _by_payload("collector_spans_recovered_total")
REVIVED = _by_payload("collector_spans_revived_total")
EXPORTED = _by_payload("collector_spans_exported_total")
SAMPLED = _by_payload("collector_spans_sampled_out_total")
DROPPED = _by_payload("collector_spans_dropped_total")
PENDING = _by_payload("collector_spans_pending")
LIFETIME = _by_payload("collector_spans_lifetime_total")


class Accounts:
    def __init__(self, database: Database, registry: Registry) -> None:
        self._db = database
        self._registry = registry
        self._lifetime: list[tuple[str, str, str, int]] = []
        self._logged_at: dict[tuple[str, str, str], float] = {}
        self._unlogged: Counter[tuple[str, str, str]] = Counter()
        registry.on_scrape(self._measure)

    def count(self, family: ByPayload, payload: str, label: str, amount: int) -> None:
        """Counted when the transaction commits."""
        self._db.after_commit(lambda: self._registry.add(family[payload], (label,), amount))

    def record_undelivered(self, exporter: str, payload: str, reason: str, amount: int) -> None:
        if not amount:
            return
        self._db.writer.execute(
            "INSERT INTO ledger VALUES (?, ?, ?, ?) "
            "ON CONFLICT (exporter, payload, reason) DO UPDATE SET count = count + excluded.count",
            (exporter, str(payload), reason, amount),
        )
        self._db.after_commit(lambda: self._announce(exporter, payload, reason, amount))

    def log_losses(self, at_once: bool = False) -> None:
        """Each kind at most once a minute, with all that was lost since its last line."""
        now = time.monotonic()
        for key in list(self._unlogged):
            if at_once or now >= self._logged_at.get(key, -math.inf) + _LOG_INTERVAL:
                exporter, payload, reason = key
                self._logged_at[key], noun = now, KINDS[payload].noun.replace("_", " ")
                logger.warning("%s: %d %s not delivered: %s", exporter, self._unlogged.pop(key), noun, reason)

    def _announce(self, exporter: str, payload: str, reason: str, amount: int) -> None:
        if family := {SAMPLED_OUT: SAMPLED, WAS_REVIVED: REVIVED}.get(reason):
            self._registry.add(family[payload], (exporter,), amount)
            return
        if reason not in _OF_DEAD_LETTERS:
            self._registry.add(DROPPED[payload], (exporter, reason), amount)
        if reason not in (DUPLICATE, SIGNAL_MISSING, NOT_ROUTED):
            self._unlogged[exporter, payload, reason] += amount
            self.log_losses()

    def _measure(self, meter: Meter) -> None:
        # From the file, since a command can add to it. If that is closed or damaged, the last reading stands.
        with contextlib.suppress(sqlite3.Error):
            self._lifetime = self._db.reader.execute("SELECT * FROM ledger").fetchall()
        for exporter, payload, reason, count in self._lifetime:
            meter.add(LIFETIME[payload], (exporter, reason), count)
