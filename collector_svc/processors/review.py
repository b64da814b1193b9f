"""Decides which runs a person should look at."""

from pydantic import Field

from collector_svc.genai.run import Evaluation, Run
from collector_svc.processors.errors.settings import ErrorsSettings, Threshold
from collector_svc.processors.errors.signatures import SAFETY_ERROR
from collector_svc.processors.rules import CelRule, Expression
from collector_svc.settings.types import RuleName, Section


class ReviewRule(Section):
    name: RuleName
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


class ReviewCriteria:
    def __init__(self, settings: ReviewSettings, errors: ErrorsSettings | None) -> None:
        self._settings = settings
        own = {name.lower(): score for name, score in settings.evaluations.items()}
        self._thresholds = {"faithfulness": 0.5} | own
        self._rules = [(rule.name, CelRule(rule.when)) for rule in settings.rules]
        self._lower_is_better = errors.lower_is_better if errors else set()

    def process(self, run: Run) -> None:
        """Adds what this pass shows. Every reason is a fixed word or a name from the config."""
        settings, totals = self._settings, run.totals
        guarded = totals.guardrail_triggered or totals.error_category == SAFETY_ERROR
        signs = {
            "evaluation": any(map(self._is_poor, run.index.evaluations)),
            "guardrail": settings.guardrails and guarded,
            "negative_feedback": settings.negative_feedback and totals.negative_feedback,
            "violation": settings.violations and totals.violations,
        }
        reasons = [reason for reason, present in signs.items() if present]
        reasons += [name for name, rule in self._rules if rule.matches(run)]
        run.review_reasons = list(dict.fromkeys(run.review_reasons + reasons))

    def _is_poor(self, result: Evaluation) -> bool:
        name = result.name.lower()
        if result.score is None or (result.has_label and name not in self._settings.evaluations):
            return not result.passed
        if name in self._lower_is_better:
            own = self._thresholds.get(name)
            return not result.passed if own is None else result.score > own
        return result.score < self._thresholds.get(name, self._settings.eval_threshold)
