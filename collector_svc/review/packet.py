"""A hand-off for a failed run: what happened, what should have, where it went wrong, and what to do next."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from collector_svc.answers.exchanges import stored_fields
from collector_svc.answers.judged import judged_exchange
from collector_svc.dialects.chat.parser import schema_in
from collector_svc.dialects.dialect import Dialect
from collector_svc.processors.errors.settings import ErrorsSettings, EvaluationSettings
from collector_svc.processors.invariants import InvariantsSettings
from collector_svc.record.stored_run import Row, StoredRun
from collector_svc.settings.errors import UserError
from collector_svc.settings.yaml_file import read_packaged

LONGEST_QUOTE = 300
_ADVICE = read_packaged(__package__, "advice.yaml")


class Packets:
    """Expectations come from the config as it is now."""

    def __init__(self, processors: Mapping[str, Any], dialect: Dialect) -> None:
        self._errors: ErrorsSettings = processors.get("errors") or ErrorsSettings()
        self._invariants: InvariantsSettings = processors.get("invariants") or InvariantsSettings()
        self._dialect = dialect

    def of(self, run: StoredRun) -> Row:
        summary = run.summary
        category, violations = summary.get("error_category"), summary.get("violations", [])
        if not (category or violations):
            raise UserError(
                f"the run {run.trace_id} has no error or violation, so there is nothing to hand off"
            )
        origins = [span for span in run.spans if category and span["error_category"] == category]
        origin = next((span for span in origins if span["error_reason"] == summary["error_reason"]), None)
        causes = {category: origin} if category else {}
        by_id, first = {span["span_id"]: span for span in run.spans}, next(iter(run.spans), None)
        causes |= {rule: by_id.get(run.broken_at.get(rule), first) for rule in violations}
        tools = Counter(span["tool_name"] for span in run.spans if span["kind"] == "tool" and span["is_call"])
        cause = min(causes, key=lambda name: (0, span["start_time"]) if (span := causes[name]) else (1, 0))
        diverged = causes[cause]
        expected = {category: self._instead_of_error(run, origin)} if category else {}
        expected |= {rule: self._rule(rule) for rule in violations}
        exchange = judged_exchange(run, self._dialect)
        return {
            "trace_id": run.trace_id,
            "scenario": _present(
                _of(summary, "name service start_time prompt_version models"),
                question=exchange and _quote(exchange.question),
            ),
            "expected": expected,
            "observed": _present(
                _of(summary, "error_category error_reason violations scores cost"),
                recovered=summary["error_recovered"] or None,
                message=origin and _quote(origin.get("status_message")),
                tool_calls=dict(tools),
                answer=exchange and _quote(exchange.answer),
            ),
            "first_divergence": diverged
            and _present(_of(diverged, "span_id name start_time model tool_name policy_rule"), cause=cause),
            "next_action": _next_action(cause, summary["error_reason"] if cause == category else None),
        }

    def _instead_of_error(self, run: StoredRun, origin: Row | None) -> Any:
        category, reason, errors = run.summary["error_category"], run.summary["error_reason"], self._errors
        attributes = origin["attributes"] if origin else {}
        if category == "format_error" and (schema := self._schema(run, origin, reason)):
            return {"schema": schema}
        if reason in ("token_budget", "cost_budget") and (
            budget := attributes.get(reason) or getattr(errors, reason)
        ):
            return f"{reason} of {budget} is not exceeded"
        if reason == "evaluation" and run.summary["scores"]:
            return {name: self._passing_score(name) for name in run.summary["scores"]}
        return _ADVICE["expected"].get(category, "no error")

    def _passing_score(self, name: str) -> str:
        by_name = {key.lower(): each for key, each in self._errors.evaluations.items()}
        own = by_name.get(name.lower(), EvaluationSettings())
        threshold = self._errors.eval_threshold if own.threshold is None else own.threshold
        return f"at {'least' if own.direction == 'higher_is_better' else 'most'} {threshold:g}"

    def _schema(self, run: StoredRun, origin: Row | None, reason: str) -> Any:
        schemas, attributes = self._errors.schemas, origin["attributes"] if origin else {}
        if reason == "tool_arguments":
            return schemas.tools.get(origin["tool_name"]) if origin and origin["tool_name"] else schemas.tools
        fields, of_run = (
            stored_fields(each, origin["scope"] if origin else None, self._dialect)
            for each in (attributes, run.summary["attributes"])
        )
        templates = fields.read_all("prompt_template") + of_run.read_all("prompt_template")
        configured = (schemas.prompts.get(name) for name in templates if isinstance(name, str))
        carried = map(schema_in, fields.read_all("output_schema"))
        return next(filter(None, (*configured, *carried)), None)

    def _rule(self, name: str) -> str:
        rules = self._invariants
        budgets = (
            f"at most ${rules.max_cost:g}" if rules.max_cost is not None else "no more than its cost_budget"
        )
        least, most = rules.min_retrieval_ratio or 0, rules.max_retrieval_ratio
        ratio = f"at least {least:g}" if most is None else f"{least:g} to {most:g}"
        described = {
            "max_tool_calls": f"at most {rules.max_tool_calls} tool calls",
            "repeated_tool_call": f"at most {rules.max_repeated_calls} calls of a tool with the same arguments",
            "over_budget": f"the run costs {budgets}",
            "denied_action": f"at most {rules.max_denied_actions} denied actions",
            "retrieval_ratio": f"{ratio} retrievals for each model call",
            "tool_not_allowed": f"only these tools are called: {', '.join(rules.allowed_tools or ())}",
            "requires_approval": f"an approval before any call of {', '.join(rules.requires_approval)}",
        } | {rule.name: f"this is false: {rule.when}" for rule in rules.rules}
        return described.get(name, "a rule that is no longer in the config")


def _next_action(cause: str, reason: str | None) -> str:
    advice = _ADVICE["by_reason"].get(reason) or _ADVICE["by_cause"].get(cause)
    return str(advice or f"Read the run's spans against the rule {cause}.")


def _quote(text: str | None) -> str | None:
    return text if not text or len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 1] + "…"


def _present(fields: Row, **more: Any) -> Row:
    return {key: value for key, value in (fields | more).items() if value not in (None, [], {})}


def _of(row: Row, keys: str) -> Row:
    return {key: row[key] for key in keys.split()}
