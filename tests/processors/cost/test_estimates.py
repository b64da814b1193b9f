import json

import pytest
import yaml

from tests.support.offline import Processed, processed
from tests.support.spans import chat, request, span
from tests.support.trace import tool

CLAUDE = "claude-sonnet-4-5"
CACHE, ANSWER = "gen_ai.usage.cache_read_input_tokens", "output.value"


@pytest.fixture
def own(tmp_path):
    def prices(**entry):
        (tmp_path / "prices.yaml").write_text(yaml.safe_dump({"models": [{"match": "m"} | entry]}))
        return {"prices": str(tmp_path / "prices.yaml")}

    return prices


@pytest.mark.parametrize(
    ("model", "given", "reason"),
    [
        (CLAUDE, {CACHE: 2000}, "cache_unclear"),
        (CLAUDE, {CACHE: 9000}, None),
        (CLAUDE, {CACHE: 2000, "gen_ai.usage.total_tokens": 7100}, None),
        (CLAUDE, {CACHE: 2000, "gen_ai.usage.total_tokens": 5100}, None),
        (CLAUDE, {"gen_ai.usage.cache_read.input_tokens": 2000}, None),
        (CLAUDE, {"gen_ai.usage.total_tokens": 7100}, "cache_missing"),
        ("gpt-4o", {CACHE: 2000}, None),
        ("gemini-2.5-flash", {"gen_ai.usage.reasoning_tokens": 50}, "reasoning_unclear"),
        ("o4-mini", {"gen_ai.usage.reasoning_tokens": 50, CACHE: 0}, None),
        ("gemini-2.5-flash", {"gen_ai.usage.total_tokens": 9000}, "reasoning_unclear"),
        ("gemini-2.5-flash", {CACHE: 0, ANSWER: '{"automatic_function_calling_history": []}'}, None),
        ("gemini-2.5-flash", {ANSWER: '{"automatic_function_calling_history": [{}]}'}, "count_missing"),
        ("gemini-2.5-flash-image", {CACHE: 0}, "count_missing"),
        ("gpt-audio", {CACHE: 0}, "count_missing"),
        ("gpt-audio", {CACHE: 0, "gen_ai.usage.audio.output_tokens": 80}, None),
        ("o4-mini", {}, "cache_missing"),
        ("gpt-4", {}, None),  # it has no price for the cache
        ("gpt-4o", {CACHE: 0, "gen_ai.usage.advisor_tokens": 70}, "unread_count"),
        ("gpt-4o", {CACHE: 0, "gen_ai.usage.advisor.input_tokens": 70}, "unread_count"),
        ("gpt-4o", {CACHE: 0, "gen_ai.usage.advisor_tokens": 0, "gen_ai.usage.queue_time": 0.2}, None),
        ("gpt-4o", {CACHE: 0, "server.address": "eu.api.openai.com"}, "region_unpriced"),
        ("gpt-4o", {CACHE: 0, "server.address": "api.openai.com"}, None),
        ("gpt-4o", {CACHE: 0, "openai.response.service_tier": "scale"}, "tier_unpriced"),
        ("gemini-2.5-flash", {CACHE: 2000, "gen_ai.usage.audio.input_tokens": 1000}, "cached_media"),
        ("gpt-4o", {CACHE: 2000, "gen_ai.usage.audio.input_tokens": 1000}, "rate_assumed"),
        ("gpt-4", {"openai.response.service_tier": "flex"}, "tier_unpriced"),
        (CLAUDE, {CACHE: 2000, "gen_ai.usage.cost": 0.5}, None),
    ],
)
def test_a_guess_is_marked_only_if_it_would_change_the_cost(model, given, reason):
    root = span(end=5)
    call = chat(given, model=model, tokens=(5000, 100), parent=root)
    result = processed(root, call)
    assert result.of(call).get("collector.cost.estimated") == reason
    assert result.of(root).get("collector.run.estimated_calls") == (1 if reason else None)
    assert result.metric("collector_estimated_calls_total", reason=reason or "") == bool(reason)
    assert (
        result.metric("collector_estimated_cost_usd_total")
        == bool(reason) * result.of(call)["gen_ai.usage.cost"]
    )


@pytest.mark.parametrize(
    "scope", ["openlit.instrumentation.anthropic", "opentelemetry.instrumentation.bedrock"]
)
@pytest.mark.parametrize(("total", "mark"), [(5100, "cache_unclear"), (7100, None)])
def test_a_total_that_a_library_may_have_added_up_does_not_undo_its_habit(scope, total, mark):
    given = {"gen_ai.usage.cache_read.input_tokens": 2000, "gen_ai.usage.total_tokens": total}
    call = chat(given, model=CLAUDE, tokens=(5000, 100))
    left = Processed([request(call, scope=scope)]).of(call)
    assert left["gen_ai.usage.cost"] == pytest.approx((5000 * 3 + 2000 * 0.3 + 100 * 15) / 1e6)
    assert left.get("collector.cost.estimated") == mark


@pytest.mark.parametrize("count", [CACHE, "gen_ai.usage.reasoning_tokens"])
@pytest.mark.parametrize("reported", [{}, {"gen_ai.usage.cost": 0.5}])
def test_a_part_with_neither_whole_is_marked(count, reported):
    call = span(reported | {"gen_ai.operation.name": "chat", "gen_ai.request.model": CLAUDE, count: 5000})
    assert processed(call).of(call)["collector.cost.estimated"] == "count_missing"


@pytest.mark.parametrize(("ending", "mark"), [("stop", "count_missing"), ("tool_calls", None)])
def test_a_call_that_ran_a_tool_and_went_on_may_lack_its_earlier_rounds(ending, mark):
    call = chat({"gen_ai.response.finish_reasons": [ending]})
    assert processed(call, tool("lookup", parent=call)).of(call).get("collector.cost.estimated") == mark


@pytest.mark.parametrize(("tokens_in", "reason"), [(5000, "cache_missing"), (500, None)])
def test_a_library_that_leaves_out_the_cache_is_marked_on_prompts_long_enough_to_be_cached(tokens_in, reason):
    call = chat(tokens=(tokens_in, 10))
    left = Processed([request(call, scope="opentelemetry.instrumentation.openai_v2")]).of(call)
    assert left.get("collector.cost.estimated") == reason


@pytest.mark.parametrize(("second", "reason"), [((2200, 110), "cumulative"), ((1200, 60), None)])
def test_a_tool_loop_is_marked_only_if_its_counts_could_be_running_totals(second, reason):
    root = span(end=9)
    calls = [
        chat(tokens=(1000, 50), parent=root),
        chat({CACHE: 0}, tokens=second, parent=root, start=2, end=3),
    ]
    result = Processed([request(root, *calls, scope="org.springframework.boot")])
    assert [result.of(each).get("collector.cost.estimated") for each in calls] == [None, reason]


@pytest.mark.parametrize(
    ("entry", "usage", "cost"),
    [
        ({"input": 1, "output": 0, "per_request": 0.5}, {"input_tokens": 10**6, "output_tokens": 0}, 1.5),
        (
            {"input": 0, "output": 0, "per_web_search": 0.01},
            {"input_tokens": 9, "output_tokens": 9, "server_tool_use": {"web_search_requests": 3}},
            0.03,
        ),
        ({"per_audio_minute": 0.006}, {"type": "duration", "seconds": 90}, 0.009),
        ({"per_page": 0.001}, {"pages_processed": 12}, 0.012),
        (
            {"input": 1, "output": 1, "input_image": 10, "output_image": 40},
            {
                "input_tokens": 300,
                "output_tokens": 100,
                "input_tokens_details": {"image_tokens": 200},
                "output_tokens_details": {"image_tokens": 100},
            },
            (100 + 2000 + 4000) / 1e6,
        ),
        (
            {"input": 1, "output": 2, "input_audio": 5},
            {
                "promptTokenCount": 100,
                "candidatesTokenCount": 10,
                "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 60}],
            },
            (40 + 300 + 20) / 1e6,
        ),
        (
            {"input": 1, "output": 2, "tiers": [{"above": 1000, "input": 10, "output": 20}]},
            {
                "input_tokens": 100,
                "output_tokens": 10,
                "iterations": [
                    {"input_tokens": 5000, "output_tokens": 50, "type": "compaction"},
                    {"input_tokens": 100, "output_tokens": 10, "type": "message"},
                ],
            },
            (120 + 50_000 + 1000) / 1e6,
        ),
    ],
)
def test_a_price_file_prices_every_unit_and_a_second_instance_agrees(own, entry, usage, cost):
    call = span({"kind": "model.invoke", "model": "m", "output.value": json.dumps({"usage": usage})})
    config = {"processors": {"cost": own(**entry)}}
    first = Processed([request(call)], config)
    for result in (first, Processed(first.sent_on, config)):
        assert result.of(call)["gen_ai.usage.cost"] == pytest.approx(cost)
        assert "collector.cost.estimated" not in result.of(call)


def test_a_fee_with_no_price_is_marked_and_usage_in_other_units_is_unpriced(own):
    call = chat({"gen_ai.usage.web_search_requests": 2}, model="m")
    assert processed(call, cost=own(input=1, output=1)).of(call)["collector.cost.estimated"] == "fee_unpriced"
    assert processed(call, cost=own(per_page=1)).of(call)["collector.cost.unpriced"] == "no_usage"


@pytest.mark.parametrize(
    ("kind", "message", "is_free"),
    [
        ("RateLimitError", "", True),
        ("APIConnectionError", "Connection refused", True),
        ("NotFoundError", "The model does not exist", True),
        ("APIError", "Error code: 400 - the prompt met our content filter", True),
        ("CancelledError", "", False),
        ("LengthFinishReasonError", "", False),
        ("ContentFilterFinishReasonError", "", False),
        ("EventStreamError", "An error occurred (throttlingException)", False),
        ("AI_APICallError", "Unsupported parameter: temperature", True),
        ("UpstreamError", "429 Too Many Requests", True),
        ("OpError", "read tcp 192.0.2.1:443: unexpected EOF", False),
        ("BadRequestError", "Error code: 400 - {'error': {'code': 'json_validate_failed'}}", False),
        ("ValueError", "Error raised by bedrock service: An error occurred (AccessDeniedException)", True),
        ("AI_APICallError", "Failed to process successful response", False),
        ("APIConnectionError", "The request failed, " * 12 + "connection reset", False),
        ("KeyError", "'choices'", False),
        ("SomethingNew", "It went wrong", False),
    ],
)
def test_a_failed_call_with_no_usage_is_free_only_if_it_was_turned_down(kind, message, is_free):
    call = span({"kind": "model.invoke", "model": "gpt-4o", "error.type": kind}, error=message)
    first = processed(call)
    for result in (first, Processed(first.sent_on)):
        assert ("collector.cost.unpriced" not in result.of(call)) is is_free
