"""The `run` object that CEL rules see."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from collector_svc.genai.coerce import as_name, spelled
from collector_svc.genai.facts import LOGGED, Facts
from collector_svc.genai.run import Run
from collector_svc.genai.span import Log, Point, Span
from collector_svc.otlp.attributes import Attributes

Keys = frozenset[str] | None  # the attribute keys that a rule names; None when it may need any

_SERVICE = frozenset({"service.name"})

# Plain values, read from `run.totals` afresh for each rule, since processors change them.
TOTALS: dict[str, Callable[[Run], Any]] = {
    "trace_id": lambda run: run.trace_id.hex(),
    "name": lambda run: run.totals.name,
    "service": lambda run: (
        run.totals.service or as_name(resource_attributes(run, _SERVICE).get("service.name"))
    ),
    "duration": lambda run: run.totals.duration,
    "span_count": lambda run: run.totals.spans,
    "genai": lambda run: run.totals.genai,
    "has_root": lambda run: bool(run.totals.root_id),
    "missing_parents": lambda run: run.totals.missing_parents,
    "prompt_version": lambda run: run.totals.prompt_version,
    "cost": lambda run: run.totals.cost,
    "unpriced_calls": lambda run: run.totals.unpriced_calls,
    "estimated_calls": lambda run: run.totals.estimated_calls,
    "tokens": lambda run: run.totals.input_tokens + run.totals.output_tokens,
    "input_tokens": lambda run: run.totals.input_tokens,
    "output_tokens": lambda run: run.totals.output_tokens,
    "groups": lambda run: dict(run.totals.groups),  # a copy, since a rule takes hidden values out of it
    "models": lambda run: run.totals.models,
    "model_calls": lambda run: run.totals.model_calls,
    "tools": lambda run: run.totals.tools,
    "tool_calls": lambda run: run.totals.tool_calls,
    "retrievals": lambda run: run.totals.retrievals,
    "denied_actions": lambda run: run.totals.denied_actions,
    "error": lambda run: run.totals.error_category is not None,
    "error_category": lambda run: run.totals.error_category or "",
    "error_reason": lambda run: run.totals.error_reason,
    "error_recovered": lambda run: run.totals.error_recovered,
    "errors": lambda run: run.totals.errors,
    "refusals": lambda run: run.totals.refusals,
    "guardrail_triggered": lambda run: run.totals.guardrail_triggered,
    "evaluations": lambda run: run.totals.evaluations,
    "negative_feedback": lambda run: run.totals.negative_feedback,
    "error_logs": lambda run: run.totals.error_logs,
    "max_severity": lambda run: run.totals.max_severity,
    "violations": lambda run: run.totals.violations,
}

SPAN_FACTS: dict[str, Callable[[Facts], Any]] = {
    "id": lambda facts: facts.span_id.hex(),
    "parent_id": lambda facts: facts.parent_id.hex(),
    "start": lambda facts: facts.start / 1e9,
    "end": lambda facts: facts.end / 1e9,
    "duration": lambda facts: max(facts.end - facts.start, 0) / 1e9,
    "kind": lambda facts: facts.kind,
    "is_call": lambda facts: facts.is_call,
    "operation": lambda facts: facts.operation,
    "provider": lambda facts: facts.provider,
    "model": lambda facts: facts.model,
    "finish_reason": lambda facts: facts.finish_reason,
    "input_tokens": lambda facts: facts.input_tokens or 0,
    "output_tokens": lambda facts: facts.output_tokens or 0,
    "cost": lambda facts: facts.cost or 0.0,
    "tool": lambda facts: facts.tool,
    "agent": lambda facts: facts.agent,
    "prompt_version": lambda facts: facts.prompt_version,
    "policy_decision": lambda facts: facts.policy_decision,
    "policy_rule": lambda facts: facts.policy_rule,
    "error_category": lambda facts: facts.error_category,
    "error_reason": lambda facts: facts.error_reason,
}

RUN_FIELDS = (*TOTALS, "attributes", "resource", "all_attributes", "spans")
SPAN_FIELDS = (*SPAN_FACTS, "name", "events", "attributes")


def root_attributes(run: Run, keys: Keys) -> dict[str, Any]:
    head = run.head
    return _span_attributes(head, keys) if head else {}


def resource_attributes(run: Run, keys: Keys) -> dict[str, Any]:
    items: Sequence[Span | Log | Point] = run.spans or run.logs or run.points
    item = run.head or next(iter(items), None)
    return _decode(item.origin.resource, keys) if item else {}


def all_attributes(run: Run, keys: Keys, earlier: Mapping[str, str]) -> dict[str, str]:
    """For each key, the first of: the root's value, that of `earlier` passes, a span's, a log record's, a resource's.

    Each is text, since one service sends an id as a number and the next as a string.
    """
    # Log records outside a trace share a run only because they shared a request.
    logs = [log for log in run.logs if log.trace_id]
    places = [
        root_attributes(run, keys),
        earlier,
        *(_span_attributes(span, keys) for span in run.spans),
        *(_decode(log.attributes, keys) for log in logs),
        resource_attributes(run, keys),
        *(_decode(origin.resource, keys) for origin in dict.fromkeys(span.origin for span in run.spans)),
    ]
    return as_texts(*places)


def as_texts(*places: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: spelled(value)
        for place in reversed(places)
        for key, value in place.items()
        if isinstance(value, str | int | float) and value != ""
    }


def span_objects(run: Run, fields: frozenset[str], keys: Keys) -> list[dict[str, Any]]:
    """Spans from earlier passes have their facts, but no name, events or attributes."""
    readers = [(field, read) for field, read in SPAN_FACTS.items() if field in fields]
    earlier = [(facts, None) for facts in run.earlier if facts.evidence != LOGGED]
    spans: list[tuple[Facts, Span | None]] = [*earlier, *((span.facts, span) for span in run.spans)]
    if run.earlier:
        spans.sort(key=lambda pair: pair[0].start)
    objects = []
    for facts, span in spans:
        built = {field: read(facts) for field, read in readers}
        if "name" in fields:
            built["name"] = span.name if span else ""
        if "events" in fields:
            built["events"] = [event.name for event in span.events] if span else []
        if "attributes" in fields:
            built["attributes"] = _span_attributes(span, keys) if span else {}
        objects.append(built)
    return objects


def _span_attributes(span: Span, keys: Keys) -> dict[str, Any]:
    values = _decode(span.attributes, keys)
    for key, value in span.added.items():
        if value is None:
            values.pop(key, None)
        elif keys is None or key in keys:
            values[key] = value
    return values


def _decode(attributes: Attributes, keys: Keys) -> dict[str, Any]:
    if keys is None:
        return attributes.to_dict()
    return {key: attributes.get(key) for key in keys if key in attributes}
