import math
import pickle
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from collector_svc.dialects.dialect import Dialect
from collector_svc.dialects.settings import DialectSettings
from collector_svc.processors.cost.processor import Cost
from collector_svc.settings.errors import UserError
from tests.support.spans import START, chat, request, span
from tests.support.trace import Trace, agent

COST = "gen_ai.usage.cost"
MILLION = (1_000_000, 0)


def cost_of(trace, built):
    return trace.restart().send(built).added(built).get(COST)


def on(day):
    start = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() - START / 1e9
    return {"start": start, "end": start + 1}


def test_cache_reads_and_writes_in_every_spelling(priced):
    trace = priced()
    # These are read only under their own library's scope.
    scoped = ("cached_token_count", "cache_write_token_count", "gen_ai.usage.input_cached_tokens")
    keys = Dialect(DialectSettings()).keys
    reads, writes = (
        [key.replace("*", "x") for key in keys(f"cache_{side}_tokens") if key not in scoped]
        for side in ("read", "write")
    )
    for read, write in [*((key, writes[0]) for key in reads), *((reads[0], key) for key in writes)]:
        assert cost_of(trace, chat({read: 128_955, write: 1253}, tokens=(130_213, 100))) == 0.04490025


def test_the_total_shows_that_input_excludes_the_cache(priced):
    given = {"gen_ai.usage.cache_read.input_tokens": 1000, "gen_ai.usage.total_tokens": 6100}
    assert cost_of(priced(), chat(given, tokens=(5000, 100))) == 0.0168


def test_own_prices_then_a_reported_cost_then_the_built_in_list(priced):
    own, reported, zero = (
        chat({COST: 9.0}),
        chat({"cost_units": 9.0}, model="gpt-4.1"),
        chat({COST: 0}, model="gpt-4.1"),
    )
    trace = priced().send(own, reported, zero)
    summary = [
        [trace.added(each).get(key) for key in (COST, "collector.cost.source", "collector.cost.reported")]
        for each in (own, reported, zero)
    ]
    assert summary == [[0.0045, "computed", 9.0], [9.0, "reported", None], [0.0028, "computed", None]]
    assert trace.added(own)["collector.cost.price_version"].startswith("file:")
    assert trace.added(zero)["collector.cost.price_version"] in trace.stages.describe()[0]


@pytest.mark.parametrize(
    ("provider", "model", "usd"),
    [
        ("openai", "gpt-4o-mini-2024-07-18", 0.015),
        ("openai", "gpt-4.1-2025-04-14", 0.2),
        ("openai", "o4-mini-2025-04-16", 0.11),
        ("openai", "text-embedding-3-small", 0.002),
        ("anthropic", "claude-sonnet-4-5-20250929", 0.3),
        ("gcp.gen_ai", "gemini-2.5-flash", 0.03),
        ("gcp.gemini", "models/gemini-2.5-flash", 0.03),
        ("vertex_ai", "publishers/google/models/gemini-2.5-flash", 0.03),
        ("gcp.vertex_ai", "claude-sonnet-4-5@20250929", 0.3),
        ("aws.bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.3),
        ("strands-agents", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.33),
        ("aws.bedrock", "arn:aws:bedrock:us-east-1:1:inference-profile/us.amazon.nova-pro-v1:0", 0.08),
        ("azure.ai.openai", "gpt-4.1", 0.2),
        ("litellm", "anthropic/claude-sonnet-4-5", 0.3),
        ("openai", "claude-sonnet-4-5", 0.3),
        ("x_ai", "grok-3", 0.3),
        ("ollama", "deepseek-chat", None),
    ],
)
def test_the_built_in_list_knows_each_provider_s_ids(provider, model, usd):
    built = chat({"gen_ai.provider.name": provider}, model=model, tokens=(100_000, 0))
    assert cost_of(Trace(), built) == usd


def test_built_in_long_context_and_service_tiers():
    trace, day = Trace(), on("2026-12-01")
    claude = {"attributes": {"gen_ai.provider.name": "anthropic"}, "model": "claude-sonnet-4-5", **day}
    assert cost_of(trace, chat(tokens=(200_000, 0), **claude)) == 0.6
    assert cost_of(trace, chat(tokens=(300_000, 0), **claude)) == 1.8
    assert cost_of(trace, agent({"gen_ai.request.model": "claude-sonnet-4-5"}, tokens=(300_000, 0))) == 0.9
    priority = {"openai.response.service_tier": "priority"}
    assert cost_of(trace, chat(priority, model="gpt-4.1", tokens=MILLION, **day)) == 3.5


def test_a_call_pays_the_built_in_price_of_its_day():
    costs = [
        cost_of(Trace(), chat(model="o3", tokens=MILLION, **on(day))) for day in ("2025-05-01", "2025-07-01")
    ]
    assert costs == [10, 2]


def test_own_dates_tiers_providers_and_globs(priced):
    trace = priced("""
models:
  - {match: "m-*", input: 9, output: 0}
  - {match: m-1, input: 1, output: 0, tiers: [{above: 1000000, input: 4, output: 0}]}
  - {match: m-1, since: 2026-12-01, input: 2, output: 0}
  - {match: m-1, service_tier: Flex, input: 0.5, output: 0}
  - {match: m-1, provider: azure, input: 3, output: 0}
  - {match: think, input: 0, output: 1, reasoning: 2}
""")

    def usd(attributes=None, model="m-1", tokens=MILLION, **fields):
        return cost_of(trace, chat(attributes, model=model, tokens=tokens, **fields))

    assert [usd(**on("2026-11-30T23:59:58")), usd(**on("2026-12-01")), usd(tokens=(2_000_000, 0))] == [
        1,
        2,
        8,
    ]
    assert [
        usd({"openai.response.service_tier": "flex"}),
        usd({"gen_ai.provider.name": "azure.ai.openai"}),
    ] == [0.5, 3]
    assert [usd(model="m-12"), usd(model="openai/M-1"), usd(model="think-mini")] == [9, 1, None]
    assert usd({"gen_ai.usage.reasoning.output_tokens": 500_000}, model="think", tokens=(1, 1_000_000)) == 1.5


@pytest.mark.parametrize(
    ("built", "reason"),
    [
        (chat({COST: 0}, model="mystery"), "unknown_model"),
        (chat(model=""), "no_model"),
        (span({"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}), "no_usage"),
        (chat(tokens=(0, 0)), "no_usage"),
        *((chat(tokens=(count, 5)), "no_usage") for count in (-5, 10**15, math.nan, math.inf, "many", True)),
        *(
            (chat({"cost_units": cost}, model="mystery"), "unknown_model")
            for cost in (-1, 1e30, math.nan, math.inf)
        ),
    ],
)
def test_unknown_is_never_zero(priced, built, reason):
    trace = priced().send(built)
    added = trace.added(built)
    assert (added["collector.cost.unpriced"], added["collector.run.unpriced_calls"]) == (reason, 1)
    assert (added.get(COST), added.get("collector.run.cost"), trace.totals.cost) == (None, None, 0)
    assert trace.count("collector_unpriced_calls_total", reason=reason) == 1


def test_a_rejected_request_is_not_an_unpriced_call(priced):
    built = chat(tokens=(0, 0), error="rate limit")
    assert priced().send(built).added(built)["collector.run.cost"] == 0


def test_spend_is_grouped_by_the_span_then_its_ancestors_then_the_resource(priced):
    root = span({"team": "root", "prompt.version": "v2"})
    inner = agent({"team": "agent", "agent_name": "helper"}, parent=root)
    spans = [root, inner, chat({"team": "own"}, parent=inner), chat(parent=inner), chat(parent=root)]
    trace = priced(group_by=["team", "tenant", "gen_ai.agent.name", "prompt.version"])
    trace.send(request(*spans, resource={"team": "resource", "tenant": 7}))
    trace.send(request(chat(parent=inner), resource={"tenant": 7}))

    def calls(**labels):
        return round(trace.count("collector_cost_usd_total", **labels) / 0.0045)

    assert [calls(team=team) for team in ("own", "agent", "root", "resource")] == [1, 2, 1, 0]
    assert [calls(tenant="7", prompt_version="v2"), calls(gen_ai_agent_name="helper")] == [4, 3]
    assert trace.totals.groups == {
        "team": "root",
        "tenant": "7",
        "gen_ai.agent.name": "",
        "prompt.version": "v2",
    }


def test_a_real_model_keeps_its_label_after_ten_thousand_mistyped_ones():
    trace = Trace()
    names = [f"{stem}{number}" for number in range(5000) for stem in ("gtp-", "claude-sonnet-4-5-x")]
    trace.send(request(*(chat(model=name) for name in names)))
    trace.restart(keep_metrics=True).send(chat(model="gpt-4.1"), chat(model="claude-sonnet-4-5"))
    for name, label in (
        ("collector_tokens_total", "model"),
        ("gen_ai_client_token_usage", "gen_ai_request_model"),
    ):
        assert {"gpt-4.1", "claude-sonnet-4-5", "other"} < trace.label_values(name, label)
        assert len(trace.label_values(name, label)) < 100
    assert trace.count("collector_tokens_total") == 10_002 * 1100


def test_what_an_earlier_instance_wrote_is_replaced(priced):
    stale = {COST: 5.0, "collector.cost.source": "computed", "collector.cost.price_version": "old"}
    root = span({"collector.run.cost": 10.0, "collector.cost.skipped": "rollup"})
    known, unknown = chat(stale, model="gpt-4.1", parent=root), chat(stale, model="mystery", parent=root)
    trace = priced().send(root, known, unknown)
    assert trace.added(root) == {
        "collector.run.cost": 0.0028,
        "collector.run.unpriced_calls": 1,
        "collector.cost.skipped": None,
        "collector.sampling.rule": "no_sampling",
    }
    assert "collector.cost.reported" not in trace.added(known)
    assert [trace.added(unknown)[key] for key in stale] == [None] * 3


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfmodels:\r\n- match: M\r\n  input: $3.00\r\n  output: '15'\r\n",
        "models: [{match: [m], input: 3e0, output: 15 USD, cache_read: }]".encode("utf-16"),
    ],
)
def test_price_files_as_people_save_them(priced, text):
    assert cost_of(priced(text), chat(model="m")) == 0.0045


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ("{match: m, input: 0,15, output: 1}", "decimal point"),
        ("{match: m, input: '0,15', output: 1}", "decimal point"),
        ("{match: m, input: -1, output: 1}", r"prices.yaml:1: models\[0\].input"),
        ("{match: m, input: 1}", "give a price for output"),
        ("{match: m, input: 1, outptu: 1}", "did you mean output"),
        ("{match: m, input: 1, output: 1, since: 01/02/2026}", "written like 2026-03-31"),
        ("{match: m, input: 1, output: 1}, {match: M, input: 2, output: 1}", "two prices"),
    ],
)
def test_a_faulty_price_file_is_refused_with_its_cause(priced, entries, problem):
    with pytest.raises(UserError, match=problem):
        priced(f"models: [{entries}]")


def test_settings_carry_their_prices_to_a_worker(tmp_path):
    path = tmp_path / "prices.yaml"
    path.write_text("version: 2026-q4\nmodels: [{match: m, input: 1, output: 1}]")
    pickled = pickle.dumps(Cost.Settings(prices=path))
    path.unlink()
    assert Cost(pickle.loads(pickled)).describe().startswith("file:2026-q4, then genai-prices:")


def test_group_by_keys_must_give_distinct_labels():
    with pytest.raises(ValidationError, match="already have a label app_team"):
        Cost.Settings(group_by=["app.team", "app_team"])


@pytest.mark.parametrize(
    ("asked", "answered", "usd", "mark"),
    [
        ("gpt-4.1", "gpt-4o-mini", 7, "other_model"),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", 7, "other_model"),
        ("gpt-4.1-mini", "gpt-4.1-2025-04-14", 7, "other_model"),
        ("gpt-4o", "llama-local", 7, "other_model"),
        ("gpt-4.1", "gpt-4.1-nano", 5, None),
        ("gpt-4o", "gpt-4o-2024-05-13", 7, None),
        ("gpt-4.1", "", 7, None),
        ("ft:gpt-4o-mini-2024-07-18:org::abc", "gpt-4o-mini-2024-07-18", 7, None),
        ("our-deployment", "gpt-4o-mini", 7, None),
    ],
)
def test_a_price_of_the_model_asked_for_is_a_guess_if_another_answered(priced, asked, answered, usd, mark):
    built = chat({"gen_ai.response.model": answered}, model=asked, tokens=MILLION)
    trace = priced("""
models:
  - {match: [gpt-4.1, gpt-4.1-mini, gpt-4o, our-deployment, "ft:*"], input: 7, output: 0}
  - {match: "*-nano", input: 5, output: 0}
""")
    added = trace.send(built).added(built)
    assert (added[COST], added.get("collector.cost.estimated")) == (usd, mark)
