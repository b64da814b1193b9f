"""The store's present state, measured at each scrape."""

from collector_svc.metrics.meter import Family, Meter
from collector_svc.store.accounts import PENDING
from collector_svc.store.store import Store

OPEN_RUNS = Family("collector_open_runs", "gauge", "Runs that wait for a decision.")
BACKLOG_AGE = Family(
    "collector_backlog_age_seconds", "gauge", "How long the next due run has waited for a worker."
)
STORE_BYTES = Family("collector_store_bytes", "gauge", "What each part of the store holds.", ("part",))
STORE_LIMIT = Family(
    "collector_store_limit_bytes", "gauge", "What each part of the store may hold.", ("part",)
)
OUTBOX_BYTES = Family("collector_outbox_bytes", "gauge", "What an exporter's outbox holds.", ("exporter",))
OUTBOX_LIMIT = Family(
    "collector_outbox_limit_bytes", "gauge", "What an exporter's outbox may hold.", ("exporter",)
)
OUTBOX_AGE = Family(
    "collector_outbox_age_seconds",
    "gauge",
    "How long the oldest data has waited for its backend.",
    ("exporter",),
)
DEAD_LETTERS = Family("collector_dead_letters", "gauge", "Items in the dead letters.", ("exporter",))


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
