"""Decides which runs a person should look at."""

from pydantic import Field

from collector_svc.genai.evaluations import Evaluation, read_evaluations
from collector_svc.genai.run import Run
from collector_svc.processors.errors.settings import ErrorsSettings, Threshold
from collector_svc.processors.errors.signatures import SAFETY_ERROR
from collector_svc.processors.rules import Expression, Rule
from collector_svc.settings.types import Section

SAMPLING_RULE = "review"


class ReviewRule(Section):
    name: str = Field(pattern=r"^[\w .:/-]{1,64}$")
    """Shown as the reason in the queue."""
    when: Expression
    """A CEL expression over `run`."""


class ReviewSettings(Section):
    eval_threshold: Threshold = 0.6
    """An evaluation score under this queues its run."""
    evaluations: dict[str, Threshold] = Field(default_factory=dict)
    """By evaluation name, a threshold of its own. `faithfulness` has 0.5 unless it is named here."""
    guardrails: bool = True
    """Whether a guardrail, a content filter or a detected injection queues its run."""
    negative_feedback: bool = True
    """Whether negative feedback does."""
    violations: bool = True
    """Whether a broken invariant does."""
    rules: list[ReviewRule] = Field(default_factory=list)
    """Your own reasons."""

    @property
    def thresholds(self) -> dict[str, float]:
        return {"faithfulness": 0.5} | {name.lower(): score for name, score in self.evaluations.items()}


class ReviewCriteria:
    def __init__(self, settings: ReviewSettings, errors: ErrorsSettings | None) -> None:
        self._settings = settings
        self._thresholds = settings.thresholds
        self._rules = [(rule.name, Rule(rule.when)) for rule in settings.rules]
        self._lower_is_better = {
            name.lower()
            for name, each in (errors.evaluations if errors else {}).items()
            if each.direction == "lower_is_better"
        }

    def reasons(self, run: Run) -> list[str]:
        """What this pass shows. Every reason is a fixed word or a name from the config."""
        found: list[str] | None = run.derived.get(self)
        if found is None:
            settings, totals = self._settings, run.totals
            guarded = totals.guardrail_triggered or totals.error_category == SAFETY_ERROR
            signs = {
                "evaluation": any(map(self._is_poor, read_evaluations(run))),
                "guardrail": settings.guardrails and guarded,
                "negative_feedback": settings.negative_feedback and totals.negative_feedback,
                "violation": settings.violations and totals.violations,
            }
            found = run.derived[self] = [reason for reason, present in signs.items() if present]
            found += [name for name, rule in self._rules if rule.matches(run)]
        return found

    def _is_poor(self, result: Evaluation) -> bool:
        name = result.name.lower()
        if result.score is None:
            return result.passed is False
        if name in self._lower_is_better:
            own = self._thresholds.get(name)
            return result.passed is False if own is None else result.score > own
        return result.score < self._thresholds.get(name, self._settings.eval_threshold)
