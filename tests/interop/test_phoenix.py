"""A real Phoenix receives the recorded corpus through config/phoenix.yaml's preset."""

import json
import os
import re
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.deploy.files import documents
from tests.interop.programs import TOOLS, fetch, free_port, serving
from tests.support.corpus import CORPUS, canaries_in, corpus_lines, parse_line
from tests.support.service import RunningService, cli
from tests.support.spans import chat, log, request, span, spans_in
from tests.support.waiting import wait_until

TOTALS = """{ getProjectByName(name: "%s") {
  tokenCountTotal
  spans(first: 1000, filterCondition: "parent_id is None") {
    edges { node { context { traceId } cumulativeTokenCountTotal } }
} } }"""
# The keys from which Phoenix draws a chat.
MESSAGE_TEXT = re.compile(
    r"(llm\.input_messages\.\d+\.message)\.(content|contents\.\d+\.message_content\.text)"
)


@pytest.fixture(scope="module")
def phoenix(tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("phoenix"), free_port()
    environment = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(directory),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    }
    command = [TOOLS / "phoenix/bin/python", Path(__file__).with_name("phoenix_on_loopback.py")]
    with serving(command, port, directory, environment):
        yield f"http://127.0.0.1:{port}"


def stored_spans(phoenix, project):
    if project not in [each["name"] for each in fetch(f"{phoenix}/v1/projects")["data"]]:
        return []
    spans, cursor = [], ""
    while cursor is not None:
        page = fetch(f"{phoenix}/v1/projects/{project}/spans?limit=1000" + (cursor and f"&cursor={cursor}"))
        spans += page["data"]
        cursor = page["next_cursor"]
    return spans


def deliver(phoenix, directory, project, requests, **exporter):
    config = documents("config/phoenix.yaml")[0]
    config["exporters"]["otlp_http/phoenix"] |= {"headers": {"x-project-name": project}, **exporter}
    config["processors"]["redaction/defaults"] = {}
    config["service"] = {
        "runs": {"root_grace": "5m"}
    }  # so that every run is whole when the shutdown decides it
    service = RunningService(directory, config, os.environ | {"PHOENIX_URL": phoenix}).start()
    try:
        assert cli("doctor", "--config", service.config_path, env=service.env).returncode == 0
        for each in requests:
            service.send(each)
        assert service.stop() == 0
    finally:
        service.kill()
    count = len(
        {span.span_id for span in spans_in(*(each for each in requests if hasattr(each, "resource_spans")))}
    )
    wait_until(
        lambda: time.sleep(2) or len(stored_spans(phoenix, project)) == count, "Phoenix to store them", 300
    )
    return stored_spans(phoenix, project)


def corpus():
    return [parse_line(line) for line in corpus_lines("*.traces.jsonl")]


@pytest.fixture(scope="module")
def with_preset(phoenix, tmp_path_factory):
    return deliver(phoenix, tmp_path_factory.mktemp("service"), "corpus", corpus())


@pytest.fixture(scope="module")
def without_preset(phoenix, tmp_path_factory):
    requests = corpus()
    for each in spans_in(*requests):  # Phoenix ignores ids that it has seen
        for name in ("trace_id", "span_id", "parent_span_id"):
            setattr(each, name, getattr(each, name)[::-1])
    plain = {"preset": None, "api_key": None, "signals": "traces"}
    return deliver(phoenix, tmp_path_factory.mktemp("service"), "control", requests, **plain)


def served_tokens():
    """By trace id, from the ledger of the mock provider that the corpus was recorded against."""
    kinds = ("uncached_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    files = json.loads((CORPUS / "expected.json").read_text()).values()
    return {
        bytes.fromhex(trace): sum(call[kind] for call in run["calls"] for kind in kinds)
        for file in files
        for trace, run in file["traces"].items()
        if run.get("calls") and run["usage_in_spans"]
    }


def compare(phoenix, project, served):
    """How many runs Phoenix shows with too many, too few or the right number of tokens."""
    totals = fetch(f"{phoenix}/graphql", {"query": TOTALS % project})["data"]["getProjectByName"]
    shown = Counter()
    for root in (edge["node"] for edge in totals["spans"]["edges"]):
        shown[bytes.fromhex(root["context"]["traceId"])] += root["cumulativeTokenCountTotal"] or 0
    verdicts = Counter(
        "over" if shown[trace] > tokens else "under" if shown[trace] < tokens else "exact"
        for trace, tokens in served.items()
    )
    print(f"{project}: runs {dict(verdicts)}; project total {totals['tokenCountTotal']:.0f}")
    return verdicts


def test_no_run_is_counted_twice(phoenix, with_preset, without_preset):
    served = served_tokens()
    print(
        f"{len(with_preset)} spans; the provider served {sum(served.values())} tokens in {len(served)} runs"
    )
    ours = compare(phoenix, "corpus", served)
    control = compare(phoenix, "control", {trace[::-1]: tokens for trace, tokens in served.items()})
    assert ours["over"] == 0 < control["over"]
    assert ours["under"] == control["under"] < len(served) / 10


def test_masked_messages_are_still_messages(with_preset):
    masked = [
        span
        for span in with_preset
        for key, value in span["attributes"].items()
        if (place := MESSAGE_TEXT.fullmatch(key)) and "<EMAIL_ADDRESS>" in str(value)
        if span["attributes"].get(f"{place[1]}.role") == "user"
    ]
    print(f"{len(masked)} user messages with a masked address")
    assert any("gen_ai.input.messages" in span["attributes"] for span in masked)
    assert any("gen_ai.input.messages" not in span["attributes"] for span in masked)
    assert canaries_in(json.dumps(with_preset, ensure_ascii=False).encode()) == []


def test_a_failed_call_says_what_went_wrong_under_the_defaults(phoenix, tmp_path):
    prompt = "my landlord is evicting me"
    complaint = "Unsupported parameter: 'max_tokens' is not supported with this model."
    body = {
        "error": {
            "message": f"{complaint} Got '{prompt}'",
            "param": "max_tokens",
            "code": "unsupported_parameter",
        }
    }
    error = f"Error code: 400 - {body}"
    event = {"exception.type": "openai.BadRequestError", "exception.message": error}
    failed = chat({"gen_ai.prompt": prompt}, error=error, events={"exception": event})
    (shown,) = deliver(phoenix, tmp_path, "failures", [request(failed)], redaction="redaction/defaults")
    print(shown["status_message"])
    assert shown["status_code"] == "ERROR" and "landlord" not in json.dumps(shown)
    for text in (shown["status_message"], shown["events"][0]["attributes"]["exception.message"]):
        assert "400" in text and complaint in text and "unsupported_parameter" in text


def test_scores_are_annotations_of_their_spans(phoenix, tmp_path):
    root = span()
    call = chat(parent=root)
    result = {
        "name": "correctness",
        "score.value": 0.25,
        "explanation": "It told jane@example.com a wrong date.",
    }
    scored = log(None, {f"gen_ai.evaluation.{key}": value for key, value in result.items()}, of=call)
    scored.event_name = "gen_ai.evaluation.result"
    disliked = span({"user_feedback": "negative"}, parent=root, start=60, end=60.1)
    deliver(phoenix, tmp_path, "scores", [request(root, call, disliked), request(scored)])

    def annotations():
        ids = "&".join(f"span_ids={each.span_id.hex()}" for each in (root, call))
        found = fetch(f"{phoenix}/v1/projects/scores/span_annotations?{ids}")["data"]
        return len(found) > 1 and {each["name"]: (each["span_id"], each["result"]) for each in found}

    assert wait_until(annotations, "the annotations") == {
        "correctness": (
            call.span_id.hex(),
            {"score": 0.25, "label": None, "explanation": "It told <EMAIL_ADDRESS> a wrong date."},
        ),
        "user_feedback": (root.span_id.hex(), {"score": 0, "label": "negative", "explanation": None}),
    }
