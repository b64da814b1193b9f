import csv
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector_svc.answers.exchanges import exchange_of
from collector_svc.answers.requests import with_tools_paired
from collector_svc.inspect.archives import import_requests
from collector_svc.otlp.fragments import split_request
from collector_svc.review.replay import request_for
from tests.archive.harness import run, trace_of
from tests.support.corpus import corpus_lines, parse_line
from tests.support.json_api import completion, data_in, grade
from tests.support.service import signal_of
from tests.support.spans import chat, log


@pytest.fixture
def api():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append((self.path, self.headers["Authorization"], body))
            self.send_response(server.statuses.pop(0) if server.statuses else server.status)
            self.send_header("Retry-After", "0")
            self.send_header("Location", f"{server.url}/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(server.answer).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        server.answer, server.statuses = {"choices": [{"message": {"content": "No."}}]}, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_replay_sends_the_stored_messages_and_shows_the_difference(shop, api):
    shown = shop.whole.process("replay", trace_of(shop.runs["poor"]), "--endpoint", api.url)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Is it in stock?"}]
    assert api.asked == [
        ("/v1/chat/completions", None, {"model": "gpt-4o-mini", "messages": messages, "temperature": 0})
    ]
    assert "-Yes.\n+No.\n" in shown and "masked" not in shown


def test_another_model_and_system_prompt_can_be_tried(shop, api, monkeypatch):
    monkeypatch.setenv("COLLECTOR_REPLAY_API_KEY", "test-key")
    api.answer = {"choices": [{"message": {"content": "Yes."}}]}
    options = ("--endpoint", f"{api.url}/api/", "--model", "other", "--system", "Be kind.")
    assert "The same answer" in shop.whole.ok("replay", trace_of(shop.runs["poor"]), *options)
    ((path, authorization, body),) = api.asked
    assert (path, authorization, body["model"]) == ("/api/chat/completions", "Bearer test-key", "other")
    assert [each["content"] for each in body["messages"]] == ["Be kind.", "Is it in stock?"]


def test_replay_says_when_the_input_was_masked(imported, api):
    imported.configure({"processors": {"redaction/archive": {"content": "mask"}}})
    spans = run(question="Write to someone@example.com")
    imported.add(*spans)
    assert "was masked (EMAIL_ADDRESS)" in imported.ok("replay", trace_of(spans), "--endpoint", api.url)
    assert api.asked[0][2]["messages"][1]["content"] == "Write to <EMAIL_ADDRESS>"


def test_replay_refuses_without_content(shop, imported, api):
    imported.configure({"processors": {"redaction/archive": {"content": "redact"}}})
    imported.add(*(spans := run()))
    assert "no content was stored" in imported.fails("replay", trace_of(spans), "--endpoint", api.url)
    ((dropped,),) = shop.sampled.sql("SELECT min(trace_id) FROM runs WHERE NOT kept")
    assert "sampled out" in shop.sampled.fails("replay", dropped, "--endpoint", api.url)
    assert not api.asked


@pytest.mark.parametrize(
    ("status", "message"),
    [(401, "HTTP 401; put its API key"), (302, "HTTP 302"), (200, "not answer with a chat")],
)
def test_a_bad_answer_gets_one_message_without_its_words(shop, api, status, message):
    api.status, api.answer = status, {"error": "you asked: Is it in stock?"}
    said = shop.whole.fails("replay", trace_of(shop.runs["poor"]), "--endpoint", api.url)
    assert message in said and "stock" not in said and len(api.asked) == 1


def test_an_endpoint_must_be_an_http_url(shop):
    assert "must be a URL" in shop.whole.fails("replay", "01", "--endpoint", "example")


def test_tool_calls_are_replayed_from_any_dialect(imported, api):
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n":1}'}}
    expected = [
        {"role": "user", "content": "Find it."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Found."},
    ]
    parts = [
        {"role": "user", "parts": [{"type": "text", "content": "Find it."}]},
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "c1", "name": "find", "arguments": {"n": 1}}],
        },
        {"role": "user", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Found."}]},
    ]
    flat = {
        "0.message.role": "user",
        "0.message.content": "Find it.",
        "1.message.role": "assistant",
        "1.message.tool_calls.0.tool_call.id": "c1",
        "1.message.tool_calls.0.tool_call.function.name": "find",
        "1.message.tool_calls.0.tool_call.function.arguments": '{"n":1}',
        "2.message.role": "tool",
        "2.message.tool_call_id": "c1",
        "2.message.content": "Found.",
    }
    spans = [
        chat({"gen_ai.input.messages": json.dumps(parts)}),
        chat({f"llm.input_messages.{key}": value for key, value in flat.items()}),
        chat({"langfuse.observation.input": json.dumps({"messages": expected})}),
        chat(),
    ]
    logs = [log(each, of=spans[-1], event_name=f"gen_ai.{each['role']}.message") for each in expected]
    imported.write(imported.passes(spans, logs))
    for span in spans:
        imported.ok("replay", span.trace_id.hex(), "--endpoint", api.url)
    assert [body["messages"] for *_, body in api.asked] == [expected] * len(spans)


@pytest.fixture
def dataset(imported, tmp_path):
    runs = [run(question=f"Is item {n} in stock?", answer="Yes.", call={"eval_score": 0.2}) for n in range(3)]
    imported.add(*(each for spans in runs for each in spans))
    imported.ok("review", "correct", trace_of(runs[0]), "--answer", "No.")
    imported.ok("review", "confirm", trace_of(runs[1]))
    imported.ok("review", "reject", trace_of(runs[2]))
    imported.ok("review", "export", "-o", tmp_path / "golden.jsonl")
    return tmp_path / "golden.jsonl"


def test_a_dataset_is_replayed_with_each_new_answer_beside_the_expected(imported, dataset, api):
    api.statuses = [429, 200, 200, 400]
    result = imported.call(
        ["replay", "--dataset", dataset, "--endpoint", api.url, "--model", "new", "--system", "Hm."]
    )
    rows = [json.loads(line) for line in result.out.splitlines()]
    assert [(row["expected"], row["new_answer"], row["same"]) for row in rows] == [
        ("No.", "No.", True),
        ("Yes.", "No.", False),
        (None, None, None),
    ]
    assert {(body["model"], body["messages"][0]["content"]) for _, _, body in api.asked} == {("new", "Hm.")}
    assert "2 of 3: different\n3 of 3: failed" in result.err and result.code == 1


def test_a_dataset_stops_at_once_on_a_wrong_key_and_is_checked_before_anything_is_sent(
    imported, dataset, api
):
    api.status = 401
    assert "COLLECTOR_REPLAY_API_KEY" in imported.fails("replay", "--dataset", dataset, "--endpoint", api.url)
    assert "overwrite" in imported.fails("replay", "--dataset", dataset, "--endpoint", api.url, "-o", dataset)
    dataset.write_text(dataset.read_text() + "{cut")
    assert "golden.jsonl:4" in imported.fails("replay", "--dataset", dataset, "--endpoint", api.url)
    assert len(api.asked) == 1


def test_a_dataset_is_replayed_into_a_spreadsheet(imported, dataset, api, tmp_path):
    imported.ok("replay", "--dataset", dataset, "--endpoint", api.url, "-o", tmp_path / "answers.csv")
    with (tmp_path / "answers.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = [(row["expected"], row["new_answer"]) for row in csv.DictReader(file)]
    assert rows == [("No.", "No."), ("Yes.", "No."), ("", "No.")]


def test_a_model_that_refuses_temperature_0_is_asked_without_it(shop, json_api):
    refusal = (
        400,
        {"error": {"message": "Unsupported value: 'temperature' does not support 0 with this model."}},
    )
    json_api.answer = lambda call: refusal if "temperature" in call.body else completion("Yes.")
    assert "The same answer" in shop.whole.ok(
        "replay", trace_of(shop.runs["poor"]), "--endpoint", json_api.url
    )


def assert_tools_are_paired(messages):
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == awaited.pop(0)
        else:
            assert not awaited
            awaited = [call["id"] for call in message.get("tool_calls", ())]
            assert all(awaited) and len(set(awaited)) == len(awaited)
    assert not awaited


def test_every_recorded_conversation_makes_a_valid_request(imported):
    requests = [parse_line(line) for line in corpus_lines()]
    import_requests(imported.archive, [split_request(signal_of(r), r.SerializeToString()) for r in requests])
    archive = imported.archive
    with archive.storage.read() as session:
        runs = session.load_runs(session.latest_trace_ids(10_000, False))
        found = [exchange_of(each, call, archive.dialect) for each in runs for call in each.model_calls]
    asked = [request_for(each, "m", None) for each in found if each]
    for each in asked:
        assert_tools_are_paired(each["messages"])
    with_tools = [each for each in asked if any(message["role"] == "tool" for message in each["messages"])]
    assert with_tools


@given(
    st.lists(
        st.tuples(st.sampled_from(["user", "assistant", "tool"]), st.lists(st.sampled_from(["", "a", "b"])))
    )
)
def test_any_mix_of_calls_and_results_is_paired_and_loses_no_result(turns):
    messages = []
    for role, ids in turns:
        if role == "tool":
            messages += [{"role": role, "tool_call_id": id_, "content": "found"} for id_ in ids]
        else:
            calls = {"tool_calls": [{"id": id_} for id_ in ids]} if role == "assistant" and ids else {}
            messages.append({"role": role, "content": "text"} | calls)
    paired = with_tools_paired(messages)
    assert_tools_are_paired(paired)
    assert str(paired).count("found") == str(messages).count("found")


def test_the_stored_response_format_is_asked_for_again(imported, api):
    schema = {"type": "object", "properties": {"days": {"type": "integer"}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "delivery", "strict": True, "schema": schema}}
    parameters = {"llm.invocation_parameters": json.dumps({"response_format": wanted})}
    imported.add(*(spans := run(call=parameters, answer='{"days": 2}')))
    imported.ok("replay", trace_of(spans), "--endpoint", api.url)
    assert api.asked[0][2]["response_format"] == wanted


def test_the_judge_grades_a_datasets_answers_by_their_meaning(imported, api, json_api, tmp_path):
    judge = {"endpoint": json_api.url, "model": "small-judge", "redaction": "redaction/judge"}
    imported.configure(
        {"processors": {"redaction/judge": {"content": "mask"}}, "exporters": {"judge": judge}}
    )
    json_api.answer = lambda call: grade(1 if "not" in data_in(call).get("expected", "") else 0.2, "Why.")
    lines = [
        {"question": "Is a@example.com due?", "expected": each} for each in ("It is not.", "It is.", None)
    ]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = "--dataset", tmp_path / "set.jsonl", "--endpoint", api.url, "--model", "m", "--judge"
    rows = list(map(json.loads, imported.ok("replay", *options).splitlines()))
    assert [(row["same"], row["score"]) for row in rows] == [(True, 1), (False, 0.2), (None, 0.2)]
    asked = {"question": "Is <EMAIL_ADDRESS> due?", "expected": "It is not.", "answer": "No."}
    assert data_in(json_api.calls[0]) == asked and json_api.calls[0].body["model"] == "small-judge"
