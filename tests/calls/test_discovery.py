"""Libraries that no dialect file knows."""

import json
import random

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector_svc.genai.coerce import read_printed
from tests.support.offline import processed
from tests.support.spans import chat, span
from tests.support.trace import Trace, tool

USAGE = {"prompt_tokens": 2000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 1024}}
RESPONSE = {
    "id": "chatcmpl-1",
    "model": "gpt-4o",
    "choices": [{"message": {"content": "hi"}}],
    "usage": USAGE,
}
COST = (976 * 2.5 + 1024 * 1.25 + 100 * 10) / 1e6
REPR = (
    "ChatCompletion(id='c', role=<Role.USER: 'user'>, content=\"it's {\", model='gpt-4o', usage=CompletionUsage("
    "completion_tokens=100, prompt_tokens=2000, prompt_tokens_details=Details(audio_tokens=None, cached_tokens=1024)))"
)
FLAT = {
    "x.llm.modelName": "gpt-4o",
    "x.llm.tokens.in": 2000,
    "x.llm.tokens.out": 100,
    "x.llm.tokens.cached": 1024,
}


@pytest.fixture(scope="module")
def shared():
    return Trace()


@pytest.fixture
def trace(shared):
    return shared.restart()


def outcome(trace):
    totals = trace.totals
    return pytest.approx(totals.cost), totals.model_calls, totals.unpriced_calls, totals.estimated_calls


@pytest.mark.parametrize(
    "fields",
    [
        {"attributes": FLAT},
        {"attributes": {"x.response": json.dumps(RESPONSE)}},
        {"attributes": {"x.response": json.dumps(RESPONSE, indent=2)}},
        {"attributes": {"x.response": RESPONSE}},
        {"attributes": {"x.result": str(RESPONSE)}},
        {"attributes": {"x.output": REPR}},
        {"attributes": {"x.output": json.dumps({"raw": REPR})}},
        {"attributes": {"x.output": json.dumps(RESPONSE | {"extra": "x" * 99})[:-20]}},
        {
            "attributes": {
                "x.model": "gpt-4o",
                "x.output": json.dumps({"data": [0.5] * 90_000, "usage": USAGE}),
            }
        },
        {"attributes": {"x.usage": json.dumps(USAGE)}, "name": "call gpt-4o"},
        {"events": {"done": FLAT}},
        {"events": {"x.output": {"payload": json.dumps(RESPONSE)}}},
    ],
)
def test_usage_is_found_wherever_it_is_kept(trace, fields):
    assert outcome(trace.send(span(**fields))) == (COST, 1, 0, 0)


@pytest.mark.parametrize(
    ("model", "usage", "counts"),
    [
        (
            "claude-sonnet-4-5",
            {"input_tokens": 500, "cache_read_input_tokens": 200, "output_tokens": 9},
            (700, 9),
        ),
        (
            "us.amazon.nova-pro-v1:0",
            {"inputTokens": 5, "outputTokens": 9, "cacheReadInputTokens": 2, "totalTokens": 16},
            (7, 9),
        ),
        (
            "gemini-2.5-pro",
            {"promptTokenCount": 50, "candidatesTokenCount": 9, "thoughtsTokenCount": 3},
            (50, 12),
        ),
        (
            "gemini-2.5-pro",
            {
                "promptTokenCount": 50,
                "candidatesTokenCount": 9,
                "toolUsePromptTokenCount": 7,
                "totalTokenCount": 66,
            },
            (57, 9),
        ),
        (
            "deepseek-chat",
            {"prompt_tokens": 50, "completion_tokens": 9, "prompt_cache_miss_tokens": 40},
            (50, 9),
        ),
        ("llama3", {"prompt_eval_count": 50, "eval_count": 9}, (50, 9)),
        ("text-embedding-3-small", {"prompt_tokens": 50, "total_tokens": 50}, (50, 0)),
    ],
)
def test_each_providers_object_is_read_as_that_provider_means_it(trace, model, usage, counts):
    trace.send(span({"x.response": json.dumps({"model": model, "usage": usage})}))
    assert (trace.totals.input_tokens, trace.totals.output_tokens, trace.totals.estimated_calls) == (
        *counts,
        0,
    )


@pytest.mark.parametrize(
    "sent",
    [
        span({"x.prompt": json.dumps(RESPONSE)}),
        span({"input.value": json.dumps(RESPONSE)}),
        span({"x.note": json.dumps(RESPONSE)}),
        span({"x.output": f"The API returns {json.dumps(RESPONSE)}"}),
        span({"x.output": json.dumps({"content": json.dumps(RESPONSE)})}),
        span({"x.output": json.dumps({"messages": [RESPONSE]})}),
        span(events={"x.input": {"payload": json.dumps(RESPONSE)}}),
        tool("read_file", attributes={"output.value": json.dumps(RESPONSE)}),
        span({"x.max_input_tokens": 9, "x.max_output_tokens": 9}),
        span({"x.price.input_tokens": 3, "x.price.output_tokens": 15}),
        span({"car.model": "Llama", "user.name": "claude-3"}),
        span({"x.model": "gpt-4o"}, kind=Span.SPAN_KIND_SERVER),
        chat(name="anthropic.messages.count_tokens", tokens=(900, 0)),
        chat(
            {"url.full": "https://generativelanguage.googleapis.com/v1/models/m:countTokens"}, tokens=(900, 0)
        ),
        span({"url.full": "https://sms.example/v1/messages"}, kind=Span.SPAN_KIND_CLIENT),
    ],
)
def test_what_only_resembles_a_call_is_not_one(trace, sent):
    assert outcome(trace.send(sent)) == (0, 0, 0, 0)


def test_an_answer_that_quotes_usage_does_not_change_its_calls(trace):
    call = chat({"output.value": json.dumps({"usage": USAGE})}, model="gpt-4o", tokens=(10, 10))
    assert outcome(trace.send(call)) == (125e-6, 1, 0, 0)


@pytest.mark.parametrize("passes", ["together", "children first", "parents first"])
def test_steps_that_pass_a_response_on_do_not_repeat_its_call(trace, passes):
    output = {"x.output": json.dumps(RESPONSE)}
    root = span(output, name="flow", end=9)
    step = span(output, name="generate", parent=root, end=3)
    spans = [span(output, name="model", parent=step, start=1, end=2), step]
    spans += [span(output, name="parse", parent=root, start=4, end=5), root]
    for batch in {"together": [spans], "children first": zip(spans), "parents first": zip(reversed(spans))}[
        passes
    ]:
        trace.send(*batch)
    assert outcome(trace) == (COST, 1, 0, 0)


def test_equal_calls_from_one_step_each_count(trace):
    root = span(end=9)
    assert outcome(trace.send(root, span(FLAT, parent=root), span(FLAT, parent=root))) == (2 * COST, 2, 0, 0)


def test_a_parents_copy_of_the_response_gives_a_call_its_cache(trace):
    root = span({"x.output": json.dumps(RESPONSE)}, end=9)
    call = chat(model="gpt-4o", tokens=(2000, 100), parent=root)
    assert outcome(trace.send(root, call)) == (COST, 1, 0, 0)
    assert trace.added(call)["gen_ai.usage.cache_read.input_tokens"] == 1024


def test_usage_found_beside_known_calls_is_billed_as_a_guess(trace):
    root = span(end=9)
    found = span(FLAT, parent=root, start=3, end=4)
    trace.send(root, chat(model="gpt-4o", tokens=(10, 10), parent=root), found)
    assert outcome(trace) == (COST + 125e-6, 2, 0, 1)


@pytest.mark.parametrize(
    "given",
    [
        {"x.model": "gpt-4o"},
        {"x.span_type": "LLM"},
        {"url.full": "https://api.openai.com/v1/chat/completions"},
        {"x.promptTokens": 10, "x.completionTokens": 5},
    ],
)
def test_a_call_that_cannot_be_read_is_counted_as_unpriced(trace, given):
    root = span(end=9)
    assert outcome(trace.send(root, span(given, parent=root, kind=Span.SPAN_KIND_CLIENT))) == (0, 1, 1, 0)


def test_a_request_or_a_step_that_belongs_to_a_known_call_is_not_another(trace):
    root = span({"x.model": "gpt-4o"}, end=9)
    call = chat(model="gpt-4o", tokens=(10, 10), parent=root, start=2, end=4)
    url = {"url.full": "https://api.openai.com/v1/chat/completions"}
    request = span(url, parent=root, start=2, end=3, kind=Span.SPAN_KIND_CLIENT)
    assert outcome(trace.send(root, span({"x.model": "gpt-4o"}, parent=root), call, request)) == (
        125e-6,
        1,
        0,
        0,
    )


def test_a_model_that_the_user_hid_does_not_come_back_under_the_standard_key():
    model = {"x.llm.modelName": "ft:gpt-4o:jane"}
    parent = span(model)
    child = span({"tokens.in": 5, "tokens.out": 5}, parent=parent)
    for sent in ([span(FLAT | model)], [span(events={"done": FLAT | model})], [parent, child]):
        result = processed(*sent, redaction={"fields": {"x.llm.modelName": "redact"}})
        assert b"jane" not in result.bytes and result.metric("collector_tokens_total")


def test_printed_data_is_read_back_and_any_piece_of_it_without_failing():
    chance = random.Random(1)

    def value(depth):
        if depth and chance.random() < 0.7:
            return chance.choice([list, lambda items: {f"k{n}": each for n, each in enumerate(items)}])(
                [value(depth - 1) for _ in range(chance.randrange(1, 4))]
            )
        return chance.choice([chance.randrange(-9, 10**6), 0.25, None, True, "a: {b", 'it\'s "é"\n\\', ""])

    for data in ({"top": value(4)} for _ in range(300)):
        for text in (repr(data), json.dumps(data)):
            assert read_printed(text) == data
            read_printed(text[chance.randrange(len(text)) :][: chance.randrange(len(text))])


def response(tokens_in, tokens_out, id_="chatcmpl-1", model="gpt-4o"):
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
    return {"x.response": json.dumps({"id": id_, "model": model, "usage": usage})}


@pytest.mark.parametrize(("theirs", "estimated"), [((1000, 1), 0), ((400, 50), 0), ((900_000, 50), 1)])
def test_a_response_that_disagrees_never_replaces_a_calls_own_counts(trace, theirs, estimated):
    call = chat(response(*theirs), model="gpt-4o", tokens=(1000, 900))
    assert outcome(trace.send(call)) == (0.0115, 1, 0, estimated)


@pytest.mark.parametrize(
    "second", [response(500, 9, "chatcmpl-2"), response(500, 9, None, "gpt-4o-mini"), response(501, 9, None)]
)
def test_calls_with_like_counts_are_told_apart_by_id_model_or_a_token(trace, second):
    root = span(end=9)
    trace.send(
        root, span(response(500, 9), name="screen", parent=root), span(second, name="judge", parent=root)
    )
    assert trace.totals.model_calls == 2


@pytest.mark.parametrize("model", ["text-embedding-3-small", "gpt-4o-mini"])
def test_a_step_that_makes_its_own_call_after_another_is_billed(trace, model):
    root = span(response(9000, 900), end=9)
    trace.send(root, chat({"gen_ai.response.id": "chatcmpl-0"}, model=model, tokens=(20, 0), parent=root))
    assert trace.totals.model_calls == 2 and trace.totals.cost > 0.0315


@pytest.mark.parametrize(
    "given",
    [
        response(500, 9) | {"db.system": "redis"},
        response(500, 9) | {"http.request.method": "GET"},
        response(60_000_000, 6_000_000),
        {"result": json.dumps({"tokens_in": 5, "tokens_out": 3, "cost": 4999})},
    ],
)
def test_stored_usage_and_reports_of_it_are_not_spend(trace, given):
    assert trace.send(span(given)).totals.cost == 0


def test_a_step_that_measures_the_prompt_is_not_billed_beside_the_call(trace):
    root = span(end=9)
    measuring = span({"model": "gpt-4o", "input_tokens": 12}, parent=root)
    assert outcome(trace.send(root, measuring, chat(model="gpt-4o", tokens=(10, 10), parent=root))) == (
        125e-6,
        1,
        0,
        0,
    )
    assert outcome(trace.restart().send(measuring)) == (30e-6, 1, 0, 1)


def test_a_stream_of_events_is_read_to_its_end(trace):
    start = {"message": {"model": "claude-sonnet-4-5", "usage": {"input_tokens": 1000, "output_tokens": 1}}}
    body = f"event: start\ndata: {json.dumps(start)}\n\ndata: {json.dumps({'usage': {'output_tokens': 900}})}\n\n"
    assert outcome(trace.send(span({"http.response.body": body}))) == (0.0165, 1, 0, 0)


def test_searches_and_batches_are_seen_in_openais_response(trace):
    searched = json.dumps({"output": [{"type": "web_search_call"}] * 3})
    plain = trace.send(chat(model="gpt-5")).totals.cost
    assert trace.restart().send(chat({"output.value": searched}, model="gpt-5")).totals.cost == pytest.approx(
        plain + 0.03
    )
    batched = chat({"output.value": '{"id": "batch_req_1"}'}, model="gpt-5")
    assert trace.restart().send(batched).run.head.facts.service_tier == "batch"


@pytest.mark.parametrize(
    "fields",
    [
        {"attributes": {"patient.model": "Jane.Doe", "tokens_in": 5, "tokens_out": 3}},
        {"attributes": response(5, 3, model="Jane_Doe_1984")},
        {"attributes": response(5, 3, model="claude.jane@example.com")},
        {
            "attributes": {
                "request_id": "Jane-1984",
                "stop_reason": "Jane",
                "span_source": "Jane Doe",
                "id_": "Jane",
            }
        },
    ],
)
def test_no_hidden_value_leaves_as_a_models_name_or_under_another_librarys_key(fields):
    result = processed(span(**fields))
    assert b"ane" not in result.bytes and "ane" not in str(list(result.registry.collect()))


@pytest.mark.parametrize(
    ("more", "tier"),
    [
        ({"service_tier": "priority"}, "priority"),
        ({"serviceTier": {"type": "flex"}}, "flex"),
        ({"trafficType": "ON_DEMAND"}, ""),
    ],
)
def test_the_tier_is_read_wherever_it_stands_in_a_response(trace, more, tier):
    body = more | {
        "text": "x" * 900,
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
        "user": "y" * 900,
    }
    assert trace.send(chat({"output.value": json.dumps(body)})).run.head.facts.service_tier == tier


def test_bedrocks_list_of_cache_lifetimes_is_no_read_of_the_cache(trace):
    usage = {"inputTokens": 500, "outputTokens": 100, "totalTokens": 10600, "cacheWriteInputTokens": 10000}
    usage["cacheDetails"] = [{"ttl": "1h", "inputTokens": 10000}]
    found = trace.send(span({"x.response": json.dumps({"usage": usage})})).run.head.facts.usage
    assert (found.input, found.cache_read, found.cache_write_1h) == (10500, 0, 10000)


def test_an_earlier_turns_answer_that_a_step_passes_on_is_not_a_call(trace):
    history = json.dumps([RESPONSE])
    assert outcome(trace.send(span({"input.value": history, "output.value": history}))) == (0, 0, 0, 0)


def test_a_request_inside_a_step_that_names_a_model_is_one_unpriced_call(trace):
    step = span({"x.model": "gpt-4o"}, end=9)
    url = {"url.full": "https://api.openai.com/v1/chat/completions"}
    assert outcome(trace.send(step, span(url, parent=step, start=1, end=2, kind=Span.SPAN_KIND_CLIENT))) == (
        0,
        1,
        1,
        0,
    )
