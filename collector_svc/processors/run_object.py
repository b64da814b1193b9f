"""The `run` object that CEL rules see, and which parts of it an expression uses."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from collector_svc.genai.coerce import as_name, spelled
from collector_svc.genai.facts import LOGGED, Facts
from collector_svc.genai.run import Log, Point, Run, Span
from collector_svc.otlp.values import Attributes
from collector_svc.settings.validation import unknown_name

Keys = frozenset[str] | None  # the attribute keys that a rule names; None when it may need any

_SERVICE = frozenset({"service.name"})

# Plain values, read from `run.totals` afresh for each rule, since processors change them.
TOTALS: dict[str, Callable[[Run], Any]] = {
    "trace_id": lambda run: run.trace_id.hex(),
    "tenant": lambda run: run.tenant,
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
SPAN_FIELDS = (*SPAN_FACTS, "name", "events", "attributes", "resource", "scope")
_STRING_OR_COMMENT = re.compile(
    r'''""".*?"""|\'\'\'.*?\'\'\'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//[^\n]*''', re.S
)
# With strings replaced by their numbers: `.name` or `["name"]`, but not a method.
_MEMBER = r'\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*"(\d+)"\s*\])'
_RUN = re.compile(rf"(?<![\w.])run\b(?:{_MEMBER})?")
_SPAN_LOOP = re.compile(r"\brun\s*\.\s*spans\s*\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)\s*,")
_ANY_LOOP = r"\(\s*{}\s*,"
_MAPS = ("attributes", "all_attributes", "resource")
_MAP_USE, _GROUPS_USE = (
    re.compile(rf'(?:"(\d+)"\s+in\s+\w+\s*\.\s*)?\b({names})\b(?:{_MEMBER})?')
    for names in ("|".join(_MAPS), "groups")
)
_COMPUTED_INDEX = re.compile(rf'\b(?:{"|".join(_MAPS)}|groups)\s*\[(?!\s*"\d+"\s*\])')
_TEXT_BESIDE_ANOTHER_TYPE = re.compile(
    rf"\ball_attributes{_MEMBER}\s*(?:[=!<>]=?|in\s*\[)\s*(?:-?\d|true\b|false\b)"
    r"|(?:\d|\btrue|\bfalse)\s*[=!<>]=?\s*run\s*\.\s*all_attributes\b"
)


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
        for place in places[::-1]
        for key, value in place.items()
        if isinstance(value, (str, int, float)) and value != ""
    }


def span_objects(run: Run, fields: frozenset[str], keys: Keys) -> list[dict[str, Any]]:
    """Spans from earlier passes have their facts, but no name, events or attributes."""
    earlier = [(facts, None) for facts in run.earlier if facts.evidence != LOGGED]
    spans: list[tuple[Facts, Span | None]] = [*earlier, *((span.facts, span) for span in run.spans)]
    if run.earlier:
        spans.sort(key=lambda pair: pair[0].start)
    return [span_object(facts, span, fields, keys) for facts, span in spans]


def span_object(facts: Facts, span: Span | None, fields: frozenset[str], keys: Keys) -> dict[str, Any]:
    built = {field: SPAN_FACTS[field](facts) for field in fields if field in SPAN_FACTS}
    if "name" in fields:
        built["name"] = span.name if span else ""
    if "scope" in fields:
        built["scope"] = span.origin.scope_name if span else ""
    if "events" in fields:
        built["events"] = [event.name for event in span.events] if span else []
    if "attributes" in fields:
        built["attributes"] = _span_attributes(span, keys) if span else {}
    if "resource" in fields:
        built["resource"] = _decode(span.origin.resource, keys) if span else {}
    return built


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


class Needs(NamedTuple):
    fields: frozenset[str]
    span_fields: frozenset[str]
    keys: Keys
    keys_of_any_span: frozenset[str]  # those that it spells out for `run.all_attributes`
    spelled: frozenset[str]  # the keys that it spells out for any map
    compared: Keys  # those of them whose values it reads; None if it works out which key to read
    sees_absence: bool  # it can be true or false because a key is not there


def needs_of(expression: str) -> Needs:
    """Raises ValueError for a field that does not exist."""
    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if match[0].startswith("//"):
            return ""
        strings.append(match[0][1:-1])
        return f'"{len(strings) - 1}"'

    code = _STRING_OR_COMMENT.sub(set_aside, expression)
    fields: set[str] = set()
    for name, number in _RUN.findall(code):
        field = strings[int(number)] if number else name
        if field and field not in RUN_FIELDS:
            raise ValueError(f"run.{field}: {unknown_name('field', field, RUN_FIELDS)}")
        fields.update([field] if field else RUN_FIELDS)
    _check_span_fields(code)
    if _TEXT_BESIDE_ANOTHER_TYPE.search(code):
        raise ValueError(
            'the values of run.all_attributes are text; write "42" for 42, or use int(...) or double(...)'
        )
    words = {*re.findall(r"\w+", code), *strings}
    uses = [_use(match, strings) for pattern in (_MAP_USE, _GROUPS_USE) for match in pattern.finditer(code)]
    keys = frozenset(use.key for use in uses if use.map != "groups")
    are_plain = keys and "" not in keys and set("".join(keys)).isdisjoint("\\\"'")
    indexes_run = not set(strings).isdisjoint(_MAPS)  # as in `run["resource"]`, whose keys are not looked for
    read = frozenset(use.key for use in uses if use.reads_value)
    return Needs(
        fields=frozenset(fields),
        span_fields=frozenset(words.intersection(SPAN_FIELDS)),
        keys=keys if are_plain and not indexes_run else None,
        keys_of_any_span=frozenset(use.key for use in uses if use.key and use.map == "all_attributes"),
        spelled=frozenset(use.key for use in uses if use.key),
        compared=None if indexes_run or _COMPUTED_INDEX.search(code) else read,
        sees_absence="has" in words or not all(use.reads_value for use in uses),
    )


def _check_span_fields(code: str) -> None:
    variables = _SPAN_LOOP.findall(code)
    for variable in set(variables):
        if len(re.findall(_ANY_LOOP.format(variable), code)) > variables.count(variable):
            continue  # the name also stands for something else
        for field, _ in re.findall(rf"(?<![\w.]){variable}{_MEMBER}", code):
            if field and field not in SPAN_FIELDS:
                raise ValueError(f"{variable}.{field}: {unknown_name('span field', field, SPAN_FIELDS)}")


class _Use(NamedTuple):
    map: str
    key: str  # empty if the map is used whole
    reads_value: bool  # and does not only ask whether the key is there


def _use(match: re.Match[str], strings: list[str]) -> _Use:
    tested, map_name, name, number = match.groups()
    key = name or (strings[int(number or tested)] if number or tested else "")
    return _Use(map_name, key, bool(name or number))
