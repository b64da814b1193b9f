"""Runs the deliveries of every exporter: one for each, or with `tenant_header` one for each tenant."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping

from collector_svc.exporters.delivery import IDLE_SECONDS, Delivery, Link
from collector_svc.exporters.protocol import ExporterSettings
from collector_svc.exporters.rewriting import RunEvents
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.tenants import MAX_TENANTS
from collector_svc.settings.keys import Keys
from collector_svc.store.committer import Committer
from collector_svc.store.outbox import Lane
from collector_svc.store.store import Store


class Deliveries:
    def __init__(self, store: Store, committer: Committer) -> None:
        self._store, self._committer = store, committer
        self._links: dict[str, Link] = {}
        self._replaced: list[Link] = []
        self._lanes: dict[str, dict[Lane, Delivery]] = {}  # by exporter
        self._running: dict[Delivery, asyncio.Task[None]] = {}
        self._ending: dict[str, list[asyncio.Task[None]]] = {}  # their lanes overlap the exporter's new ones
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def open(self, exporters: Mapping[str, ExporterSettings], keys: Keys) -> dict[str, Link]:
        """Raises UserError. Nothing is sent through them until `use`."""
        links: dict[str, Link] = {}
        async with contextlib.AsyncExitStack() as undo:
            for name, settings in exporters.items():
                exporter = settings.open(keys)
                undo.push_async_callback(exporter.close)
                if settings.sends_events:
                    exporter = RunEvents(exporter, keys.current, self._store.instance_id)
                links[name] = Link(exporter, settings)
            undo.pop_all()
        return links

    def use(self, links: dict[str, Link]) -> None:
        """In place of all earlier ones. A request that is under way ends as it began."""
        self._replaced += self._links.values()
        self._links = links
        for name, link in links.items():
            link.exporter.connect(name, self._store, self._committer)
        for name, lanes in self._lanes.items():
            for lane, delivery in list(lanes.items()):
                stays = name in links and links[name].settings.sends_by_tenant == (lane is not None)
                delivery.next_link = links[name] if stays else None
                delivery.retry_now()
                if not stays:
                    del lanes[lane]
                    self._ending.setdefault(name, []).extend(filter(None, [self._running.get(delivery)]))

    async def stop_removed(self) -> None:
        """Their requests are cut short, since the backend of an exporter that is removed may well hang."""
        await cancel_all(
            [task for name in self._ending.keys() - self._links.keys() for task in self._ending[name]]
        )

    def wake(self) -> None:
        for name, link in self._links.items():
            if name in self._ending:
                if not all(task.done() for task in self._ending[name]):
                    continue
                del self._ending[name]
            lanes, waiting = self._lanes.setdefault(name, {}), self._store.outboxes[name].sizes
            wanted: list[Lane] = [*waiting] if link.settings.sends_by_tenant else [None] * bool(waiting)
            for lane in wanted:
                if lane not in lanes:
                    lanes[lane] = Delivery(name, lane, link, self._store, self._committer)
                self._start(lanes[lane])
            if len(lanes) > 2 * MAX_TENANTS:
                self._lanes[name] = {lane: each for lane, each in lanes.items() if each in self._running}

    async def run(self) -> None:
        try:
            while not self._failure.done():
                self.wake()
                for link in [each for each in self._replaced if not each.users]:
                    self._replaced.remove(link)
                    await link.exporter.close()
                await asyncio.wait([self._failure], timeout=IDLE_SECONDS / 4)
            self._failure.result()
        finally:
            await cancel_all(list(self._running.values()))

    async def close(self) -> None:
        await cancel_all(list(self._running.values()))
        for link in (*self._replaced, *self._links.values()):
            await link.exporter.close()

    def retry_now(self) -> None:
        for delivery in self._all():
            delivery.retry_now()

    def are_done_or_stuck(self) -> bool:
        self.wake()
        return not self._ending.keys() & self._links.keys() and all(
            map(Delivery.is_done_or_stuck, self._all())
        )

    def is_failing(self, name: str, tenant: Lane = None) -> bool:
        return any(each.is_failing for each in self._of(name, tenant))

    def last_fault(self, name: str, tenant: Lane = None) -> tuple[str, str, str, float] | None:
        faults = (each.last_fault for each in self._of(name, tenant) if each.last_fault)
        return max(faults, key=lambda fault: fault[-1], default=None)

    def measure(self, meter: Meter) -> None:
        for name, link in self._links.items():
            link.exporter.measure(name, meter)

    def _of(self, name: str, tenant: Lane) -> list[Delivery]:
        lanes = self._lanes.get(name, {}).items()
        return [each for lane, each in lanes if None in (lane, tenant) or lane == tenant]

    def _all(self) -> Iterator[Delivery]:
        return (each for lanes in self._lanes.values() for each in lanes.values())

    def _start(self, delivery: Delivery) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            del self._running[delivery]
            if not task.cancelled() and (error := task.exception()) and not self._failure.done():
                self._failure.set_exception(error)

        delivery.wake()
        if delivery not in self._running:
            self._running[delivery] = asyncio.create_task(delivery.run())
            self._running[delivery].add_done_callback(ended)


async def cancel_all(tasks: list[asyncio.Task[None]]) -> None:
    # A library may swallow a cancellation that comes just as its own work ends.
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=1)
