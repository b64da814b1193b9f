"""Where every span went. A loss is stored, counted and logged here and nowhere else."""

import logging
import time
from collections import Counter
from dataclasses import replace

from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.meter import Family, Meter
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.work import DUPLICATE, SAMPLED_OUT
from collector_svc.pipeline.work import REVIVED as WAS_REVIVED
from collector_svc.redaction.output import RUNS
from collector_svc.store.database import Database

logger = logging.getLogger(__name__)

_NOUNS = {signal.value: signal.items_name for signal in Signal} | {RUNS: "run_summaries"}
_LOG_INTERVAL = 60

ByPayload = dict[str, Family]


def _by_payload(name: str) -> ByPayload:
    family = FAMILIES[name]
    return {payload: replace(family, name=name.replace("spans", noun)) for payload, noun in _NOUNS.items()}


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
        rows = database.writer.execute("SELECT * FROM ledger")
        self._lifetime = Counter(
            {(exporter, payload, reason): count for exporter, payload, reason, count in rows}
        )
        self._logged_at: dict[tuple[str, str], float] = {}
        registry.on_scrape(self._measure)

    def count(self, family: ByPayload, payload: str, label: str, amount: int) -> None:
        """Counted when the transaction commits."""
        self._db.after_commit(lambda: self._registry.add(family[payload], (label,), amount))

    def record_undelivered(self, exporter: str, payload: str, reason: str, amount: int) -> None:
        if not amount:
            return
        self._db.writer.execute(
            "INSERT INTO ledger VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            (exporter, str(payload), reason, amount),
        )
        self._db.after_commit(lambda: self._announce(exporter, payload, reason, amount))

    def _announce(self, exporter: str, payload: str, reason: str, amount: int) -> None:
        self._lifetime[exporter, payload, reason] += amount
        if family := {SAMPLED_OUT: SAMPLED, WAS_REVIVED: REVIVED}.get(reason):
            self._registry.add(family[payload], (exporter,), amount)
            return
        self._registry.add(DROPPED[payload], (exporter, reason), amount)
        now = time.monotonic()
        if (
            reason != DUPLICATE
            and now >= self._logged_at.get((exporter, reason), -_LOG_INTERVAL) + _LOG_INTERVAL
        ):
            self._logged_at[exporter, reason] = now
            noun = _NOUNS[payload].replace("_", " ")
            logger.warning("%s: %d %s not delivered: %s", exporter, amount, noun, reason)

    def _measure(self, meter: Meter) -> None:
        for (exporter, payload, reason), count in self._lifetime.items():
            meter.add(LIFETIME[payload], (exporter, reason), count)
