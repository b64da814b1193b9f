import asyncio
import base64

import pytest

from collector_svc.exporters.protocol import TooLarge
from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import Redacted
from collector_svc.settings.errors import UserError
from tests.support.offline import Processed, config_from, processed
from tests.support.spans import attributes, chat, log, request, span

LANGFUSE = {"preset": "langfuse", "public_key": "pk-lf-1", "secret_key": "sk-lf-2"}
REPEAT = {"collector.cost.skipped": "duplicate"}


def settings_of(kind="otlp_http", **given):
    return config_from({"exporters": {kind: {"endpoint": "https://example.com", **given}}}).exporters[kind]


def sent_through(backend, *spans, transport="http", **given):
    async def send():
        settings = settings_of(f"otlp_{transport}", endpoint=backend.urls[transport], **given)
        exporter = settings.open(None)
        try:
            await exporter.send(Redacted("traces", len(spans), request(*spans).SerializeToString()))
        finally:
            await exporter.close()

    asyncio.run(send())
    return [attributes(each) for each in backend.spans]


@pytest.mark.parametrize("path", ["", "/", "/api/public/otel", "/api/public/otel/v1/traces"])
@pytest.mark.parametrize("prefix", ["", "/langfuse"])
def test_langfuse_url_may_be_given_as_any_of_its_docs_give_it(prefix, path):
    settings = settings_of(endpoint=f"https://example.com{prefix}{path}", **LANGFUSE)
    assert settings.url_for(Signal.TRACES) == f"https://example.com{prefix}/api/public/otel/v1/traces"


def test_langfuse_gets_basic_auth_at_its_own_path(backend):
    sent_through(backend, chat(), **LANGFUSE)
    (call,) = backend.calls
    assert call.path == "/api/public/otel/v1/traces"
    assert call.headers["x-langfuse-ingestion-version"] == "4"
    assert call.headers["authorization"] == "Basic " + base64.b64encode(b"pk-lf-1:sk-lf-2").decode()


@pytest.mark.parametrize("transport", ["http", "grpc"])
@pytest.mark.parametrize(("key", "header"), [("abc", "Bearer abc"), ("", None)])
def test_phoenix_gets_its_key_if_there_is_one(backend, transport, key, header):
    sent_through(backend, chat(), transport=transport, preset="Phoenix", api_key=key)
    assert backend.calls[0].headers.get("authorization") == header


def test_a_preset_sends_only_traces_unless_told_otherwise():
    assert settings_of(preset="phoenix").signals == ["traces"]
    assert settings_of(preset="phoenix", signals=["traces", "logs"]).signals == ["traces", "logs"]
    assert settings_of().signals == ["traces", "logs", "metrics"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"preset": "jaeger"}, "expected 'phoenix', 'langfuse' or 'weave'"),
        ({"preset": "weave"}, "weave needs api_key"),
        (LANGFUSE | {"kind": "otlp_grpc"}, "langfuse does not take grpc; use an otlp_http exporter"),
        (LANGFUSE | {"public_key": ""}, "langfuse needs public_key and secret_key"),
        (LANGFUSE | {"headers": {"Authorization": "Basic sk-lf-2"}}, "not both"),
        (LANGFUSE | {"secret_key": "sk-lf-2\nmore"}, "one line of ASCII"),
        ({"api_key": "sk-lf-2"}, "api_key goes with preset: phoenix"),
        ({"preset": "phoenix", "encoding": "json"}, "phoenix does not take json"),
        ({"preset": "phoenix", "compression": "zstd"}, "phoenix does not take zstd"),
    ],
)
def test_what_the_backend_would_refuse_is_refused_at_start(given, message):
    with pytest.raises(UserError, match=message) as raised:
        settings_of(**given)
    assert "sk-lf-2" not in str(raised.value)


def test_only_the_usage_of_a_repeat_is_moved(backend):
    usage = {
        "gen_ai.usage.input_tokens": 5,
        "gen_ai.usage.cache_write.input_tokens": 1,
        "llm.token_count.prompt": 5,
        "llm.cost.total": 0.1,
        "ai.usage.inputTokens": 5,
        "langfuse.observation.usage_details": '{"input": 5}',
        "langfuse.observation.cost_details": '{"total": 0.1}',
    }
    others = REPEAT | {
        "gen_ai.request.max_tokens": 9,
        "collector.cost.reported": 0.1,
        "collector.run.cost": 0.1,
    }
    billed, quoting = chat(), chat({"note": "collector.cost.skipped"})
    arrived = sent_through(backend, span(usage | others), billed, quoting, preset="phoenix")
    moved = {f"collector.uncounted.{key}": value for key, value in usage.items()}
    assert arrived == [moved | others, attributes(billed), attributes(quoting)]


def test_without_a_preset_usage_stays_where_it_was(backend):
    repeat = chat(REPEAT)
    assert sent_through(backend, repeat) == [attributes(repeat)]


def test_cache_writes_arrive_once_under_the_name_that_both_backends_know(backend):
    old, new = "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"
    arrived = sent_through(backend, span({new: 7}), span({new: 7, old: 7}), **LANGFUSE)
    assert arrived == [{old: 7}, {old: 7, f"collector.uncounted.{new}": 7}]


def test_a_request_that_outgrows_its_limit_is_handed_back_to_be_split(backend):
    crowded = span(REPEAT | {f"gen_ai.usage.n{number}": 1 for number in range(500)})
    assert request(crowded).ByteSize() < 16 * 1024
    with pytest.raises(TooLarge):
        sent_through(backend, crowded, preset="phoenix", max_request_size="16KiB")
    assert not backend.calls


def test_a_backend_that_adds_up_tokens_gets_the_true_total_within_its_size_limit(start_service, new_backend):
    backend = new_backend(max_bytes=128 * 1024)
    service = start_service(exporters=backend.exporter(max_request_size="128KiB", **LANGFUSE))
    totals = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    roots = [span({"gen_ai.operation.name": "invoke_agent", **totals}) for _ in range(400)]
    service.send(request(log("not for Langfuse", of=roots[0])))
    service.send(request(*roots, *(chat(parent=root) for root in roots)))
    arrived = [attributes(each) for each in backend.wait_for_spans(800)]
    assert sum(each.get("gen_ai.usage.input_tokens", 0) for each in arrived) == 400 * 1000
    assert sum(each.get("collector.uncounted.gen_ai.usage.input_tokens", 0) for each in arrived) == 400 * 1000
    assert service.metric("collector_export_failures_total") == 0
    assert not backend.logs


@pytest.mark.parametrize("preset", [{}, {"preset": "phoenix"}])
def test_process_prints_exactly_what_the_exporter_sends(start_service, backend, preset):
    exporters = backend.exporter(max_request_size="32KiB", **preset)
    processors = {"redaction": {"content": "retain"}}
    outer = chat({"gen_ai.usage.cache_write.input_tokens": 5}, end=2)
    sent = request(outer, chat({"gen_ai.prompt": "x" * 50_000}, parent=outer))
    start_service(exporters=exporters, processors=processors).send(sent)
    printed = Processed([sent], {"exporters": exporters, "processors": processors})
    assert printed.spans == backend.wait_for_spans(2)
    assert b"<TRUNCATED>" in printed.bytes and (b"collector.uncounted." in printed.bytes) == bool(preset)


@pytest.mark.parametrize("given", [LANGFUSE, {"count_once": True}])
def test_langfuse_is_given_our_cost_and_zero_for_a_repeat(backend, given):
    details = "langfuse.observation.cost_details"
    spans = [
        chat({"gen_ai.usage.cost": 0.25, details: '{"total": 9}'}),
        chat({"gen_ai.usage.cost": 0.25, details: '{"input": 0.25, "total": 0.25}'}),
        span({"collector.cost.skipped": "duplicate"}),
        chat({"collector.cost.unpriced": "unknown_model"}),
    ]
    sent = [each.get(details) for each in sent_through(backend, *spans, **given)]
    assert sent == ['{"total":0.25}', '{"input": 0.25, "total": 0.25}', '{"total":0}', None]


def test_the_names_and_keys_that_backends_go_by_stay_usable():
    project = {
        "langsmith.trace.session_id": "0b6a6a0e-1f0c-4f6e-9d53-2f1f1d0c8a11",
        "genkit:name": "answerFlow",
    }
    sent = span(project | {"logfire.msg": "answering my husband hits me"}, name="answering {q}")
    assert project.items() | {("logfire.msg", "answering {q}")} <= processed(sent).of(sent).items()


WEAVE = {"preset": "weave", "api_key": "abc"}
# The spellings that Weave adds up.
WEAVE_INPUT = (["gen_ai.usage.input_tokens"], ["gen_ai.usage.prompt_tokens", "llm.token_count.prompt"])
WEAVE_OUTPUT = (
    ["gen_ai.usage.output_tokens"],
    ["gen_ai.usage.completion_tokens", "llm.token_count.completion"],
)


def test_weave_gets_its_key_in_its_own_header_at_its_own_path(backend):
    sent_through(backend, chat(), **WEAVE)
    (call,) = backend.calls
    assert (call.path, call.headers["wandb-api-key"]) == ("/otel/v1/traces", "abc")
    assert "authorization" not in call.headers


@pytest.mark.parametrize("spelling", [0, 1])
def test_weave_gets_one_spelling_of_each_count(spelling):
    counts = {WEAVE_INPUT[1][spelling]: 1000, WEAVE_OUTPUT[1][spelling]: 100}
    call = span({"llm.request.type": "chat", "gen_ai.request.model": "gpt-4o"} | counts)

    def shown(**preset):
        exporters = {"otlp_http": {"endpoint": "https://example.com", **preset}}
        sent = Processed([request(call)], {"exporters": exporters}).of(call)
        return [
            sum(sent.get(key, 0) for keys in each for key in keys) for each in (WEAVE_INPUT, WEAVE_OUTPUT)
        ]

    assert (shown(), shown(**WEAVE)) == ([2000, 200], [1000, 100])
