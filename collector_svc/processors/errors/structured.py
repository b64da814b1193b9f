"""Checks JSON answers and tool arguments, mending their form where it can. The content stays as it came."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Final, NamedTuple

import msgspec

from collector_svc.dialects.chat.parser import answer_text, tool_calls
from collector_svc.dialects.content import canonical, read_arguments
from collector_svc.genai.coerce import as_name, is_too_large_to_parse
from collector_svc.genai.facts import MODEL, TOOL
from collector_svc.genai.run import Run, Span
from collector_svc.genai.tags import REDACTED
from collector_svc.metrics.meter import FAMILIES
from collector_svc.processors.errors.schemas import (
    ITEMS,
    Schema,
    expected_answer,
    expected_arguments,
    values_at,
)
from collector_svc.processors.errors.settings import SchemaSettings
from collector_svc.processors.run_metrics import ModelLabels

OUTPUTS = FAMILIES["collector_structured_outputs_total"]
FIELDS = FAMILIES["collector_output_fields_total"]
ENUM_VALUES = FAMILIES["collector_output_enum_values_total"]

OUTCOME = "collector.output.outcome"
ANSWER, ARGUMENTS = "output", "tool_arguments"

_DECLINED = ("refusal", "content_filter", "guardrail")
_EMPTY: tuple[Any, ...] = (None, "", [], {})

CLEAN: Final = "clean"
EXTRACTED: Final = "extracted"
REPAIRED: Final = "repaired"
INVALID: Final = "invalid"
OUTCOMES = (CLEAN, EXTRACTED, REPAIRED, INVALID)  # from best to worst

MAX_CANDIDATES = 8
MAX_SEARCHED_LENGTH = 256 * 1024

_NOTHING = object()
_decode = msgspec.json.Decoder().decode
_OPENER = re.compile(r"[{\[]")
_OPENS_JSON = re.compile(r"""\{\s*(?:["'“]|\w+\s*:|$)|\[\s*(?:["'“{\[\d-]|$)""")
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^“”]*+”)
      | (?P<comment>//[^\n]*+|/\*.*?(?:\*/|\Z))
      | (?P<word>[\w$.+-]++)
      | (?P<mark>\S)""",
    re.VERBOSE | re.DOTALL,
)
_LITERALS = {"True": "true", "False": "false", "None": "null"}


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
        self._models = models

    def check(self, run: Run, refused: set[bytes]) -> dict[bytes, str]:
        """By span id, what was invalid: the answer or the arguments."""
        invalid: dict[bytes, str] = {}
        counted: set[object] = set()
        templates = _templates(run) if self._prompts else {}
        for span in run.index.model_spans:
            facts = span.facts
            if span.fields.layout.has_answer and facts.kind == MODEL and facts.span_id not in refused:
                checks = list(self._check_model(span, self._prompts.get(templates.get(facts.span_id, ""))))
                if checks or span.fields.layout.upstream_keys:
                    self._record(run, span, checks, counted, invalid)
        for span in run.index.tools:
            if (self._tools or span.fields.layout.has_definitions) and span.facts.is_call:
                self._record(run, span, list(self._check_tool(span)), counted, invalid)
        return invalid

    def _check_model(self, span: Span, configured: Schema | None) -> Iterator[_Check]:
        layout, finish = span.fields.layout, span.facts.finish_reason
        if finish in _DECLINED or OUTCOME in span.attributes:
            return
        if (configured or layout.has_format) and finish != "tool_calls":
            wanted, schema = (True, configured) if configured else expected_answer(span.fields)
            text = answer_text(span.fields) if wanted else None
            if text and REDACTED not in text and not is_too_large_to_parse(text):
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
        schema = self._tools.get(tool) or expected_arguments(span, tool)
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
        self, run: Run, span: Span, checks: list[_Check], counted: set[object], invalid: dict[bytes, str]
    ) -> None:
        facts = span.facts
        call = run.index.call_id(facts) if facts.kind == MODEL else None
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


def _templates(run: Run) -> dict[bytes, str]:
    """Each span's prompt template, or its nearest ancestor's."""
    own = ((span.span_id, as_name(span.fields.read("prompt_template"))) for span in run.spans)
    templates = {span_id: name for span_id, name in own if name}
    for facts, parent in run.index.tree.links:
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


def read_json(text: str, accepts: Callable[[Any], bool] | None) -> tuple[str, Any]:
    """The outcome, and the data, which is None when no JSON was found. No value is invented or completed."""
    data = _parse(text)
    if data is not _NOTHING:
        return CLEAN if accepts is None or accepts(data) else INVALID, data
    found = []
    for candidate, tokens in _candidates(text[:MAX_SEARCHED_LENGTH]):
        outcome, data = EXTRACTED, _parse(candidate)
        if data is _NOTHING:
            outcome, data = REPAIRED, _parse(_mend(tokens))
        if data is not _NOTHING:
            found.append((len(candidate), outcome, data))
    # The longest first: prose has brackets of its own, as in [1].
    found.sort(key=lambda each: -each[0])
    for _, outcome, data in found:
        if accepts(data) if accepts else not _is_citation(data, text):
            return outcome, data
    return INVALID, found[0][2] if found else None


def _is_citation(data: Any, text: str) -> bool:
    return (
        isinstance(data, list) and len(data) <= 1 and "```" not in text and all(type(x) is int for x in data)
    )


def _parse(text: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return _NOTHING


def _candidates(text: str) -> Iterator[tuple[str, list[re.Match[str]]]]:
    """Each outermost balanced `{…}` or `[…]`, with its tokens."""
    position = 0
    for _ in range(MAX_CANDIDATES):
        opener = _OPENER.search(text, position)
        if opener is None:
            return
        tokens = _balanced(text, opener.start())
        if tokens:
            position = tokens[-1].end()
            yield text[opener.start() : position], tokens
        elif _OPENS_JSON.match(text, opener.start()):
            return  # it was cut off, and a whole object inside it is not the answer
        else:
            position = opener.end()


def _balanced(text: str, start: int) -> list[re.Match[str]] | None:
    tokens, depth = [], 0
    for token in _TOKEN.finditer(text, start):
        if token.lastgroup == "comment":
            continue
        tokens.append(token)
        if token.lastgroup == "mark":
            if token[0] in "\"'“":
                return None  # a string that never ends
            depth += (token[0] in "{[") - (token[0] in "}]")
            if depth == 0:
                return tokens
    return None


def _mend(tokens: list[re.Match[str]]) -> str:
    """Quotes, Python's literals, bare keys, comments and trailing commas."""
    mended = []
    for index, token in enumerate(tokens):
        text = token[0]
        following = tokens[index + 1][0] if index + 1 < len(tokens) else ""
        if token.lastgroup == "string":
            text = _requote(text[1:-1])
        elif token.lastgroup == "word":
            text = json.dumps(text) if following == ":" else _LITERALS.get(text, text)
        elif text == "," and following in ("}", "]") and tokens[index - 1][0] not in ("{", "[", ","):
            continue
        mended.append(text)
    return " ".join(mended)


def _requote(body: str) -> str:
    def escape(match: re.Match[str]) -> str:
        found = match[0]
        return "'" if found == "\\'" else found if found[0] == "\\" else json.dumps(found)[1:-1]

    return '"' + re.sub(r'\\.|["\x00-\x1f]', escape, body, flags=re.DOTALL) + '"'
