"""Decides whether a whole run is kept."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import Verdict
from collector_svc.genai.run import Log, Run, Span
from collector_svc.genai.tags import REDACTED
from collector_svc.metrics.meter import FAMILIES
from collector_svc.otlp.records import Origin, origin_cache
from collector_svc.otlp.tracestate import NEVER, randomness, threshold_for, threshold_in
from collector_svc.processors.rules import CelRule, Expression
from collector_svc.settings.types import AnyCase, Fraction, RuleName, Section

RUNS_DECIDED = FAMILIES["collector_runs_total"]

EXPENSIVE_USD = 1.0
FIRST_PER_DEPLOYMENT = "first_per_deployment"
PROBABILITY = "probability"
RATE_SECONDS = 2.0  # over which traffic is measured for `max_runs_per_second`

_BUILT_IN: dict[str, Callable[[Run], object]] = {
    "errors": lambda run: run.totals.error_category,
    "error_logs": lambda run: run.totals.error_logs,
    "denied": lambda run: run.totals.denied_actions,
    "violations": lambda run: run.totals.violations,
    "expensive": lambda run: run.totals.cost > EXPENSIVE_USD,
    "negative_feedback": lambda run: run.totals.negative_feedback,
    "linked": lambda run: run.is_linked,
}


class DropRule(Section):
    name: RuleName
    """Shown in `collector.sampling.rule` and in metrics."""
    when: Expression
    """A CEL expression over `run`."""


class KeepRule(DropRule):
    probability: Fraction = 1.0
    """The share of matching runs that is kept."""


class SamplingSettings(Section):
    probability: Fraction = 1.0
    """The share kept of the runs that match no rule."""
    max_runs_per_second: Annotated[float, Field(gt=0)] | None = None
    """Lowers that share as traffic rises, so that an instance keeps about this many such runs."""
    unit: Annotated[Literal["run", "session"], AnyCase] = "run"
    """With `session`, chance keeps or drops all the runs of a conversation together."""
    first_per_deployment: int = Field(100, ge=0)
    """How many runs are always kept of each service, version and prompt version."""
    keep: list[KeepRule] = Field(default_factory=list)
    """Added to the built-in rules; one with a built-in rule's name replaces it."""
    drop: list[DropRule] = Field(default_factory=list)
    """Noise to drop, unless a keep rule matches it."""
    dry_run: bool = False
    """Label each run with the decision, and drop none."""

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        names = Counter(rule.name for rule in [*self.keep, *self.drop])
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two rules are named {twice[0]}")
        if self.max_runs_per_second and self.unit == "session":
            raise ValueError(
                "max_runs_per_second would split sessions as traffic changes; remove it, or the unit"
            )
        return self


class _Keep(NamedTuple):
    name: str
    matches: Callable[[Run], object]
    threshold: int = 0


class RateCap:
    """A run's threshold depends on the runs before it and never on its own chance, so weights stay true."""

    def __init__(self, runs_per_second: float, probability: float) -> None:
        self._allowed, self._probability = runs_per_second * RATE_SECONDS, probability
        self._recent = self._at = 0.0  # how many `probability` alone would have kept; earlier ones count less

    def threshold(self, run: Run) -> int:
        upstream = 1 - max((threshold_in(span.trace_state) for span in run.spans), default=0) / NEVER
        probability = min(self._probability, upstream)
        self._recent *= math.exp(-abs(run.now - self._at) / RATE_SECONDS)
        self._at = run.now
        self._recent += probability / upstream if run.spans and upstream else 0
        is_over = self._recent > self._allowed
        return threshold_for(probability * self._allowed / self._recent if is_over else self._probability)


class Sampling:
    Settings: ClassVar[type[SamplingSettings]] = SamplingSettings
    after: ClassVar[tuple[str, ...]] = ("cost", "errors", "invariants")

    def __init__(self, settings: SamplingSettings, name: str = "") -> None:
        self._settings, self._name = settings, name
        self._own = {rule.name: CelRule(rule.when) for rule in settings.keep}
        rules = {name: _Keep(name, matches) for name, matches in _BUILT_IN.items()}
        for rule in settings.keep:
            rules[rule.name] = _Keep(rule.name, self._own[rule.name].matches, threshold_for(rule.probability))
        # The config cannot replace this one: a run in the review queue needs its spans.
        review = _Keep("review", lambda run: run.review_reasons)
        # The surest first, so that the first match is the one that keeps the most.
        self._keep = sorted([*rules.values(), review], key=lambda rule: rule.threshold)
        self._drop = [(rule.name, CelRule(rule.when)) for rule in settings.drop]
        self._threshold = threshold_for(settings.probability)
        self._services = origin_cache(_service_of)
        self._cap: RateCap | None = None
        self.may_drop = not settings.dry_run and bool(
            self._threshold or self._keep[-1].threshold or self._drop or settings.max_runs_per_second
        )
        self.start_job({}, Counter())

    def share_cap(self, workers: int) -> None:
        if workers and (most := self._settings.max_runs_per_second):
            self._cap = RateCap(most / workers, self._settings.probability)

    def start_job(self, counted: dict[bytes, int], claimed: Counter[bytes]) -> None:
        """Takes how many runs each deployment has had, and a counter for the ones that this job adds."""
        self._counted, self._claimed = counted, claimed
        self._claims: dict[tuple[bytes, str], bytes] = {}  # the deployment of each run that was counted

    def release(self, run: Run) -> None:
        """For a run that is not decided after all."""
        if deployment := self._claims.pop((run.trace_id, run.tenant), None):
            self._claimed[deployment] -= 1

    def is_settled(self, run: Run, has_second_chance: bool) -> bool:
        """After `process`: whether the run would end up kept or dropped alike if the rest of it were here."""
        settings, verdict, root = self._settings, run.verdict, run.root
        strictest = max(self._threshold, self._keep[-1].threshold)
        if not self.may_drop:
            return True
        assert verdict
        strictest = max(strictest, verdict.threshold if self._cap else 0)
        has_root, own = bool(run.totals.root_id) and not run.totals.remote_root, self._own.get(verdict.rule)
        # The approval that an invariant misses may still come, but an error stays one.
        is_lasting = (
            own.is_settled(run) if own else has_root and verdict.rule in _BUILT_IN.keys() - {"violations"}
        )
        if verdict.keep and not verdict.threshold and is_lasting:
            return True
        knows_chance = (
            settings.unit == "run" or not strictest or (has_root and root and "session" in root.fields)
        )
        knows_deployment = has_root or not settings.first_per_deployment
        if not (knows_chance and knows_deployment and all(rule.is_settled(run) for _, rule in self._drop)):
            return False
        if not verdict.keep:
            return has_root and has_second_chance and all(rule.is_settled(run) for rule in self._own.values())
        is_kept_anyway = (run.trace_id, run.tenant) in self._claims or self._by_chance(
            run, "", strictest
        ).keep
        return is_kept_anyway and not any(rule.matches(run) for _, rule in self._drop)

    def process(self, run: Run) -> None:
        before = run.verdict
        if before and before.keep:
            _label(run, before)  # a kept run stays kept, under the same threshold
            return
        verdict = self._by_keep_rules(run)
        if before:
            verdict = verdict if verdict and verdict.keep else before
        elif verdict is None or verdict.threshold:
            verdict = self._otherwise(run, verdict)
        else:
            self._claim_first(run)
        decision = "keep" if verdict.keep else "drop"
        is_dry = self._settings.dry_run and not before
        _label(run, Verdict(True, verdict.rule) if is_dry else verdict)
        if is_dry and (head := run.head):
            head.added["collector.sampling.decision"] = decision
        if not before and run.spans:
            run.meter.add(
                RUNS_DECIDED, ("would_drop" if is_dry and not verdict.keep else decision, verdict.rule)
            )

    def _by_keep_rules(self, run: Run) -> Verdict | None:
        for name, matches, threshold in self._keep:
            if matches(run):
                return self._by_chance(run, name, threshold)
        return None

    def _otherwise(self, run: Run, by_rule: Verdict | None) -> Verdict:
        if by_rule is None:
            for name, rule in self._drop:
                if rule.matches(run):
                    return Verdict(False, name, NEVER)
        if self._claim_first(run):
            return Verdict(True, FIRST_PER_DEPLOYMENT)
        return by_rule or self._by_chance(
            run, PROBABILITY, self._cap.threshold(run) if self._cap else self._threshold
        )

    def _claim_first(self, run: Run) -> bool:
        if not self._settings.first_per_deployment or not run.spans:
            return False
        service = self._services[(run.root or run.spans[0]).origin]
        name = f"{self._name}{run.tenant}{service}{run.totals.prompt_version}"
        deployment = hashlib.blake2b(name.encode(), digest_size=8).digest()
        so_far = self._counted.get(deployment, 0) + self._claimed.get(deployment, 0)
        if so_far >= self._settings.first_per_deployment:
            return False
        self._claimed[deployment] += 1
        self._claims[run.trace_id, run.tenant] = deployment
        return True

    def _by_chance(self, run: Run, rule: str, threshold: int) -> Verdict:
        if not threshold:
            return Verdict(True, rule)
        if self._settings.unit == "session" and (session := _session_of(run)):
            # Not keyed, so that sidecars agree whatever their secrets. The digest never leaves.
            chance = int.from_bytes(hashlib.blake2b(session.encode(), digest_size=7).digest())
            return Verdict(chance >= threshold, rule, threshold, by_session=True)
        return Verdict(chance_of(run) >= threshold, rule, threshold)


def chance_of(run: Run) -> int:
    return randomness(
        run.trace_id, next((span.trace_state for span in run.spans if "rv:" in span.trace_state), "")
    )


def _label(run: Run, verdict: Verdict) -> None:
    run.verdict = verdict
    if verdict.keep and (head := run.head):
        head.added["collector.sampling.rule"] = verdict.rule


def _service_of(origin: Origin) -> str:
    return repr([origin.resource.get(f"service.{part}") for part in ("namespace", "name", "version")])


def _session_of(run: Run) -> str:
    """The root's, else that of the earliest span or log record that has one, else the resource's."""
    items: list[Span | Log] = [*filter(None, [run.root]), *run.spans, *run.logs]
    given = (item.fields.read("session") for item in items if "session" in item.fields)
    of_resource = (item.origin.resource.get("session.id") for item in items[:1])
    return next((name for name in map(as_name, chain(given, of_resource)) if name not in ("", REDACTED)), "")
