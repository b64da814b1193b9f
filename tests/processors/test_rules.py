import re
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from collector_svc.processors.rules import CelRule, Expression
from collector_svc.processors.run_object import RUN_FIELDS, SPAN_FIELDS
from collector_svc.settings.errors import UserError
from tests.support.offline import config_from
from tests.support.spans import chat, log, request
from tests.support.trace import Trace, agent, tool

check = TypeAdapter(Expression).validate_python


@pytest.fixture
def trace():
    root = agent({"http.route": "/chat", "tier": "gold", "prompt.version": "v2"}, name="POST /chat", end=12)
    spans = (
        root,
        chat({"cost_units": 1.5}, parent=root),
        tool("refund", None, {"amount": 900}, parent=root, error="no"),
    )
    return Trace().send(request(*spans, resource={"k8s.namespace.name": "prod"}))


@pytest.mark.parametrize(
    "expression",
    [
        "run.cost > 1",
        "run.tokens > 1099.5 && run.input_tokens == 1000",
        "double(run.tokens) / run.cost > 700",
        "run.name.startsWith('POST') && run.service == 'shop' && run.duration == 12",
        "'gpt-4o-mini' in run.models && run.tools == ['refund'] && run.prompt_version == 'v2'",
        "run.error && run.error_category == 'provider_error' && size(run.violations) == 0",
        "run.attributes['http.route'] == '/chat' && run.attributes.tier.upperAscii() == 'GOLD'",
        "'tier' in run.attributes && !has(run.attributes.plan) && run.attributes['collector.run.cost'] == 1.5",
        "run.attributes.exists(key, key.startsWith('http.'))",
        'run["resource"]["k8s.namespace.name"] == "prod"',
        "run.spans.exists(s, s.tool == 'refund' && s.attributes.amount > 500)",
        "run.spans.filter(s, s.kind == 'model').all(call, call.cost > 1)",
        "run.name != 'run.typo' // run.comment",
    ],
)
def test_rules_that_match(trace, expression):
    assert CelRule(check(expression)).matches(trace.run)


@pytest.mark.parametrize(
    "expression", ["run.cost > 2", "run.attributes.plan == 'x'", "run.evaluations['faithfulness'] < 0.5"]
)
def test_a_false_rule_or_a_missing_key_does_not_match(trace, expression):
    assert not CelRule(check(expression)).matches(trace.run)
    assert trace.count("collector_rule_failures_total") == 0


def test_a_rule_that_cannot_be_evaluated_is_counted(trace):
    assert not CelRule(check("run.attributes.tier > 1")).matches(trace.run)
    assert trace.count("collector_rule_failures_total") == 1


def test_a_pass_with_only_a_log_record_still_knows_the_run(trace):
    result = log(attributes={"gen_ai.evaluation.name": "faithfulness", "gen_ai.evaluation.score.value": 0.55})
    rule = CelRule(
        "run.evaluations.faithfulness < 0.6 && run.name == 'POST /chat' && run.cost > 1"
        " && run.resource['service.name'] == 'shop' && run.spans.exists(s, s.tool == 'refund')"
    )
    assert rule.matches(trace.send(result).run)


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("run.cots > 1", "run.cots: unknown field; did you mean cost"),
        ("run.spans.exists(s, s.toool == 'x')", "did you mean tool"),
        ("cost > 1", r"did you mean run\.cost"),
        ("run.cost >", "not a valid CEL expression, at column 11"),
        ("run.cost", "true or false"),
        ("run.name", "true or false"),
        ("run.cost > '1'", "types do not fit"),
        ("run.cost * 2 > 1", "write 2.0"),
        ("run.name.matches('(')", "regular expression"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_cause(expression, problem):
    with pytest.raises(ValidationError, match=problem):
        check(expression)


def test_every_field_is_documented():
    documented = re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs" / "sampling.md").read_text())
    assert {*RUN_FIELDS, *SPAN_FIELDS} <= set(documented)


def test_importing_the_processors_loads_no_heavy_library():
    code = (
        "import sys; from collector_svc.pipeline import pipeline;"
        "print({'genai_prices', 'jsonschema_rs', 'cel_expr_python'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_rules_name_may_be_pasted_and_a_bad_one_gets_a_plain_message():
    def named(name):
        return config_from({"processors": {"sampling": {"keep": [{"name": name, "when": "true"}]}}})

    assert named("big\xa0spenders ").steps[-1].settings.keep[0].name == "big spenders"
    with pytest.raises(UserError, match="1 to 64 letters, digits, spaces"):
        named("spenders 💸")
