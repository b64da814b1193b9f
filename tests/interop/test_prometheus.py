"""Debian's Prometheus scrapes the service, with the shipped rules."""

import time

import pytest

from tests.deploy.files import PROMETHEUS, dashboard_queries, runbook_queries
from tests.interop.programs import PROMTOOL, run
from tests.interop.prometheus import firing, prometheus
from tests.support.backend import Answer, Backend
from tests.support.service import PROTOBUF, RunningService, cli
from tests.support.spans import chat, request, span, trace_id
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    backend = Backend()
    backend.answer = lambda call: Answer(200 if len(backend.calls) % 3 else 503)
    config = {
        "processors": {
            "invariants": {"requires_approval": ["issue_refund"]},
            "sampling": {"probability": 0.5, "first_per_deployment": 0},
            "redaction": {"content": "mask"},
            "cost": {"budgets": {"service.name": {"shop": 100}}},
        },
        "exporters": backend.exporter(when='run.service != "unwanted"'),
    }
    running = RunningService(tmp_path_factory.mktemp("service"), config).start()
    yield running
    running.kill()
    backend.close()


@pytest.fixture(scope="module")
def ask(service, tmp_path_factory):
    with prometheus(service, tmp_path_factory.mktemp("prometheus")) as get:
        yield get


def send_some_of_everything(service):
    root = span({"gen_ai.operation.name": "invoke_agent", "prompt.version": "v2"})
    question = '[{"role": "user", "parts": [{"type": "text", "content": "I am jane.doe@example.com"}]}]'
    rich = {"gen_ai.input.messages": question, "gen_ai.response.time_to_first_chunk": 0.3, "eval_score": 0.1}
    spans = request(
        root,
        chat(rich | {"eval_name": "faithfulness", "guardrail_triggered": True}, parent=root),
        chat(model="home-made", parent=root),
        chat({"error.type": "RateLimitError"}, parent=root, error="429"),
        span({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "issue_refund"}, parent=root),
        span({"gen_ai.operation.name": "retrieval"}, parent=root),
        chat(trace=trace_id(0)),
    )
    service.send(spans)
    service.send(spans)
    service.send(request(chat(error="429"), resource={"service.name": "unwanted"}))
    service.http("POST", "/v1/traces", b"\xff", PROTOBUF)


def test_the_rules_pass_their_own_tests():
    run(PROMTOOL, "check", "config", "--lint-fatal", PROMETHEUS / "prometheus.yaml")
    run(PROMTOOL, "test", "rules", *sorted((PROMETHEUS / "tests").glob("*.yaml")))


def test_a_drill_of_one_run_fires_its_alert_and_no_other(service, ask):
    assert not firing(ask)
    result = cli("demo", "--scenario", "injection", "--endpoint", service.url(), "--duration", "1s")
    assert "Sent 1 run." in result.stdout
    alerts = wait_until(lambda: firing(ask), "an alert")
    assert list(alerts) == ["PromptInjection"]
    assert "drill-injection" in alerts["PromptInjection"]["annotations"]["summary"]


def test_every_dashboard_and_runbook_query_returns_data(service, ask):
    def has_data(query):
        query = query.replace("$__rate_interval", "1m").replace("$__range", "1h")
        return any(each["value"][1] != "NaN" for each in ask("query", query=query)["result"])

    empty = [*dashboard_queries(), *runbook_queries()]
    deadline = time.monotonic() + 120  # the SLO rules run every 30 s
    while empty := [query for query in empty if not has_data(query)]:
        assert time.monotonic() < deadline, empty
        send_some_of_everything(service)
        time.sleep(1)
    print(f"{len(dashboard_queries())} dashboard and {len(runbook_queries())} runbook queries returned data")

    def rules():
        return [rule for group in ask("rules")["groups"] for rule in group["rules"]]

    # The budget rules run every 2 minutes.
    wait_until(
        lambda: all(rule["health"] != "unknown" for rule in rules()), "every rule to have run", seconds=180
    )
    assert [rule["name"] for rule in rules() if rule["health"] != "ok"] == []
    expected = {"InvariantViolated", "UnpricedCalls", "CollectorRefusing", "CollectorRunsUnrouted"}
    assert expected <= set(firing(ask))
    assert "CollectorDropping" not in firing(ask)


def test_promtool_finds_nothing_wrong_with_the_metrics(service):
    send_some_of_everything(service)
    service.wait_for_metric("collector_violations_total", 1)
    assert run(PROMTOOL, "check", "metrics", stdin=service.metrics_text()) == ""
