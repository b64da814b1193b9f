"""Gathers what `status` shows. Its only text from spans is what the metrics and the log already show."""

import time
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version

from collector_svc.exporters.delivery import Delivery
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.config import Route
from collector_svc.processors.rules import OTHERWISE
from collector_svc.service.live.counters import Counters
from collector_svc.service.live.messages import Count, ExporterStatus, Fault, Status
from collector_svc.service.live.problems import FAULT_COUNTERS, find_problems
from collector_svc.service.live.run_finder import NOT_LOST
from collector_svc.service.own_metrics import OwnMetrics
from collector_svc.store.accounts import DROPPED, EXPORTED, NOT_ROUTED, RECEIVED
from collector_svc.store.store import Store

_RUNS = "collector_runs_total"
_SPEND = "collector_cost_usd_total"
_ERRORS = "collector_errors_total"
_REFUSED = "collector_requests_refused_total"
_WATCHED = {
    _RUNS: "decision",
    _SPEND: "",
    _ERRORS: "category",
    _REFUSED: "reason",
    **{RECEIVED[signal].name: "" for signal in Signal},
    **{family.name: "exporter" for family in EXPORTED.values()},
    **{name: each.label for name, each in FAULT_COUNTERS.items()},
}


class StatusReader:
    def __init__(
        self,
        store: Store,
        registry: Registry,
        deliveries: list[Delivery],
        own_metrics: OwnMetrics,
        refusal: Callable[[], str | None],
    ) -> None:
        self._store = store
        self._registry = registry
        self._deliveries = {each.name: each for each in deliveries}
        self._own_metrics = own_metrics
        self._refusal = refusal
        self._started = time.monotonic()
        self.counters = Counters(registry, _WATCHED)
        # For each exporter, its rule and what `_routed` gave when that was set.
        self._when_set: dict[str, tuple[str | None, float, float]] = {}
        self.note_rules()

    def note_rules(self) -> None:
        for route in self._store.routes:
            if route.exporter not in self._when_set or self._when_set[route.exporter][0] != route.when:
                self._when_set[route.exporter] = (route.when, *self._routed(route))

    def read(self) -> Status:
        store, counters, now = self._store, self.counters, self._store.clock.now()
        dead_letters = dict(store.dead_letters.totals())
        unpriced = self._registry.counted("collector_unpriced_calls_total", "model")
        origins = self._registry.counted(_ERRORS, "origin")
        status = Status(
            version=version("collector-svc"),
            uptime_seconds=time.monotonic() - self._started,
            rate_seconds=counters.window,
            refusing=self._refusal(),
            received={signal.value: counters.whole(RECEIVED[signal].name) for signal in Signal},
            refused_requests=counters.whole(_REFUSED),
            open_runs=len(store.assembler),
            decision_delay_seconds=max(now - (store.assembler.oldest_due() or now), 0),
            runs=counters.by_label(_RUNS),
            spend_usd=counters.whole(_SPEND),
            estimated_usd=self._total("collector_estimated_cost_usd_total"),
            estimated_calls=int(self._total("collector_estimated_calls_total")),
            unpriced_calls={model: int(count) for model, count in unpriced.items() if count},
            errors=counters.by_label(_ERRORS),
            error_origins={origin: int(count) for origin, count in origins.items() if count},
            exporters=[
                self._exporter(each, dead_letters.pop(each.exporter, 0), now) for each in store.routes
            ],
            untagged_key_count=self._own_metrics.untagged_count,
            untagged_keys=self._own_metrics.untagged_names,
        )
        status.problems = list(find_problems(status, counters, dead_letters, self._own_metrics.reload_ok))
        return status

    def _total(self, name: str) -> float:
        return sum(self._registry.counted(name).values())

    def _dropped(self, route: Route) -> Counter[str]:
        """By reason."""
        dropped = Counter[str]()
        for payload in route.payloads:
            dropped.update(self._registry.counted(DROPPED[payload].name, "reason", exporter=route.exporter))
        return +dropped

    def _routed(self, route: Route) -> tuple[float, float]:
        """How many items were meant for the exporter, and how many were not."""
        dropped, outbox = self._dropped(route), self._store.outboxes[route.exporter]
        declined = dropped.pop(NOT_ROUTED, 0)
        sent = (
            self._registry.counted(EXPORTED[each].name, exporter=route.exporter) for each in route.payloads
        )
        return sum(sum(each.values()) for each in sent) + sum(
            outbox.pending.values()
        ) + dropped.total(), declined

    def _exporter(self, route: Route, dead_letters: int, now: float) -> ExporterStatus:
        name, payloads = route.exporter, [payload for payload in EXPORTED if payload in route.payloads]
        outbox, delivery, fault = self._store.outboxes[name], self._deliveries[name], None
        if delivery.last_fault:
            payload, what, kind, at = delivery.last_fault
            fault = Fault(what, kind, str(payload), time.monotonic() - at)
        _, chosen_before, declined_before = self._when_set[name]
        chosen, declined = self._routed(route)
        return ExporterStatus(
            name=name,
            delivered={
                payload: self.counters.by_label(EXPORTED[payload].name).get(name, Count(0, 0))
                for payload in payloads
            },
            waiting={payload: outbox.pending[payload] for payload in payloads},
            oldest_seconds=max(now - (outbox.oldest() or now), 0),
            outbox_bytes=outbox.size,
            outbox_limit_bytes=outbox.limit,
            dead_letters=dead_letters,
            lost={
                reason: int(count) for reason, count in self._dropped(route).items() if reason not in NOT_LOST
            },
            failing=delivery.is_failing,
            rule_chose_nothing=route.when not in (None, OTHERWISE)
            and declined > declined_before
            and chosen == chosen_before,
            last_fault=fault,
        )
