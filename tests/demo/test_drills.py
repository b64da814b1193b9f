import logging

import pytest
from typer.testing import CliRunner

from collector_svc.cli.main import application
from collector_svc.demo import drills
from collector_svc.settings.errors import UserError
from tests.support.backend import Answer
from tests.support.offline import Processed

RUNS = 10


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(drills, "SECONDS_BETWEEN_RUNS", 2**-10)
    yield
    logging.getLogger("opentelemetry").setLevel(logging.NOTSET)


def drill(backend, name):
    said = []
    drills.run_drill(name, backend.urls["http"], f"{RUNS * 2**-10}s", said.append)
    assert said[-1] == f"Sent {RUNS} runs."
    return Processed([call.request for call in backend.accepted if call.request.resource_spans]).metric


@pytest.mark.parametrize(
    ("name", "metric", "labels", "expected"),
    [
        ("outage", "gen_ai_client_operation_duration_seconds_count", {"error_type": "server"}, 2 * RUNS),
        ("hallucination", "collector_evaluations_total", {"result": "fail"}, RUNS),
        ("injection", "collector_guardrails_triggered_total", {}, RUNS),
        ("slow", "collector_run_duration_seconds_bucket", {"le": "10.0"}, 0),
        ("cost-spike", "collector_run_cost_usd_bucket", {"le": "0.1"}, RUNS / 2),
        ("normal", "collector_errors_total", {}, 0),
    ],
)
def test_a_drill_moves_the_metric_that_its_alert_reads(backend, name, metric, labels, expected):
    total = drill(backend, name)
    assert total("collector_run_duration_seconds_count", service_name=f"drill-{name}") == RUNS
    assert total(metric, prompt_version=f"drill-{name}", **labels) == expected
    assert total("gen_ai_client_operation_duration_seconds_count", gen_ai_provider_name="openai") == 0
    assert total("collector_unpriced_calls_total") == total("collector_violations_total") == 0


def test_a_token_comes_from_the_sdks_own_variable(backend, monkeypatch):
    backend.answer = lambda call: Answer(200 if call.headers.get("authorization") == "Bearer abc" else 401)
    with pytest.raises(UserError, match=r"HTTP 401.*OTEL_EXPORTER_OTLP_HEADERS"):
        drill(backend, "normal")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc")
    assert drill(backend, "normal")("collector_runs_total") == RUNS


def test_a_drill_that_stops_arriving_says_so(backend):
    backend.answer = lambda call: Answer(200 if len(backend.calls) < 4 else 400)
    with pytest.raises(UserError, match="stopped taking spans after 3 of 10 runs"):
        drill(backend, "normal")


@pytest.mark.parametrize(
    ("name", "duration", "message"),
    [
        ("outtage", None, "did you mean outage"),
        ("slow", "5", "--duration: expected a duration with its unit"),
    ],
)
def test_bad_options_send_nothing(backend, name, duration, message):
    with pytest.raises(UserError, match=message):
        drills.run_drill(name, backend.urls["http"], duration, print)
    assert not backend.calls


def test_the_command_names_the_alerts_to_expect(backend):
    options = ["--scenario", "injection", "--endpoint", backend.urls["http"], "--duration", "0"]
    result = CliRunner().invoke(application(), ["demo", *options])
    assert result.exit_code == 0
    assert "Expect PromptInjection" in result.stdout
    assert len(backend.spans) == 2
