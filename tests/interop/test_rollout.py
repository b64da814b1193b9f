"""A worse prompt goes to part of an application's traffic. The application gives no score of its own."""

import json
import random
import time
from contextlib import closing

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.archive.harness import Commands, conversation
from tests.interop.prometheus import firing, prometheus
from tests.support.backend import Backend
from tests.support.json_api import JsonApi, data_in, grade
from tests.support.service import RunningService

RESULTS = "collector_judge_results_total"


def answer_one(tracer, chance, version):
    """v2 makes the date up for most orders."""
    order, day = chance.randrange(100, 999), chance.randrange(1, 20)
    said = day + 5 if chance.random() < {"v1": 0.01, "v2": 0.7}[version] else day
    with tracer.start_as_current_span("handle_request", attributes={"prompt.version": version}):
        found = {"gen_ai.tool.name": "find_order", "gen_ai.tool.call.result": f"due on day {day}"}
        tracer.start_span("find_order", attributes={"gen_ai.operation.name": "execute_tool"} | found).end()
        call = conversation(f"When does order {order} come?", f"It is due on day {said}")
        call |= {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}
        call |= {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
        tracer.start_span("chat", attributes=call).end()


def by_the_evidence(call):
    data = data_in(call)
    return (
        grade(1) if data["answer"].endswith(data["evidence"][0]) else grade(0, "The tool gave another day.")
    )


def test_the_alert_fires_the_gate_closes_and_the_queue_can_be_worked(tmp_path):
    with closing(Backend()) as backend, closing(JsonApi()) as model:
        model.answer = by_the_evidence
        shown = {"redaction": "redaction/content"}
        judge = {"endpoint": model.url, "model": "gpt-4o-mini", "probability": "20%", "daily_budget": 5}
        config = {
            "processors": {
                "sampling": {"probability": "10%", "first_per_deployment": 0},
                "redaction/content": {"extends": "redaction", "content": "mask"},
            },
            "exporters": backend.exporter() | {"archive": shown, "judge": judge | shown},
        }
        service = RunningService(tmp_path, config).start()
        try:
            runs, alerts = roll_out(service, tmp_path)
            service.wait_until_drained()
            assert service.stop() == 0
        finally:
            service.kill()
    assert "of correctness evaluations failed" in alerts["CorrectnessSLO"]["annotations"]["summary"]
    assert "ErrorSLO" not in alerts

    commands = Commands(service.config_path)
    gate = commands.call(["report", "compare", "v1", "v2", "--fail-if-worse"])
    assert "v2 is worse than v1 in score: correctness, failed: correctness" in gate.code
    commands.ok("report", "compare", "v2", "v1", "--fail-if-worse")

    failed = [data for data in map(data_in, model.calls) if not data["answer"].endswith(data["evidence"][0])]
    queue = commands.json("review", "list")
    assert len(queue) == len(failed) > 20
    cases = [commands.ok("review", "show", each["trace_id"]) for each in queue]
    for data in failed:
        texts = data["question"], data["answer"], data["evidence"][0], "The tool gave another day."
        assert any(all(text in case for text in texts) for case in cases)
    kept = {span.trace_id.hex() for span in backend.spans}
    assert {each["trace_id"] for each in queue} <= kept and len(kept) < runs / 4
    print(json.dumps({"runs": runs, "judged": len(model.calls), "queued": len(queue), "kept": len(kept)}))
    print(gate.out)


def roll_out(service, directory):
    provider, chance = TracerProvider(resource=Resource({"service.name": "shop"})), random.Random(1)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{service.url()}/v1/traces")))
    tracer = provider.get_tracer("shop")
    with prometheus(service, directory) as ask:
        for round_ in range(1, 240):
            for _ in range(20):
                answer_one(tracer, chance, "v2" if chance.random() < 0.4 else "v1")
            provider.force_flush()
            if round_ >= 50 and "CorrectnessSLO" in (alerts := firing(ask)):
                provider.shutdown()
                return 20 * round_, alerts
            time.sleep(1)
    raise AssertionError("the alert did not fire")
