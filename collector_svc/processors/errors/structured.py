"""Checks JSON answers and tool arguments, and leaves the content as it came."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.chat.answers import answer_text, tool_calls
from collector_svc.dialects.chat.parser import parse_definitions, schema_in
from collector_svc.dialects.content import canonical, read_arguments
from collector_svc.genai.coerce import as_data, as_name, as_word, is_too_large_to_parse
from collector_svc.genai.facts import MODEL, TOOL
from collector_svc.genai.index import RunIndex
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.tags import REDACTED
from collector_svc.metrics.families import FAMILIES
from collector_svc.processors.errors.json_repair import CLEAN, INVALID, OUTCOMES, read_json
from collector_svc.processors.errors.schemas import ITEMS, Schema, values_at
from collector_svc.processors.errors.settings import SchemaSettings
from collector_svc.processors.model_labels import ModelLabels

MAX_CACHED_BYTES = 16 * 1024 * 1024  # in each of the two caches
MAX_DEFINITION_LENGTH = 128 * 1024  # larger ones are not checked against

_ASKS_FOR_JSON = re.compile(r"json_object|json_schema|application/json|\"output_mode\": ?\"(native|prompted)")
_FORMAT_KEYS = ("response_format", "text", "output_format", "output_config", "config", "generation_config")
_JSON_TYPES = ("json", "json_object", "json_schema")


def _defined_schema(given: tuple[str, str]) -> Schema | None:
    """Of the named tool among these definitions; with no name, the text is the schema itself."""
    text, tool = given
    if not tool:
        return _compile(schema_in(text))
    return _compile({each.name: each.schema for each in parse_definitions(text)}.get(tool))


def _compile(document: Any) -> Schema | None:
    try:
        return None if document is None else Schema(document)
    except ValueError:
        return None  # the application's fault, not the model's


def _asked_for(text: str) -> tuple[bool, Schema | None]:
    """Whether a response format, or parameters that hold one, ask for JSON; and in what schema."""
    request = as_data(text)
    if not isinstance(request, dict):
        return as_word(request) in _JSON_TYPES, None
    if request.get("output_mode") in ("native", "prompted"):
        return True, _compile(schema_in(request.get("output_object")))
    for holder in (request, *(as_data(request.get(key)) for key in _FORMAT_KEYS)):
        if isinstance(holder, dict):
            wanted = holder["format"] if isinstance(holder.get("format"), dict) else holder
            if wanted.get("response_mime_type") == "application/json":
                return True, _compile(schema_in(wanted.get("response_json_schema")))
            if wanted.get("type") in _JSON_TYPES or (wanted is request and _is_schema(request)):
                return True, _compile(schema_in(wanted))
    return False, None


def _is_schema(request: dict[str, Any]) -> bool:
    return schema_in(request) is not None


class Expectations:
    def __init__(self) -> None:
        self._definitions = Cache(_defined_schema, MAX_CACHED_BYTES, lambda key, _: _size(key[0] + key[1]))
        self._formats = Cache(_asked_for, MAX_CACHED_BYTES, lambda text, _: _size(text))

    def of_answer(self, span: Span) -> tuple[bool, Schema | None]:
        fields = span.fields
        for text in (
            *fields.texts("output_schema"),
            *filter(_ASKS_FOR_JSON.search, fields.texts("parameters")),
        ):
            if len(text) <= MAX_DEFINITION_LENGTH and (found := self._formats[text])[0]:
                return found
        return as_word(fields.read("output_type")) in _JSON_TYPES or "output_json" in fields, None

    def of_arguments(self, span: Span, tool: str) -> Schema | None:
        sources = [(text, tool) for text in span.fields.texts("tool_definitions")]
        if span.facts.tool:
            sources += [(text, "") for text in span.fields.texts("tool_schema")]
        for text, name in sources:
            if len(text) <= MAX_DEFINITION_LENGTH and (schema := self._definitions[text, name]):
                return schema
        return None


def _size(text: str) -> int:
    """Allows for the compiled schema too."""
    return 2 * len(text) + 8192


OUTPUTS = FAMILIES["collector_structured_outputs_total"]
FIELDS = FAMILIES["collector_output_fields_total"]
ENUM_VALUES = FAMILIES["collector_output_enum_values_total"]

OUTCOME = "collector.output.outcome"
ANSWER, ARGUMENTS = "output", "tool_arguments"

_DECLINED = ("refusal", "content_filter", "guardrail")
_EMPTY: tuple[Any, ...] = (None, "", [], {})


class _Check(NamedTuple):
    target: str
    tool: str
    schema: Schema | None
    outcome: str
    data: Any


class StructuredOutput:
    def __init__(self, settings: SchemaSettings, models: ModelLabels) -> None:
        self._prompts = {name: Schema(document, name) for name, document in settings.prompts.items()}
        self._tools = {name: Schema(document, name) for name, document in settings.tools.items()}
        self._expectations = Expectations()
        self._models = models

    def check(self, run: Run, index: RunIndex, refused: set[bytes]) -> dict[bytes, str]:
        """By span id, what was invalid: the answer or the arguments."""
        invalid: dict[bytes, str] = {}
        counted: set[object] = set()
        templates = _templates(run, index) if self._prompts else {}
        for span in index.model_spans:
            facts = span.facts
            if span.fields.layout.has_answer and facts.kind == MODEL and facts.span_id not in refused:
                checks = list(self._check_model(span, self._prompts.get(templates.get(facts.span_id, ""))))
                if checks or span.fields.layout.upstream_keys:
                    self._record(run, span, checks, index.call_id(facts), counted, invalid)
        for span in index.tools:
            if (self._tools or span.fields.layout.has_definitions) and span.facts.is_call:
                self._record(run, span, list(self._check_tool(span)), None, counted, invalid)
        return invalid

    def _check_model(self, span: Span, configured: Schema | None) -> Iterator[_Check]:
        layout, finish = span.fields.layout, span.facts.finish_reason
        if finish in _DECLINED or OUTCOME in span.attributes:
            return
        if (configured or layout.has_format) and finish != "tool_calls":
            wanted, schema = (True, configured) if configured else self._expectations.of_answer(span)
            if (
                wanted
                and (text := answer_text(span.fields))
                and REDACTED not in text
                and not is_too_large_to_parse(text)
            ):
                yield _Check(ANSWER, "", schema, *read_json(text, schema.accepts if schema else None))
        if (self._tools or layout.has_definitions) and _may_call_tools(span):
            for call in tool_calls(span.fields):
                yield from self._check_arguments(span, call.name, call.arguments)

    def _check_tool(self, span: Span) -> Iterator[_Check]:
        if OUTCOME in span.attributes:
            return
        arguments = read_arguments(span)
        # A general input key may hold one bare value or positional arguments, which no schema describes.
        by_name = isinstance(arguments, dict) and arguments.keys() != {"args", "kwargs"}
        if by_name or "tool_arguments" in span.fields:
            yield from self._check_arguments(span, span.facts.tool, arguments)

    def _check_arguments(self, span: Span, tool: str, arguments: Any) -> Iterator[_Check]:
        schema = self._tools.get(tool) or self._expectations.of_arguments(span, tool)
        if schema is None or arguments is None or arguments == "":
            return
        if isinstance(arguments, str):
            if is_too_large_to_parse(arguments):
                return
            outcome, data = read_json(arguments, schema.accepts)
        else:
            outcome, data = CLEAN if schema.accepts(arguments) else INVALID, arguments
        if outcome != INVALID or REDACTED not in str(arguments):
            yield _Check(ARGUMENTS, tool, schema, outcome, data)

    def _record(
        self,
        run: Run,
        span: Span,
        checks: list[_Check],
        call: bytes | None,
        counted: set[object],
        invalid: dict[bytes, str],
    ) -> None:
        facts = span.facts
        if checks:
            span.added[OUTCOME] = max((check.outcome for check in checks), key=OUTCOMES.index)
        elif (earlier := span.attributes.get(OUTCOME)) in OUTCOMES:
            # An earlier instance saw the content before it was masked, so its word stands.
            target = ANSWER if call and facts.finish_reason != "tool_calls" else ARGUMENTS
            checks = [_Check(target, "", None, str(earlier), None)]
        model = self._models.label(facts.model, facts) if checks else ""
        for number, check in enumerate(checks):
            # The model's request for a tool and the tool's own span show the same arguments.
            request = (check.tool, canonical(check.data) if check.tool else None)
            if (call, number) in counted if call else request in counted:
                continue
            if call:
                counted.update(((call, number), request))
            if check.outcome == INVALID:
                invalid.setdefault(facts.span_id, check.target)
            if call not in run.index.earlier:
                name = check.schema.name if check.schema else ""
                run.meter.add(OUTPUTS, (check.outcome, check.target, name, model, facts.prompt_version))
                if check.schema and name and check.data is not None:
                    _count_fields(run, check.schema, check.data, model)


def _may_call_tools(span: Span) -> bool:
    """A search of the text, which spares most answers a parse."""
    outputs = span.fields.texts("output_messages") + span.fields.texts("output")
    return "output_tool_calls" in span.fields or any(
        "tool_" in text or "function_call" in text for text in outputs
    )


def _templates(run: Run, index: RunIndex) -> dict[bytes, str]:
    """Each span's prompt template, or its nearest ancestor's."""
    templates = {
        span.facts.span_id: name
        for span in run.spans
        if (name := as_name(span.fields.read("prompt_template")))
    }
    if templates:
        for facts, parent in index.tree.links:
            # A tool may call a model with a prompt of its own.
            if parent and parent.span_id in templates and facts.kind != TOOL:
                templates.setdefault(facts.span_id, templates[parent.span_id])
    return templates


def _count_fields(run: Run, schema: Schema, data: Any, model: str) -> None:
    for path, choices in schema.fields.items():
        field = ".".join(path).replace(f".{ITEMS}", ITEMS)
        for value in values_at(data, path):
            run.meter.add(FIELDS, (schema.name, field, "empty" if value in _EMPTY else "filled", model))
            # Only values from the schema become labels, never the model's own.
            if value is not None and value in choices:
                label = value if isinstance(value, str) else json.dumps(choices[choices.index(value)])
                run.meter.add(ENUM_VALUES, (schema.name, field, label, model))
