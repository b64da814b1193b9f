"""The store's present state, measured at each scrape."""

from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.meter import Meter
from collector_svc.store.accounts import PENDING
from collector_svc.store.store import Store


def measure(store: Store, meter: Meter, now: float) -> None:
    limits = store.limits
    meter.add(FAMILIES["collector_open_runs"], amount=len(store.assembler))
    meter.add(
        FAMILIES["collector_backlog_age_seconds"], amount=max(now - (store.assembler.oldest_due() or now), 0)
    )
    for part, size, limit in (
        ("intake", store.assembler.size, limits.intake),
        ("parked", store.intake.parked_sizes.total(), limits.intake),
        ("decisions", store.decisions.sizes["decisions"], limits.decisions),
        ("histories", store.decisions.sizes["histories"], limits.histories),
    ):
        meter.add(FAMILIES["collector_store_bytes"], (part,), size)
        meter.add(FAMILIES["collector_store_limit_bytes"], (part,), limit)
    dead = dict(store.dead_letters.totals())
    for route in store.routes:
        outbox, labels = store.outboxes[route.exporter], (route.exporter,)
        meter.add(FAMILIES["collector_outbox_bytes"], labels, outbox.size)
        meter.add(FAMILIES["collector_outbox_limit_bytes"], labels, store.limit_of(outbox))
        meter.add(FAMILIES["collector_outbox_age_seconds"], labels, max(now - (outbox.oldest() or now), 0))
        meter.add(FAMILIES["collector_dead_letters"], labels, dead.pop(route.exporter, 0))
        for payload in route.payloads:
            meter.add(PENDING[payload], labels, store.pending(route, payload))
    for exporter, count in dead.items():
        meter.add(FAMILIES["collector_dead_letters"], (exporter,), count)
