"""Gathers what `status` shows. Its only text from spans is what the metrics and the log already show."""

import functools
import time
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version

from collector_svc.config.own_metrics import OwnMetrics
from collector_svc.exporters.deliveries import Deliveries
from collector_svc.inspect.live.counters import Counters
from collector_svc.inspect.live.messages import Count, ExporterStatus, Fault, Status
from collector_svc.inspect.live.problems import FAULT_COUNTERS, find_problems
from collector_svc.inspect.live.run_finder import NOT_LOST
from collector_svc.inspect.rules import RuleWatch
from collector_svc.inspect.wording import with_age
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.signals import Signal
from collector_svc.pii.findings import UNKNOWN_WORDING
from collector_svc.pipeline.config import Route
from collector_svc.store.accounts import DROPPED, EXPORTED, RECEIVED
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


def _counted(registry: Registry, name: str, by: str) -> dict[str, float]:
    """With the application's own bugs taken out of `provider_error`."""
    counts = registry.counted(name, by)
    if name == _ERRORS and (own := registry.counted(name, category="provider_error", reason="application")):
        counts |= {"application_error": own[""], "provider_error": counts["provider_error"] - own[""]}
        return {kind: count for kind, count in counts.items() if count}
    return counts


class StatusReader:
    def __init__(
        self,
        store: Store,
        registry: Registry,
        deliveries: Deliveries,
        own_metrics: OwnMetrics,
        refusal: Callable[[], str | None],
    ) -> None:
        self._store = store
        self._registry = registry
        self._deliveries = deliveries
        self._own_metrics = own_metrics
        self._refusal = refusal
        self.prices = ""  # which are in use
        self._started = time.monotonic()
        self.counters = Counters(functools.partial(_counted, registry), _WATCHED)
        self.rules = RuleWatch(lambda: store.routes, registry)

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
            prices=with_age(self.prices),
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
            shortened_log_bodies=int(self._total("collector_redactions_total", entity=UNKNOWN_WORDING)),
        )
        status.problems = list(find_problems(status, counters, self.rules, dead_letters, self._own_metrics))
        return status

    def _total(self, name: str, **labels: str) -> float:
        return sum(self._registry.counted(name, **labels).values())

    def _exporter(self, route: Route, dead_letters: int, now: float) -> ExporterStatus:
        name, payloads = route.exporter, [payload for payload in EXPORTED if payload in route.payloads]
        outbox, fault = self._store.outboxes[name], None
        if last := self._deliveries.last_fault(name):
            payload, what, kind, at = last
            fault = Fault(what, kind, str(payload), time.monotonic() - at)
        lost = Counter[str]()
        for payload in payloads:
            dropped = self._registry.counted(DROPPED[payload].name, "reason", exporter=name)
            for reason, count in dropped.items():
                lost[reason] += 0 if reason in NOT_LOST else int(count)
        return ExporterStatus(
            name=name,
            delivered={
                payload: self.counters.by_label(EXPORTED[payload].name).get(name, Count(0, 0))
                for payload in payloads
            },
            waiting={payload: outbox.pending[payload] for payload in payloads},
            oldest_seconds=max(now - (outbox.oldest() or now), 0),
            outbox_bytes=outbox.size,
            outbox_limit_bytes=self._store.room.limit_of(outbox),
            dead_letters=dead_letters,
            lost=dict(+lost),
            failing=self._deliveries.is_failing(name),
            rule_chose_nothing=self.rules.has_chosen_nothing(name),
            last_fault=fault,
        )
