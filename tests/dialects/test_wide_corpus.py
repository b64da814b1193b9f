"""The libraries of the wider corpus, which is used when it lies beside the checkout."""

import functools
import json

import pytest

from collector_svc.redaction.schema import Schema
from collector_svc.redaction.settings import RedactionSettings
from tests.support.corpus import FULL_CORPUS, canaries_in, parse_line
from tests.support.offline import Processed
from tests.support.spans import attributes, spans_in

WIDE = FULL_CORPUS.with_name("corpus-wide")
pytestmark = pytest.mark.skipif(not WIDE.is_dir(), reason="the wider corpus is not beside the checkout")

# Each library's keys that are too general to tag, or are the application's own.
UNTAGGED = {
    "autogen": "",
    "claude-code-traces": "decision error source speed request_id stop_reason",
    "codex": "decision provider_name scope slug source stage",
    "crewai": "crew_id",
    "dspy": "",
    "genkit": "",
    "langsmith": "",
    "llamaindex": "chunks timestamp class_name id_",
    "logfire": "amount card email iban name",
    "mlflow": "dimensions",
    "monocle": "span_source",
    "ms-agent-framework": "anthropic.beta",
    "semantic-kernel": "",
}
WITH_SPANS = [library for library in UNTAGGED if library != "codex"]


@functools.cache
def recorded(library):
    paths = [*WIDE.glob(f"{library}.traces.jsonl"), *WIDE.glob(f"{library}.logs.jsonl")]
    return [parse_line(line) for path in paths for line in path.read_bytes().splitlines()]


@functools.cache
def leaving(library, content):
    return Processed(recorded(library), {"processors": {"redaction": {"content": content}}})


def runs(library, scenario):
    """For each run of the scenario: the calls that it made, and the attributes of its spans as they left."""
    traces = json.loads((WIDE / "expected.json").read_text())[f"{library}.traces.jsonl"]["traces"]
    found = [
        (
            run["calls"],
            [attributes(span) for span in leaving(library, "redact").spans if span.trace_id.hex() == trace],
        )
        for trace, run in traces.items()
        if run["scenario"] == scenario
    ]
    assert found
    return found


@pytest.mark.parametrize("content", ["redact", "mask"])
@pytest.mark.parametrize("library", UNTAGGED)
def test_no_canary_leaves(library, content):
    assert canaries_in(leaving(library, content).bytes) == []


@pytest.mark.parametrize("library", UNTAGGED)
def test_prompts_are_readable_only_when_masked(library):
    assert b"I was charged twice on card <CREDIT_CARD>" in leaving(library, "mask").bytes
    assert b"charged twice" not in leaving(library, "redact").bytes


@pytest.mark.parametrize("library", UNTAGGED)
def test_every_other_key_has_a_tag(library):
    left, schema = leaving(library, "redact"), Schema(RedactionSettings())
    records = [*left.spans, *left.logs, *(event for span in left.spans for event in span.events)]
    keys = {key for record in records for key in attributes(record)}
    assert {key for key in keys if schema.tag_of(key).rule is None} <= set(UNTAGGED[library].split())


@pytest.mark.parametrize("library", WITH_SPANS)
def test_each_call_of_an_agent_is_one_span(library):
    for calls, spans in runs(library, "agent_tools"):
        assert [each.get("gen_ai.operation.name") for each in spans].count("chat") == len(calls)


@pytest.mark.parametrize("library", ["genkit", "langsmith", "llamaindex", "mlflow", "monocle"])
def test_cached_tokens_are_found(library):
    (calls, spans), *_ = runs(library, "cached_reasoning")
    counts = {each.get("gen_ai.usage.cache_read.input_tokens") for each in spans}
    assert calls[0]["cache_read_tokens"] in counts


@pytest.mark.parametrize("library", ["autogen", "crewai", "genkit", "langsmith", "llamaindex", "mlflow"])
def test_each_tool_call_is_one_named_span(library):
    ((_, spans),) = runs(library, "agent_tools")
    tools = [
        each["gen_ai.tool.name"] for each in spans if each.get("gen_ai.operation.name") == "execute_tool"
    ]
    assert sorted(tools) == ["lookup_customer", "refund_payment"]


@pytest.mark.parametrize("library", WITH_SPANS)
def test_an_overflow_is_named(library):
    reasons = {
        each.get("collector.error.reason") for _, run in runs(library, "context_length") for each in run
    }
    assert "context_overflow" in reasons


@pytest.mark.parametrize("key", ["genkit:name", "genkit:key", "genkit:path"])
def test_genkits_names_stay(key):
    def values(spans):
        return {attributes(span).get(key) for span in spans}

    assert values(leaving("genkit", "redact").spans) == values(spans_in(*recorded("genkit")))
