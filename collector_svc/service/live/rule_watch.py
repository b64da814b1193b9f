"""Notices an exporter's `when` rule that has chosen nothing since it was set, as a mistyped key makes it."""

from typing import NamedTuple

from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.config import Route
from collector_svc.processors.rules import OTHERWISE
from collector_svc.store.accounts import DROPPED, EXPORTED, NOT_ROUTED
from collector_svc.store.store import Store


class _Tally(NamedTuple):
    rule: str | None
    chosen: float  # items, since the service started
    declined: float


class RuleWatch:
    def __init__(self, store: Store, registry: Registry) -> None:
        self._store = store
        self._registry = registry
        self._when_set = {route.exporter: self._tally(route) for route in store.routes}

    def note_reload(self) -> None:
        for route in self._store.routes:
            if self._when_set[route.exporter].rule != route.when:
                self._when_set[route.exporter] = self._tally(route)

    def has_chosen_nothing(self, route: Route) -> bool:
        then, now = self._when_set[route.exporter], self._tally(route)
        return (
            route.when not in (None, OTHERWISE) and now.declined > then.declined and now.chosen == then.chosen
        )

    def _tally(self, route: Route) -> _Tally:
        name = route.exporter
        chosen: float = sum(self._store.outboxes[name].pending.values())
        declined = 0.0
        for payload in route.payloads:
            dropped = self._registry.counted(DROPPED[payload].name, "reason", exporter=name)
            exported = self._registry.counted(EXPORTED[payload].name, exporter=name)
            declined += dropped.get(NOT_ROUTED, 0)
            chosen += sum(exported.values()) + sum(dropped.values()) - dropped.get(NOT_ROUTED, 0)
        return _Tally(route.when, chosen, declined)
