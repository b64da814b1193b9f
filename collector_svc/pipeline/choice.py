"""Chooses, by their `when` rules, the exporters that get a run."""

from collector_svc.genai.run import Run
from collector_svc.metrics.families import FAMILIES
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.history import Routing
from collector_svc.pipeline.passes import RunPass
from collector_svc.processors.rules import OTHERWISE, CelRule
from collector_svc.processors.run_object import RUN_FIELDS, all_attributes

UNROUTED = FAMILIES["collector_runs_unrouted_total"]

# All that is known of data outside any run, and of a run that has not been through the processors.
_WITHOUT_PROCESSORS = ("resource", "service", "attributes", "all_attributes")

MAX_REMEMBERED_LENGTH = 1024  # of a value that a rule looks for


class Choice:
    def __init__(self, routes: list[Route]) -> None:
        self._routes = routes
        self._rules = [(each, CelRule(each.when)) for each in routes if each.when and each.when != OTHERWISE]
        self._otherwise = [each.exporter for each in routes if each.when == OTHERWISE]
        self._keys = frozenset(key for _, rule in self._rules for key in rule.keys_of_any_span)

    def routes_for(self, done: RunPass, leaving: Run) -> list[Route]:
        """Notes the choice in `done`, so that the rest of the run goes the same way."""
        if not (self._rules or self._otherwise):
            return self._routes
        # Nothing has left of a dropped run, so its choice is made afresh when it is revived.
        before = done.before if leaving.trace_id and not done.is_revived else None
        earlier = (before and before.routing) or Routing()
        # Nor does a choice that was made without the root bind it.
        head = leaving.head
        is_bound = before is not None and (not head or (done.had_root and bool(head.parent_id)))
        done.routing = routing = self._choose(done, leaving, earlier, is_bound)
        routing.chosen |= dict.fromkeys(self._otherwise, not routing.is_claimed)
        routes = [route for route in self._routes if routing.chosen.get(route.exporter, True)]
        was_counted = bool(earlier.chosen) and not any(earlier.chosen.values())
        if done.keep and not routes and not was_counted:
            done.run.meter.add(UNROUTED)
        return routes

    def _choose(self, done: RunPass, run: Run, earlier: Routing, is_bound: bool) -> Routing:
        is_traced = bool(run.spans or run.earlier or (run.logs and run.logs[0].trace_id))
        known = (
            RUN_FIELDS if is_traced and done.is_for_stages and not done.stage_failed else _WITHOUT_PROCESSORS
        )
        values = all_attributes(run, self._keys, earlier.values) if self._keys else {}
        routing = Routing(values={key: value[:MAX_REMEMBERED_LENGTH] for key, value in values.items()})
        routing.is_claimed = is_bound and earlier.is_claimed
        for route, rule in self._rules:
            name = route.exporter
            was_chosen = earlier.chosen.get(name, False)
            new_keys = values.keys() - (earlier.values if name in earlier.chosen else ())
            # A late span that is the first to name its tenant must not follow the rest to another's backend.
            if is_bound and rule.keys_of_any_span.isdisjoint(new_keys):
                matches, has_failed, missing = was_chosen, False, earlier.missing_keys.get(name, "")
            else:
                matches, has_failed, missing = rule.judge(run, known, values)
                has_failed |= is_traced and missing in RUN_FIELDS
            # A late root that lacks a key says nothing against the span which had it.
            routing.chosen[name] = was_chosen if missing else matches
            if missing:
                routing.missing_keys[name] = missing
            if Signal.TRACES in route.payloads or not is_traced:
                routing.is_claimed |= routing.chosen[name] or has_failed
        return routing
