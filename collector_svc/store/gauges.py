"""The store's present state, measured at each scrape."""

from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.meter import Meter
from collector_svc.store.accounts import PENDING
from collector_svc.store.store import Store

OPEN_RUNS = FAMILIES["collector_open_runs"]
BACKLOG_AGE = FAMILIES["collector_backlog_age_seconds"]
STORE_BYTES = FAMILIES["collector_store_bytes"]
STORE_LIMIT = FAMILIES["collector_store_limit_bytes"]
OUTBOX_BYTES = FAMILIES["collector_outbox_bytes"]
OUTBOX_LIMIT = FAMILIES["collector_outbox_limit_bytes"]
OUTBOX_AGE = FAMILIES["collector_outbox_age_seconds"]
DEAD_LETTERS = FAMILIES["collector_dead_letters"]


def measure(store: Store, meter: Meter, now: float) -> None:
    limits = store.limits
    meter.add(OPEN_RUNS, amount=len(store.assembler))
    meter.add(BACKLOG_AGE, amount=max(now - (store.assembler.oldest_due() or now), 0))
    for part, size, limit in (
        ("intake", store.assembler.size, limits.intake),
        ("parked", store.intake.parked_size, limits.intake),
        ("decisions", store.decisions.sizes["decisions"], limits.decisions),
        ("histories", store.decisions.sizes["histories"], limits.histories),
    ):
        meter.add(STORE_BYTES, (part,), size)
        meter.add(STORE_LIMIT, (part,), limit)
    dead = dict(store.dead_letters.totals())
    for route in store.routes:
        outbox, labels = store.outboxes[route.exporter], (route.exporter,)
        meter.add(OUTBOX_BYTES, labels, outbox.size)
        meter.add(OUTBOX_LIMIT, labels, outbox.limit)
        meter.add(OUTBOX_AGE, labels, max(now - (outbox.oldest() or now), 0))
        meter.add(DEAD_LETTERS, labels, dead.pop(route.exporter, 0))
        for payload in route.payloads:
            meter.add(PENDING[payload], labels, store.pending(route, payload))
    for exporter, count in dead.items():
        meter.add(DEAD_LETTERS, (exporter,), count)
