"""`/metrics`, `/healthz` and `/readyz`."""

import asyncio
from collections.abc import Callable
from types import SimpleNamespace

from aiohttp import web
from prometheus_client import Metric, ProcessCollector, generate_latest

from collector_svc.metrics.meter import FAMILIES, Meter
from collector_svc.metrics.registry import Registry
from collector_svc.receivers.connections import listen
from collector_svc.settings.network import Address
from collector_svc.store.accounts import PENDING
from collector_svc.store.store import Store

_OF_WORKERS = ("process_cpu_seconds", "process_resident_memory_bytes")
_LARGEST_TENANTS = 100
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


class StatusServer:
    def __init__(
        self, registry: Registry, not_ready: Callable[[], str | None], workers: list[Callable[[], int]]
    ) -> None:
        """Each of `workers` gives a worker's present process id."""
        self._registry = registry
        self._processes = {"front": ProcessCollector(registry=None)}
        for number, pid in enumerate(workers):
            self._processes[f"worker-{number}"] = ProcessCollector(pid=pid, registry=None)
        self._not_ready = not_ready
        application = web.Application()
        routes = {"/metrics": self._metrics, "/healthz": self._health, "/readyz": self._ready}
        application.add_routes(web.get(route, handler) for route, handler in routes.items())
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)

    async def start(self, address: Address) -> Address:
        return await listen(self._runner, address, "metrics")

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def _metrics(self, _: web.Request) -> web.Response:
        # Read at one instant, so that the counts balance; the slow formatting can then go elsewhere.
        snapshot = [*self._registry.collect(), *self._process_metrics()]
        body = await asyncio.to_thread(generate_latest, SimpleNamespace(collect=lambda: snapshot))
        return web.Response(body=body, headers={"Content-Type": _TEXT_FORMAT})

    def _process_metrics(self) -> list[Metric]:
        merged: dict[str, Metric] = {}
        for process, collector in self._processes.items():
            for metric in collector.collect():
                # Workers come and go with reloads, so the start time is the front's alone.
                if process != "front" and metric.name not in _OF_WORKERS:
                    continue
                family = merged.setdefault(
                    metric.name, Metric(metric.name, metric.documentation, metric.type)
                )
                for sample in metric.samples:
                    family.add_sample(sample.name, {"process": process}, sample.value)
        return list(merged.values())

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _ready(self, _: web.Request) -> web.Response:
        reason = self._not_ready()
        return web.Response(text=f"{reason or 'ready'}\n", status=503 if reason else 200)


def measure_store(store: Store, meter: Meter, now: float) -> None:
    """Its present state, at each scrape."""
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
        meter.add(FAMILIES["collector_outbox_limit_bytes"], labels, store.room.limit_of(outbox))
        meter.add(FAMILIES["collector_outbox_age_seconds"], labels, max(now - (outbox.oldest() or now), 0))
        meter.add(FAMILIES["collector_dead_letters"], labels, dead.pop(route.exporter, 0))
        for payload in route.payloads:
            meter.add(PENDING[payload], labels, store.pending(route, payload))
    backlogs = sum((outbox.sizes for outbox in store.outboxes.values()), store.assembler.sizes)
    for tenant, size in backlogs.most_common(_LARGEST_TENANTS):
        if tenant:
            meter.add(FAMILIES["collector_tenant_backlog_bytes"], (tenant,), size)
    for exporter, count in dead.items():
        meter.add(FAMILIES["collector_dead_letters"], (exporter,), count)
