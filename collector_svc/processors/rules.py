"""CEL rules over the `run` object."""

import functools
import re
from collections.abc import Container
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from collector_svc.genai.facts import Facts
from collector_svc.genai.run import Run
from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.meter import Meter
from collector_svc.processors import run_object
from collector_svc.processors.rule_needs import needs_of

RULE_FAILURES = FAMILIES["collector_rule_failures_total"]

OTHERWISE = "otherwise"  # in place of an exporter's rule

_MISSING_KEY = "NOT_FOUND"
_MIXED_COMPARISON = re.compile(r"'_[<>=!]=?_' applied to '\((u?int, double|double, u?int)\)'")
_MIXED_ARITHMETIC = re.compile(r"_[-+*/]_.*\((u?int(64)?, double|double, u?int(64)?)\)")
_ARITHMETIC_HINT = "arithmetic cannot mix whole numbers with decimals; write 2.0 for 2, or double(run.tokens)"


@functools.cache
def _environment() -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    # With fields of dynamic type, a double compares with an integer, as in `run.cost > 1`.
    run = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    return cel.NewEnv(variables={"run": run}, extensions=[ext_strings.ExtStrings()])


def _compile(expression: str) -> Any:
    try:
        return _environment().compile(expression)
    except RuntimeError as error:
        problems = re.findall(r"<input>:\d+:(\d+): (.*)", str(error))
    real = [(column, problem) for column, problem in problems if not _MIXED_COMPARISON.search(problem)]
    if problems and not real:
        # Only the type checker objects to these; they evaluate as a person expects.
        return _environment().compile(expression, disable_check=True)
    column, problem = real[0] if real else ("1", "it cannot be compiled")
    if _MIXED_ARITHMETIC.search(problem):
        problem = _ARITHMETIC_HINT
    elif name := re.match(r"undeclared reference to '(\w+)'", problem):
        hint = f"; did you mean run.{name[1]}?" if name[1] in run_object.RUN_FIELDS else ""
        problem = f"unknown name {name[1]}{hint}"
    raise ValueError(f"not a valid CEL expression, at column {column}: {problem}")


class Judgement(NamedTuple):
    matches: bool
    has_failed: bool = False  # for a cause other than a missing key
    missing: str = ""  # the field or key that it lacked, if the rule's own text names it


class CelRule:
    def __init__(self, expression: str) -> None:
        self._program = _compile(expression)
        self._needs = needs = needs_of(expression)
        self.keys_of_any_span = needs.keys_of_any_span
        self._totals = [(field, read) for field, read in run_object.TOTALS.items() if field in needs.fields]

    def matches(self, run: Run) -> bool:
        return self.judge(run).matches

    def judge(
        self, run: Run, known: Container[str] = run_object.RUN_FIELDS, found: dict[str, str] | None = None
    ) -> Judgement:
        """A rule that cannot be evaluated, as when it reads a missing key or an unknown field, does not match."""
        outcome = self.evaluate(run, known, found)
        if isinstance(outcome, bool):
            return Judgement(outcome)
        if not str(outcome).startswith(_MISSING_KEY):
            run.meter.add(RULE_FAILURES)
            return Judgement(False, has_failed=True)
        # CEL's text may quote span data, so only a name that the rule itself spells is passed on.
        name = str(outcome).rpartition(" : ")[2].strip('"')
        is_spelled = name in self._needs.fields or name in (self._needs.keys or ())
        return Judgement(False, missing=name if is_spelled else "")

    def evaluate(
        self, run: Run, known: Container[str] = run_object.RUN_FIELDS, found: dict[str, str] | None = None
    ) -> object:
        """The expression's value, or CEL's text for its error, which may quote span data.

        `found` is `run.all_attributes` for `keys_of_any_span` at least, so that many rules need one walk over the run.
        """
        fields, span_fields, keys, _ = self._needs
        values = {field: read(run) for field, read in self._totals if field in known}
        if "attributes" in fields:
            values["attributes"] = run_object.root_attributes(run, keys)
        if "resource" in fields:
            values["resource"] = run_object.resource_attributes(run, keys)
        if "all_attributes" in fields:
            if found is None or keys is None:
                found = run_object.all_attributes(run, keys, found or {})
            values["all_attributes"] = found
        if "spans" in fields and "spans" in known:
            values["spans"] = run_object.span_objects(run, span_fields, keys)
        try:
            return self._program.eval(data={"run": values}).value()
        except (RuntimeError, UnicodeError) as error:  # such as CEL's limit on iterations
            return str(error)


def _check(expression: str) -> str:
    """Tries the rule on a made-up run, which shows the faults that dynamic types hide."""
    run = Run(bytes(16), [], [], Meter(), 0.0, earlier=[Facts(b"\x01" * 8, b"", 0, 1)])
    outcome = CelRule(expression).evaluate(run)
    if not isinstance(outcome, str) or not re.match(r"[A-Z_]+: ", outcome):
        if not isinstance(outcome, bool):
            raise ValueError("a rule must be true or false, such as run.cost > 0.5")
    elif _MIXED_ARITHMETIC.search(outcome):
        raise ValueError(_ARITHMETIC_HINT)
    elif "No matching overloads" in outcome:
        raise ValueError(f"the types do not fit: {outcome.rpartition(' : ')[2]}")
    elif "regular expression" in outcome:
        raise ValueError(outcome.partition(": ")[2])
    return expression


def _check_unless_otherwise(text: str) -> str:
    word = text.strip().lower()
    if word != OTHERWISE and word.isalpha() and word not in ("true", "false"):
        raise ValueError(f"expected a rule, such as run.cost > 1, or the word {OTHERWISE}")
    return OTHERWISE if word == OTHERWISE else _check(text)


def _as_text(given: object) -> object:
    return str(given).lower() if isinstance(given, bool) else given


Expression = Annotated[str, BeforeValidator(_as_text), AfterValidator(_check)]
ExpressionOrOtherwise = Annotated[str, BeforeValidator(_as_text), AfterValidator(_check_unless_otherwise)]
