"""Chooses, by their `when` rules, the exporters that get a run."""

from collections import Counter

from collector_svc.genai.run import Run
from collector_svc.metrics.meter import FAMILIES
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.history import Routing
from collector_svc.pipeline.passes import RunPass
from collector_svc.processors.rules import FAILED, HIDDEN, MISSING, OTHERWISE, CelRule
from collector_svc.processors.run_object import RUN_FIELDS, all_attributes

UNROUTED = FAMILIES["collector_runs_unrouted_total"]
CHOICES = FAMILIES["collector_routing_choices_total"]
CHOSEN, DECLINED, AWAITED = "chosen", "declined", "run_not_whole"

# All that is known of data outside any run, and of a run that has not been through the processors.
_WITHOUT_PROCESSORS = frozenset({"tenant", "resource", "service", "attributes", "all_attributes"})
_WITH_ROOT = frozenset(RUN_FIELDS)
_WITHOUT_ROOT = _WITH_ROOT - {"name"}
# Until a run is whole, these come from whichever span is at hand, and may say otherwise later.
_PROVISIONAL = frozenset({"service", "resource", "attributes", "groups", "prompt_version", "spans"})

_OF_A_SCORE = frozenset({"tenant", "trace_id"})  # all that a score surely has in common with its run

MAX_REMEMBERED_LENGTH = 1024  # of a value that a rule looks for

Choices = Counter[tuple[str, str, str]]  # by the labels of `CHOICES`


class Choice:
    """No exporter gets a run because of a value that the run may still bring, or that was redacted upstream."""

    def __init__(self, routes: list[Route]) -> None:
        self._routes = routes
        self._rules = [
            (each, CelRule(each.when, distrusts_parts=True))
            for each in routes
            if each.when and each.when != OTHERWISE
        ]
        self._otherwise = [each.exporter for each in routes if each.when == OTHERWISE]
        # Where `otherwise` takes no traces, as with two ledgers, a rule for the same payload is its rival.
        left_over = {payload for each in routes if each.when == OTHERWISE for payload in each.payloads}
        self._left_over = set() if Signal.TRACES in left_over else left_over
        self._keys = frozenset(key for _, rule in self._rules for key in rule.needs.keys_of_any_span)

    def is_settled(self, done: RunPass) -> bool:
        """Whether no span that is yet to come could change the choice."""
        if not self._rules:
            return True
        if (earlier := done.before and done.before.routing) and done.had_root and not done.is_revived:
            return not (
                earlier.awaited or done.run.totals.remote_root or self._keys.difference(earlier.values)
            )
        return all(rule.is_settled(done.run) for _, rule in self._rules)

    def has_news(self, done: RunPass) -> bool:
        """Whether this pass may end the wait of an exporter."""
        earlier = done.before and done.before.routing
        if not (earlier and earlier.awaited and any(done.new.values())):
            return False
        return done.looks_whole or bool(
            done.run.root or all_attributes(done.run, self._keys.difference(earlier.values), {})
        )

    def routes_for(self, done: RunPass, run: Run, choices: Choices) -> list[Route]:
        """Notes the choice in `done`, so that the rest of the run goes the same way."""
        if not (self._rules or self._otherwise):
            return self._routes
        # Nothing has left of a dropped run, so its choice is made afresh when it is revived.
        before = done.before if run.trace_id and not done.is_revived else None
        earlier = (before and before.routing) or Routing()
        # Nor does a choice that was made without the root bind it.
        head = done.run.head
        is_bound = before is not None and (not head or (done.had_root and bool(head.parent_id)))
        done.routing = routing = self._choose(done, run, earlier, is_bound, choices)
        routing.chosen |= dict.fromkeys(self._otherwise, not (routing.is_claimed or routing.awaited))
        if routing.awaited and not routing.is_claimed:
            routing.awaited += self._otherwise
        routes = [route for route in self._routes if routing.chosen.get(route.exporter, True)]
        unable = {route.exporter for route in self._routes if not _can_take(route, run)}
        is_unrouted = len(unable) < len(self._routes) and all(route.exporter in unable for route in routes)
        was_counted = earlier.chosen and all(
            name in unable for name, is_chosen in earlier.chosen.items() if is_chosen
        )
        if done.keep and is_unrouted and not was_counted:
            done.run.meter.add(UNROUTED)
        return routes

    def _choose(self, done: RunPass, run: Run, earlier: Routing, is_bound: bool, choices: Choices) -> Routing:
        is_traced = _is_traced(run)
        known = _WITHOUT_PROCESSORS
        if is_processed := is_traced and done.is_for_stages and not done.stage_failed:
            known = _WITH_ROOT if run.totals.root_id else _WITHOUT_ROOT
        values = all_attributes(run, self._keys, earlier.values) if self._keys else {}
        routing = Routing(values={key: value[:MAX_REMEMBERED_LENGTH] for key, value in values.items()})
        routing.is_claimed = is_bound and earlier.is_claimed
        is_whole = (is_bound and not earlier.awaited) or done.looks_whole
        is_a_score_alone = _has_only_scores(run)
        for route, rule in self._rules:
            name, was_awaited = route.exporter, route.exporter in earlier.awaited
            matches = earlier.chosen.get(name, False)
            new_keys = values.keys() - (earlier.values if name in earlier.chosen else ())
            # A late span that is the first to name its tenant must not follow the rest to another's backend.
            is_judged = not is_bound or not rule.needs.keys_of_any_span.isdisjoint(new_keys)
            if is_judged or (was_awaited and done.may_find_route):
                is_final = is_whole or (is_processed and rule.is_settled(run))
                is_true, doubt, key = rule.judge(run, known, values, is_final)
                if doubt == MISSING and is_traced and not is_processed and key in RUN_FIELDS:
                    doubt = FAILED
                # A late root that lacks a key says nothing against the span which had it.
                matches = matches if doubt == MISSING else is_true
                may_change = doubt == MISSING or (
                    not doubt and not _PROVISIONAL.isdisjoint(rule.needs.fields)
                )
                doubt = "" if matches else AWAITED if may_change and not is_final else doubt
                if is_a_score_alone and not (matches or rule.needs.fields <= _OF_A_SCORE):
                    doubt = AWAITED if is_traced else MISSING
                    routing.is_claimed |= not is_traced and _can_take(route, run)
                choices[name, doubt or (CHOSEN if matches else DECLINED), key if doubt else ""] += 1
            elif name in earlier.hidden_keys:
                doubt, key = HIDDEN, earlier.hidden_keys[name]
            else:
                doubt, key = AWAITED if was_awaited else "", earlier.missing_keys.get(name, "")
            routing.chosen[name] = matches
            if doubt == HIDDEN:
                routing.hidden_keys[name] = key
            elif key:
                routing.missing_keys[name] = key
            if _can_take(route, run) or not self._left_over.isdisjoint(route.payloads):
                routing.is_claimed |= matches or doubt in (FAILED, HIDDEN)
                if doubt == AWAITED:
                    routing.awaited.append(name)
        return routing


def _is_traced(run: Run) -> bool:
    return bool(run.spans or run.earlier or (run.logs and run.logs[0].trace_id))


def _has_only_scores(run: Run) -> bool:
    """They are about a run that had spans, though those may be forgotten or have come by another way."""
    are_scores = (log.fields.layout.has_score and not log.call for log in run.logs)
    return bool(run.logs) and not (run.spans or run.earlier) and all(are_scores)


def _can_take(route: Route, run: Run) -> bool:
    """A judge or a ledger is no home for data. A backend that lacks logs still keeps its tenant's from `otherwise`."""
    return Signal.TRACES in route.payloads if _is_traced(run) else not route.payloads.isdisjoint(Signal)
