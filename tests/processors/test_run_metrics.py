import pytest

from collector_svc.processors import run_metrics
from tests.support.spans import chat, log, request, span
from tests.support.trace import Trace, agent, tool

DURATION = "gen_ai_client_operation_duration_seconds"
FIRST_CHUNK = "gen_ai_client_operation_time_to_first_chunk_seconds"
TOKENS = "gen_ai_client_token_usage"


@pytest.mark.parametrize("left_out", [{}, {"cost": False, "errors": False, "invariants": False}])
def test_each_call_is_measured_once_under_its_prompt_version(left_out):
    root = agent({"prompt.version": "v2"}, tokens=(1000, 100), end=8)
    outer = chat({"gen_ai.response.time_to_first_chunk": 0.5}, parent=root, end=3)
    trace = Trace(**left_out).send(
        root, outer, request(chat(parent=outer, end=2), scope="sdk"), tool("t", parent=root)
    )
    labels = {"gen_ai_operation_name": "chat", "gen_ai_request_model": "gpt-4o-mini", "prompt_version": "v2"}
    assert trace.samples(TOKENS) == trace.samples(TOKENS, **labels) == [1000, 100]
    assert (trace.samples(DURATION, **labels), trace.samples(FIRST_CHUNK)) == ([2], [0.5])
    assert trace.samples("collector_tool_duration_seconds", tool="t") == [1]
    assert trace.samples("collector_run_duration_seconds", prompt_version="v2") == [8]
    assert trace.samples("collector_run_cost_usd") == ([] if left_out else [0.00021])


def test_a_model_server_s_span_feeds_the_server_histograms():
    client = chat(end=3)
    served = {
        "gen_ai.latency.time_to_first_token": 0.02,
        "gen_ai.usage.prompt_tokens": 1000,
        "gen_ai.usage.completion_tokens": 100,
    }
    trace = Trace().send(client, request(span(served, parent=client, kind=2, end=2), scope="vllm"))
    assert (trace.samples(DURATION), trace.samples(TOKENS), trace.samples(FIRST_CHUNK)) == (
        [3],
        [1000, 100],
        [],
    )
    assert trace.samples("gen_ai_server_request_duration_seconds", gen_ai_request_model="gpt-4o-mini") == [2]
    assert trace.samples("gen_ai_server_time_to_first_token_seconds") == [0.02]
    assert trace.samples("gen_ai_server_time_per_output_token_seconds") == [pytest.approx(0.02)]


def test_a_run_is_measured_once_and_plain_traffic_not_at_all():
    root = agent()
    assert len(Trace().send(root).send(chat(parent=root)).samples("collector_run_duration_seconds")) == 1
    assert not Trace().send(span({"http.route": "/healthz"})).samples("collector_run_duration_seconds")


def test_a_result_sent_as_an_event_and_as_a_log_record_counts_once():
    result = {"gen_ai.evaluation.name": "faithfulness", "gen_ai.evaluation.score.value": 0.2}
    call = chat(events={"gen_ai.evaluation.result": result})
    trace = Trace(errors=False).send(
        request(call, resource={"prompt.version": "v3"}), log(attributes=result, of=call)
    )
    assert (
        trace.count("collector_evaluations_total", name="faithfulness", result="fail", prompt_version="v3")
        == 1
    )
    assert trace.samples("collector_evaluation_score") == [0.2]


def test_the_latency_objectives_are_bucket_edges():
    assert {3, 10} <= set(run_metrics.OPERATION_DURATION.buckets) & set(run_metrics.RUN_DURATION.buckets)
