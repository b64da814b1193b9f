"""Chooses, by their `when` rules, the exporters that get a run."""

from collector_svc.genai.run import Run
from collector_svc.metrics.families import FAMILIES
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.passes import RunPass
from collector_svc.processors.rules import OTHERWISE, CelRule
from collector_svc.processors.run_object import RUN_FIELDS

UNROUTED = FAMILIES["collector_runs_unrouted_total"]

# All that is known of data outside any run, and of a run that has not been through the processors.
_WITHOUT_PROCESSORS = ("resource", "service", "attributes", "all_attributes")


class Choice:
    def __init__(self, routes: list[Route]) -> None:
        self._routes = routes
        self._rules = {
            each.exporter: CelRule(each.when) for each in routes if each.when and each.when != OTHERWISE
        }
        self._otherwise = [each.exporter for each in routes if each.when == OTHERWISE]

    def routes_for(self, done: RunPass, leaving: Run) -> list[Route]:
        """Notes the choice in `done`, so that the rest of the run goes the same way."""
        if not self._rules:
            return self._routes
        # Nothing has left of a dropped run, so its choice is made afresh when it is revived.
        before = done.before if leaving.trace_id and not done.is_revived else None
        # Nor does a choice that was made without the root bind it.
        is_bound = before is not None and (
            not leaving.head or (done.had_root and bool(leaving.head.parent_id))
        )
        if before and is_bound:
            # A rule that was added since cannot see the root, and so cannot be evaluated.
            done.chosen = {name: before.chosen.get(name, False) for name in (*self._rules, *self._otherwise)}
            done.missing_keys = before.missing_keys
        else:
            self._choose(done, leaving, before.chosen if before else {})
        routes = [route for route in self._routes if done.chosen.get(route.exporter, True)]
        if done.keep and not routes and not is_bound:
            done.run.meter.add(UNROUTED)
        return routes

    def _choose(self, done: RunPass, leaving: Run, earlier: dict[str, bool]) -> None:
        is_traced = bool(leaving.spans or leaving.earlier or (leaving.logs and leaving.logs[0].trace_id))
        is_processed = is_traced and done.is_for_stages and not done.stage_failed
        is_in_doubt = False
        for name, rule in self._rules.items():
            matches, has_failed, missing = rule.judge(
                leaving, RUN_FIELDS if is_processed else _WITHOUT_PROCESSORS
            )
            # A late root that lacks the key says nothing against the span which had it.
            done.chosen[name] = earlier.get(name, False) if missing else matches
            if missing:
                done.missing_keys[name] = missing
            is_in_doubt |= has_failed or (is_traced and missing in RUN_FIELDS)
        # A run that a rule could not judge may be that rule's, so it goes to no other backend in its place.
        done.chosen |= dict.fromkeys(self._otherwise, not (is_in_doubt or any(done.chosen.values())))
