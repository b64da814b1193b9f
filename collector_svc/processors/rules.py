"""CEL rules over the `run` object."""

import functools
import re
from collections.abc import Container
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from collector_svc.genai.facts import Facts
from collector_svc.genai.run import Run, Span
from collector_svc.genai.tags import PSEUDONYM_FORM, REPLACEMENT, TOKEN_FORM
from collector_svc.metrics.meter import FAMILIES
from collector_svc.processors import run_object
from collector_svc.processors.run_object import needs_of

RULE_FAILURES = FAMILIES["collector_rule_failures_total"]

OTHERWISE = "otherwise"  # in place of an exporter's rule

MISSING, HIDDEN, FAILED = "missing_key", "hidden_value", "failed"

_MAP_FIELDS = ("attributes", "resource", "all_attributes", "groups")
_MISSING_KEY = "NOT_FOUND"
_MIXED_COMPARISON = re.compile(r"'_[<>=!]=?_' applied to '\((u?int, double|double, u?int)\)'")
_MIXED_ARITHMETIC = re.compile(r"_[-+*/]_.*\((u?int(64)?, double|double, u?int(64)?)\)")
_ARITHMETIC_HINT = "arithmetic cannot mix whole numbers with decimals; write 2.0 for 2, or double(run.tokens)"


@functools.cache
def _environment(variable: str) -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    # With fields of dynamic type, a double compares with an integer, as in `run.cost > 1`.
    fields = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    return cel.NewEnv(variables={variable: fields}, extensions=[ext_strings.ExtStrings()])


def _compile(expression: str, variable: str = "run") -> Any:
    try:
        return _environment(variable).compile(expression)
    except RuntimeError as error:
        problems = re.findall(r"<input>:\d+:(\d+): (.*)", str(error))
    real = [(column, problem) for column, problem in problems if not _MIXED_COMPARISON.search(problem)]
    if problems and not real:
        # Only the type checker objects to these; they evaluate as a person expects.
        return _environment(variable).compile(expression, disable_check=True)
    column, problem = real[0] if real else ("1", "it cannot be compiled")
    if _MIXED_ARITHMETIC.search(problem):
        problem = _ARITHMETIC_HINT
    elif name := re.match(r"undeclared reference to '(\w+)'", problem):
        fields = run_object.RUN_FIELDS if variable == "run" else run_object.SPAN_FIELDS
        hint = f"; did you mean {variable}.{name[1]}?" if name[1] in fields else ""
        problem = f"unknown name {name[1]}{hint}"
    raise ValueError(f"not a valid CEL expression, at column {column}: {problem}")


class Judgement(NamedTuple):
    matches: bool
    doubt: str = ""  # why it is neither true nor false: MISSING, HIDDEN or FAILED
    key: str = ""  # the field or key that is missing or hidden, if the rule's own text names it


class CelRule:
    def __init__(self, expression: str, distrusts_parts: bool = False) -> None:
        """With `distrusts_parts`, a value counts as hidden if any part of it is."""
        self._program = _compile(expression)
        self.needs = needs_of(expression)
        # A rule that spells out a pseudonym is meant to compare pseudonyms.
        forms = [form for form in (PSEUDONYM_FORM, TOKEN_FORM) if not re.search(form, expression)]
        hidden = re.compile("|".join([REPLACEMENT, *forms]))
        self._is_hidden = hidden.search if distrusts_parts else hidden.fullmatch

    def matches(self, run: Run) -> bool:
        return self.judge(run).matches

    def judge(
        self,
        run: Run,
        known: Container[str] = run_object.RUN_FIELDS,
        found: dict[str, str] | None = None,
        is_whole: bool = True,
    ) -> Judgement:
        """A rule does not match if it needs a value that is missing, was redacted upstream, or may be yet to come.

        `found` is `run.all_attributes` for `keys_of_any_span` at least, so that many rules need one walk over the run.
        """
        needs, values = self.needs, self._values(run, known, found)
        maps = [values[field] for field in _MAP_FIELDS if field in values]
        maps += [span[name] for span in values.get("spans", ()) for name in _MAP_FIELDS if name in span]
        hidden = self._take_hidden(values, maps)
        outcome = _evaluate(self._program, "run", values)
        if _count_if_failed(outcome, run):
            return Judgement(False, FAILED)
        if hidden and (needs.sees_absence or not isinstance(outcome, bool)):
            return Judgement(False, HIDDEN, min(hidden & (needs.spelled | needs.fields), default=""))
        if not isinstance(outcome, bool):
            # CEL's text may quote span data, so only a name that the rule itself spells is passed on.
            name = str(outcome).rpartition(" : ")[2].strip('"')
            return Judgement(False, MISSING, name if name in needs.fields or name in needs.spelled else "")
        if needs.sees_absence and not (outcome and is_whole):
            absent = needs.spelled.difference(*maps)
            if absent or not (needs.spelled or is_whole):
                return Judgement(False, MISSING, min(absent, default=""))
        return Judgement(outcome)

    def is_settled(self, run: Run) -> bool:
        """Whether no span that is yet to come could change what it says of the run."""
        known, keys = {"trace_id", "tenant"}, self.needs.keys
        if run.root and not run.root.parent_id:
            known |= {"name", "service", "has_root", "groups", "resource"}
            if keys is not None and not any(key.startswith("collector.") for key in keys):  # those are totals
                on_root = run_object.as_texts(run_object.root_attributes(run, keys))
                known.add("attributes")
                if self.needs.keys_of_any_span <= on_root.keys():
                    known.add("all_attributes")
        return self.needs.fields <= known or isinstance(self.evaluate(run, known), bool)

    def evaluate(self, run: Run, known: Container[str] = run_object.RUN_FIELDS) -> object:
        """The expression's value, or CEL's text for its error, which may quote span data."""
        return _evaluate(self._program, "run", self._values(run, known, None))

    def _values(self, run: Run, known: Container[str], found: dict[str, str] | None) -> dict[str, Any]:
        fields, keys = [field for field in self.needs.fields if field in known], self.needs.keys
        values = {field: run_object.TOTALS[field](run) for field in fields if field in run_object.TOTALS}
        if "attributes" in fields:
            values["attributes"] = run_object.root_attributes(run, keys)
        if "resource" in fields:
            values["resource"] = run_object.resource_attributes(run, keys)
        if "all_attributes" in fields and found is not None and keys is not None:
            values["all_attributes"] = dict(found)
        elif "all_attributes" in fields:
            values["all_attributes"] = run_object.all_attributes(run, keys, found or {})
        if "spans" in fields:
            values["spans"] = run_object.span_objects(run, self.needs.span_fields, keys)
        return values

    def _take_hidden(self, values: dict[str, Any], maps: list[dict[str, Any]]) -> set[str]:
        """Removes the values that were redacted upstream, and returns their names."""
        names = {field for field, value in values.items() if type(value) is str and self._is_hidden(value)}
        for name in names:
            del values[name]
        compared = self.needs.compared
        for each in maps:
            for key in list(each) if compared is None else compared:
                if self._holds_hidden(each.get(key)):
                    names.add(key)
                    del each[key]
        return names

    def _holds_hidden(self, value: object) -> bool:
        if isinstance(value, str):
            return bool(self._is_hidden(value))
        inner = [*value, *value.values()] if isinstance(value, dict) else value
        return isinstance(inner, list) and any(map(self._holds_hidden, inner))


def _evaluate(program: Any, variable: str, values: dict[str, Any]) -> object:
    try:
        return program.eval(data={variable: values}).value()
    except (RuntimeError, UnicodeError) as error:  # such as CEL's limit on iterations
        return str(error)


def _count_if_failed(outcome: object, run: Run) -> bool:
    """Returns whether it failed. A missing key is no failure."""
    if has_failed := not isinstance(outcome, bool) and not str(outcome).startswith(_MISSING_KEY):
        run.meter.add(RULE_FAILURES)
    return has_failed


class SpanRule:
    """It does not match a span that lacks a key which it reads."""

    def __init__(self, expression: str) -> None:
        self._program = _compile(expression, "span")
        self._needs = needs_of(f"run.spans.exists(span, {expression}\n)")

    def matches(self, span: Span, run: Run) -> bool:
        outcome = self.evaluate(span.facts, span)
        return not _count_if_failed(outcome, run) and outcome is True

    def evaluate(self, facts: Facts, span: Span | None) -> object:
        values = run_object.span_object(facts, span, self._needs.span_fields, self._needs.keys)
        return _evaluate(self._program, "span", values)


def _check(expression: str) -> str:
    """Tries the rule on a made-up run, which shows the faults that dynamic types hide."""
    run = Run.empty()
    run.trace_id, run.earlier = bytes(16), [Facts(b"\x01" * 8, b"", 0, 1)]
    _check_outcome(CelRule(expression).evaluate(run), "run.cost > 0.5")
    return expression


def _check_span_rule(expression: str) -> str:
    _check_outcome(SpanRule(expression).evaluate(Facts(b"\x01" * 8, b"", 0, 1), None), 'span.name == "ping"')
    return expression


def _check_outcome(outcome: object, example: str) -> None:
    if not isinstance(outcome, str) or not re.match(r"[A-Z_]+: ", outcome):
        if not isinstance(outcome, bool):
            raise ValueError(f"a rule must be true or false, such as {example}")
    elif _MIXED_ARITHMETIC.search(outcome):
        raise ValueError(_ARITHMETIC_HINT)
    elif "No matching overloads" in outcome:
        raise ValueError(f"the types do not fit: {outcome.rpartition(' : ')[2]}")
    elif "regular expression" in outcome:
        raise ValueError(outcome.partition(": ")[2])


def _check_unless_otherwise(text: str) -> str:
    word = text.strip().lower()
    if word != OTHERWISE and word.isalpha() and word not in ("true", "false"):
        raise ValueError(f"expected a rule, such as run.cost > 1, or the word {OTHERWISE}")
    return OTHERWISE if word == OTHERWISE else _check(text)


def _as_text(given: object) -> object:
    return str(given).lower() if isinstance(given, bool) else given


Expression = Annotated[str, BeforeValidator(_as_text), AfterValidator(_check)]
ExpressionOrOtherwise = Annotated[str, BeforeValidator(_as_text), AfterValidator(_check_unless_otherwise)]
SpanExpression = Annotated[str, BeforeValidator(_as_text), AfterValidator(_check_span_rule)]
