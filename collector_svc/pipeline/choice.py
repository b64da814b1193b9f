"""Chooses, by their `when` rules, the exporters that get a run."""

from collector_svc.genai.run import Run
from collector_svc.metrics.families import FAMILIES
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.passes import RunPass
from collector_svc.processors.rules import CelRule
from collector_svc.processors.run_object import RUN_FIELDS

UNROUTED = FAMILIES["collector_runs_unrouted_total"]

# All that is known of data outside any run, and of a run that has not been through the processors.
_WITHOUT_PROCESSORS = ("resource", "service", "attributes")


class Choice:
    def __init__(self, routes: list[Route]) -> None:
        self._routes = routes
        self._rules = {route.exporter: CelRule(route.when) for route in routes if route.when}

    def routes_for(self, done: RunPass, leaving: Run) -> list[Route]:
        """Notes the choice in `done`, so that the rest of the run goes the same way."""
        if not self._rules:
            return self._routes
        before = done.before
        # Nothing has left of a dropped run, and a choice that was made without the root does not bind it.
        has_better_root = leaving.head is not None and (
            not (before and done.had_root) or not leaving.head.parent_id
        )
        is_bound = bool(leaving.trace_id) and not done.is_revived and not has_better_root
        # A rule that was added since cannot see the root, and so cannot be evaluated.
        earlier = dict.fromkeys(self._rules, False) | before.chosen if before and is_bound else {}
        is_traced = bool(leaving.spans or leaving.earlier or (leaving.logs and leaving.logs[0].trace_id))
        known = (
            RUN_FIELDS if is_traced and done.is_for_stages and not done.stage_failed else _WITHOUT_PROCESSORS
        )
        done.chosen = {
            name: earlier[name] if name in earlier else rule.matches(leaving, known)
            for name, rule in self._rules.items()
        }
        routes = [route for route in self._routes if done.chosen.get(route.exporter, True)]
        if done.keep and not routes and not earlier:
            done.run.meter.add(UNROUTED)
        return routes
