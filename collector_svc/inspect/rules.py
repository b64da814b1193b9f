"""Notices what keeps an exporter's `when` rule from choosing: a mistyped key, a hidden value or a missing root."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterator

from collector_svc.config.model import Config
from collector_svc.inspect.live.messages import Problem
from collector_svc.inspect.wording import counted
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.choice import AWAITED, CHOICES, CHOSEN, DECLINED
from collector_svc.pipeline.config import Route
from collector_svc.processors.rules import FAILED, HIDDEN, MISSING, OTHERWISE
from collector_svc.processors.run_object import needs_of

_Tally = dict[str, Counter[str]]  # by outcome, then by key


class RuleWatch:
    """It looks at each rule's choices since that rule was set."""

    def __init__(self, routes: Callable[[], list[Route]], registry: Registry) -> None:
        self._routes = routes
        self._registry = registry
        self._when_set = {each.exporter: (each.when, self._counts(each.exporter)) for each in routes()}

    def note_reload(self) -> None:
        for route in self._routes():
            if route.exporter not in self._when_set or self._when_set[route.exporter][0] != route.when:
                self._when_set[route.exporter] = route.when, self._counts(route.exporter)

    def has_chosen_nothing(self, exporter: str) -> bool:
        tally = self._tally(exporter)
        return any(tally.values()) and not tally[CHOSEN]

    def problems(self, exporter: str) -> Iterator[Problem]:
        tally, rule = self._tally(exporter), f"The `when` rule of {exporter}"
        if hidden := tally[HIDDEN]:
            yield Problem(
                f"{rule} could not judge {counted(hidden.total(), 'runs')}, since "
                f"{_named(hidden) or 'a value'} came already redacted. `otherwise` does not take them.",
                "Tag it `retain` in the instance that sends to this one, or route there.",
            )
        elif self.has_chosen_nothing(exporter):
            keys = _named(tally[MISSING] + tally[AWAITED]) if not tally[DECLINED] else ""
            yield Problem(
                f"{rule} has chosen nothing since it was set{f': no run had {keys}' if keys else ''}.",
                "Check its keys and values. `collector-svc explain TRACE` names a key that a run lacked.",
            )
        if awaited := tally[AWAITED]:
            yield Problem(
                f"{rule} could not judge {counted(awaited.total(), 'parts')} of runs that were not whole and lacked "
                f"{_named(awaited) or 'a value'}. Those leave only if their rest comes within `decision_window`.",
                "Put the key on the resource or on every span, or raise the limits under service.runs.",
            )

    def _tally(self, exporter: str) -> _Tally:
        then = self._when_set[exporter][1]
        return {outcome: keys - then[outcome] for outcome, keys in self._counts(exporter).items()}

    def _counts(self, exporter: str) -> _Tally:
        return {
            outcome: Counter(self._registry.counted(CHOICES.name, "key", exporter=exporter, outcome=outcome))
            for outcome in (CHOSEN, DECLINED, MISSING, HIDDEN, AWAITED, FAILED)
        }


def _named(keys: Counter[str]) -> str:
    return " or ".join(sorted(filter(None, keys)))


def near_misses(config: Config) -> Iterator[str]:
    """Keys that a rule reads, and that are nearly one which the config names elsewhere."""
    read = {
        name: needs_of(each.when).spelled
        for name, each in config.exporters.items()
        if each.when and each.when != OTHERWISE
    }
    uses = Counter(key for keys in read.values() for key in keys)
    tagged = {*config.group_by, *(key for policy in config.redactions.values() for key in policy.fields)}
    for name, keys in read.items():
        for key in sorted(keys - tagged):
            others = tagged | {other for other in uses if uses[other] >= uses[key] and other not in keys}
            for nearest in difflib.get_close_matches(key, others, n=1, cutoff=0.85):
                yield f"The `when` rule of {name} reads {key}, and the config also names {nearest}. Is one mistyped?"
