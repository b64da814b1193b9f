"""One variable moves a whole application: a real agent, through the service, to a real Collector."""

import json
import os
import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.deploy.files import ROOT, documents
from tests.interop.programs import TOOLS, fetch, free_port, serving
from tests.support.corpus import canaries_in
from tests.support.points import metrics_in, points_of
from tests.support.spans import attributes

CUSTOMERS = "jane.canary@example.com", "user.4242@example.com"
REPLY = {
    "id": "chatcmpl-1",
    "model": "gpt-4o-mini-2024-07-18",
    "choices": [
        {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": f"Sent to {CUSTOMERS[0]}"},
        }
    ],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(REPLY).encode())


@pytest.fixture
def model_url():
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.fixture
def collector(backend, tmp_path):
    """The shipped `after.yaml` on a free port, as an `exporters` section that points to it."""
    (config,), port = documents("deploy/otelcol/after.yaml"), free_port()
    config["receivers"]["otlp"]["protocols"]["grpc"]["endpoint"] = f"127.0.0.1:{port}"
    (tmp_path / "after.yaml").write_text(yaml.safe_dump(config))
    with serving(
        [TOOLS / "otelcol", "--config=after.yaml"], port, tmp_path, {"BACKEND_URL": backend.urls["http"]}
    ):
        yield {"otlp_grpc": {"endpoint": f"http://127.0.0.1:{port}"}}


def alarming(service):
    """The counters behind the event alerts that are above 0."""
    rule = documents("deploy/prometheus/rules/events.yaml")[0]["groups"][0]["rules"][0]["expr"]
    is_watched = re.compile(re.search(r'__name__=~"(.+?)"', rule)[1]).fullmatch
    assert is_watched("collector_data_points_refused_total") and is_watched(
        "collector_data_points_dropped_total"
    )
    return [
        each
        for each in service.samples()
        if each.value
        and each.name != "collector_info"
        and (is_watched(each.name) or each.labels.get("entity") == "DETECTOR_FAILURE")
    ]


@pytest.mark.parametrize(("transport", "protocol"), [("http", "http/protobuf"), ("grpc", "grpc")])
def test_all_three_signals_arrive(
    start_service, backend, collector, model_url, tmp_path, monkeypatch, transport, protocol
):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    service, port, programs = start_service(exporters=collector), free_port(), TOOLS / "agent/bin"
    environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": service.url(transport),
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OPENAI_BASE_URL": model_url,
        "OPENAI_API_KEY": "none",
    }
    server = [programs / "uvicorn", "agent:app", f"--port={port}", f"--app-dir={ROOT / 'tests/interop'}"]
    with serving([programs / "opentelemetry-instrument", *server], port, tmp_path, environment) as agent:
        for email in CUSTOMERS:
            answer = fetch(f"http://127.0.0.1:{port}/customers/{email}/ask", {"text": f"Write to {email}"})
            assert CUSTOMERS[0] in answer["answer"]
        agent.send_signal(signal.SIGINT)  # the SDK flushes at exit, which SIGTERM would skip
        agent.wait(60)
    service.wait_until_drained()

    output = (tmp_path / f"{port}.log").read_text()
    assert "Request from" in output
    assert not re.search(r"(?i)export|error|fail|traceback", output), output
    assert not alarming(service)
    assert not canaries_in(b"".join(call.request.SerializeToString() for call in backend.calls))
    assert canaries_in(output.encode())

    assert sum("gen_ai.usage.cost" in attributes(span) for span in backend.spans) == len(CUSTOMERS)
    assert service.metric("collector_tokens_total") == 1100 * len(CUSTOMERS)
    assert sum(each.body.string_value.startswith("Request from") for each in backend.logs) == len(CUSTOMERS)
    labels = {
        metric.name: list(map(attributes, points_of(metric)))
        for metric in metrics_in(*(call.request for call in backend.accepted))
    }
    assert len({each["customer"] for each in labels["agent.questions"]}) == len(CUSTOMERS)
    assert {each["gen_ai.token.type"] for each in labels["gen_ai.client.token.usage"]} == {"input", "output"}
    assert {"system.cpu.time", "http.server.duration"} <= labels.keys()
    assert [name for name, each in labels.items() if "opaque_" in f"{name}{each}"] == ["agent.questions"]
    for items in ("spans", "log_records", "data_points"):
        assert service.imbalance("otlp_grpc", items) == 0
