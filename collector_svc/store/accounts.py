"""Where every span went. A loss is stored, counted and logged here and nowhere else."""

import logging
import time
from collections import Counter

from collector_svc.metrics.meter import Family, Meter
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.work import DUPLICATE, SAMPLED_OUT
from collector_svc.pipeline.work import REVIVED as WAS_REVIVED
from collector_svc.processors.redaction.output import Payload
from collector_svc.store.database import Database

logger = logging.getLogger(__name__)

_NOUNS = {Payload.TRACES: "spans", Payload.LOGS: "log_records", Payload.RUNS: "run_summaries"}
_LOG_INTERVAL = 60

ByPayload = dict[str, Family]


def families(suffix: str, help_: str, *labels: str) -> ByPayload:
    kind = "counter" if suffix.endswith("_total") else "gauge"
    return {
        payload: Family(f"collector_{noun}_{suffix}", kind, help_, labels)  # type: ignore[arg-type]
        for payload, noun in _NOUNS.items()
    }


RECEIVED = families("received_total", "Acknowledged, and so in the store.", "transport")
REFUSED = families(
    "refused_total", "Not acknowledged, or rejected by partial success.", "transport", "reason"
)
RECOVERED = families(
    "recovered_total", "Found in the store at start, or retried from dead letters.", "exporter"
)
REVIVED = families(
    "revived_total", "Sampled out, then kept after all by a late span or evaluation.", "exporter"
)
EXPORTED = families("exported_total", "Accepted by the backend.", "exporter")
SAMPLED = families("sampled_out_total", "Left out by sampling.", "exporter")
DROPPED = families("dropped_total", "Not delivered, for a reason other than sampling.", "exporter", "reason")
PENDING = families("pending", "In the store, waiting for a decision or for the backend.", "exporter")
LEDGER = families(
    "lifetime_total",
    "Sampled out, revived, or dropped for a reason, since the store was made. It survives restarts and crashes.",
    "exporter",
    "outcome",
)


class Accounts:
    def __init__(self, database: Database, registry: Registry) -> None:
        self._db = database
        self._registry = registry
        rows = database.writer.execute("SELECT * FROM ledger")
        self._ledger = Counter(
            {(exporter, payload, reason): count for exporter, payload, reason, count in rows}
        )
        self._logged_at: dict[tuple[str, str], float] = {}
        registry.on_scrape(self._measure)

    def count(self, family: ByPayload, payload: str, label: str, amount: int) -> None:
        """Counted when the transaction commits."""
        self._db.after_commit(lambda: self._registry.add(family[payload], (label,), amount))

    def enter(self, exporter: str, payload: str, reason: str, amount: int) -> None:
        if not amount:
            return
        self._db.writer.execute(
            "INSERT INTO ledger VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            (exporter, str(payload), reason, amount),
        )
        self._db.after_commit(lambda: self._announce(exporter, payload, reason, amount))

    def _announce(self, exporter: str, payload: str, reason: str, amount: int) -> None:
        self._ledger[exporter, payload, reason] += amount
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
            noun = _NOUNS[Payload(payload)].replace("_", " ")
            logger.warning("%s: %d %s not delivered: %s", exporter, amount, noun, reason)

    def _measure(self, meter: Meter) -> None:
        for (exporter, payload, reason), count in self._ledger.items():
            meter.add(LEDGER[payload], (exporter, reason), count)
