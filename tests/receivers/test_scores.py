"""`POST /v1/scores`, and scores on their way to a backend's own API."""

import json

import pytest

from collector_svc.otlp.limits import BadRequest
from collector_svc.receivers.scores import scores_as_logs
from tests.archive.harness import Commands, run, trace_of
from tests.support.spans import request
from tests.support.waiting import wait_until

RESPONSE = "chatcmpl-9f3KxQ2mVb7LrT1w"
TRACE = "ab" * 16
JSON = {"Content-Type": "application/json"}


def post(service, body, headers=JSON):
    return service.http("POST", "/v1/scores", json.dumps(body), headers)


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_score_joins_its_run_in_the_archive_even_when_the_store_has_forgotten_it(
    start_service, is_forgotten
):
    service = start_service(
        processors={
            "sampling": {"probability": 0, "first_per_deployment": 0},
            "sampling/all": {},
            "redaction/content": {"content": "mask"},
        },
        exporters={"archive": {"sampling": "sampling/all", "redaction": "redaction/content"}},
        service={"runs": {"idle_timeout": "200ms", "second_chance": "0s"}},
    )
    spans = run({"prompt.version": "v1"}, call={"gen_ai.response.id": RESPONSE, "eval_score": 0.9}, end=0.5)
    service.send(request(*spans))
    service.wait_for_metric("collector_run_summaries_exported_total", 1)
    service.wait_until_drained()
    if is_forgotten:
        service.stop()
        service.configure({"service": {"state_dir": "another"}})
        service.start()
    given = [
        {"response_id": RESPONSE, "name": "correctness", "score": 0.1, "comment": "It was lost."},
        {"trace_id": trace_of(spans).upper(), "name": "user_feedback", "label": "negative"},
    ]
    assert post(service, given).status == 200
    service.wait_for_metric("collector_log_records_exported_total", 2)
    service.wait_until_drained()
    commands = Commands(service.config_path)
    (row,) = commands.json("query", "FROM runs")
    assert row["scores"] == {"eval_score": 0.9, "correctness": 0.1} and row["negative_feedback"]
    assert (row["duration_ms"], row["cost"], row["spans"], row["name"]) == (500, 0.00021, 2, "handle_request")
    assert (row["error_category"], row["prompt_version"], row["service"]) == ("content_error", "v1", "shop")
    shown = commands.ok("review", "show", trace_of(spans))
    assert "Where is my order?" in shown and "On its way." in shown and "It was lost." in shown


def test_it_needs_the_token_and_json(start_service, backend):
    auth = {"otlp": {"protocols": {"http": {"auth": {"bearer_token": "let me in, please"}}}}}
    service, score = start_service(receivers=auth, exporters=backend.exporter()), {"name": "x", "score": 1}
    token = {"Authorization": "Bearer let me in, please"}
    assert post(service, score).status == 401
    assert post(service, score, token).status == 415
    refused = post(service, [score | {"trace_id": TRACE}, score], token | JSON)
    assert refused.status == 400 and b"score 2: it needs a trace_id" in refused.body
    assert post(service, score | {"comment": "x" * 2**22}, token | JSON).status == 413
    assert service.metric("collector_log_records_received_total") == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"trace_id": "SECRET", "name": "x", "score": 1}, "32 hex digits"),
        ({"trace_id": TRACE, "name": "x", "SECRET": 1}, "an unknown field"),
        ({"trace_id": TRACE, "name": "x", "score": "SECRET"}, r"\$\[0\].score"),
        ({"trace_id": TRACE, "name": "x"}, "a score or a label"),
        ({"trace_id": TRACE, "name": " ", "score": 1}, "a name"),
        ({"trace_id": TRACE, "name": "user_feedback", "label": "SECRET"}, "positive or negative"),
        ({"response_id": "SECRET", "name": "x", "score": 1}, "long and random"),
        (b'{"name": "SECRET', "not JSON"),
        (b'{"name": "\xff"}', "not JSON"),
        (b" ", "empty"),
    ],
)
def test_a_bad_score_is_refused_with_its_cause_and_without_its_text(body, message):
    with pytest.raises(BadRequest, match=message) as refused:
        scores_as_logs(body if isinstance(body, bytes) else json.dumps(body).encode())
    assert "SECRET" not in str(refused.value)


def test_langfuse_gets_each_as_a_score_under_its_policy(start_service, json_api):
    json_api.answer = lambda call: (200, {})
    exporter = {"preset": "langfuse", "endpoint": json_api.url, "public_key": "pk", "secret_key": "sk"}
    service = start_service(exporters={"otlp_http": exporter})
    spans = run(call={"eval_score": 0.9, "eval_name": "tone"})
    service.send(request(*spans))
    service.wait_for_metric("collector_spans_exported_total", 2)
    post(service, {"trace_id": trace_of(spans), "name": "topic", "label": "billing", "comment": "Jane asked"})
    post(service, {"trace_id": trace_of(spans), "name": "user_feedback", "label": "negative"})
    service.wait_for_metric("collector_scores_exported_total", 3)
    calls = [call for call in json_api.calls if call.path == "/api/public/scores"]
    assert {call.headers["Authorization"] for call in calls} == {"Basic cGs6c2s="}
    assert len({call.body.pop("id") for call in calls}) == 3
    shared = {"traceId": trace_of(spans), "observationId": None, "dataType": "NUMERIC", "comment": None}
    assert [call.body for call in calls] == [
        shared | {"name": "tone", "value": 0.9, "observationId": spans[1].span_id.hex()},
        shared | {"name": "topic", "value": "billing", "dataType": "CATEGORICAL"},
        shared | {"name": "user_feedback", "value": 0},
    ]


def test_a_backend_with_no_api_for_scores_still_gets_its_traces(start_service, json_api):
    json_api.answer = lambda call: (200 if call.path == "/v1/traces" else 404, {})
    service = start_service(exporters={"otlp_http": {"preset": "phoenix", "endpoint": json_api.url}})

    def is_skipped():
        service.send(request(*run(call={"eval_score": 0.9})))
        return service.metric("collector_scores_dropped_total", reason="signal_unsupported")

    wait_until(is_skipped, "the scores to be skipped")
    assert service.metric("collector_spans_exported_total") > 0


def test_a_score_that_is_refused_as_too_large_stops_nothing(start_service, json_api):
    json_api.answer = lambda call: (413 if call.path == "/api/public/scores" else 200, {})
    exporter = {"preset": "langfuse", "endpoint": json_api.url, "public_key": "pk", "secret_key": "sk"}
    service = start_service(
        processors={"redaction": {"content": "retain"}}, exporters={"otlp_http": exporter}
    )
    service.send(request(*(spans := run())))
    post(service, {"trace_id": trace_of(spans), "name": "topic" * 30, "label": "a", "comment": "\x01" * 4000})
    service.wait_for_metric("collector_export_failures_total", 1, reason="too_large")
    service.send(request(*run()))
    wait_until(lambda: service.metric("collector_spans_exported_total") == 4, "the next run")
