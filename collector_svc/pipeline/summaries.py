"""The run summaries that a pipeline's exporters ask for, and the reasons for review that go into them."""

from collections.abc import Iterator

from collector_svc.genai.run import Run
from collector_svc.pipeline.blueprint import Blueprint
from collector_svc.pipeline.summary import Summariser
from collector_svc.pipeline.summary_record import Summary, encode_lines
from collector_svc.processors.errors.settings import ErrorsSettings
from collector_svc.processors.redaction.output import Payload, Redacted
from collector_svc.processors.redaction.redactor import Personal, Redactor
from collector_svc.processors.review import ReviewCriteria

BATCH_SUMMARIES = 500


class Summaries:
    def __init__(self, blueprint: Blueprint, redactors: dict[str, Redactor]) -> None:
        settings = {step.name: step.settings for step in blueprint.steps}
        errors = settings.get("errors")
        group_by = tuple(getattr(settings.get("cost"), "group_by", ()))
        self._criteria = [
            ReviewCriteria(review, errors if isinstance(errors, ErrorsSettings) else None)
            for review in blueprint.reviews
        ]
        self._by_policy = {
            route.policy: Summariser(redactors[route.policy], blueprint.dialect, group_by)
            for route in blueprint.routes
            if Payload.RUNS in route.payloads
        }
        self.wanted = bool(self._by_policy)

    def review_reasons(self, run: Run) -> list[str]:
        return list(dict.fromkeys(reason for each in self._criteria for reason in each.reasons(run)))

    def of(self, run: Run, items: int, personal: Personal) -> Iterator[tuple[str, Summary]]:
        reasons = self.review_reasons(run)
        for policy, summariser in self._by_policy.items():
            yield policy, summariser.summarise(run, items, reasons, personal)

    @staticmethod
    def batches(summaries: list[Summary]) -> Iterator[Redacted]:
        for start in range(0, len(summaries), BATCH_SUMMARIES):
            batch = summaries[start : start + BATCH_SUMMARIES]
            yield Redacted(Payload.RUNS, len(batch), encode_lines(batch))
