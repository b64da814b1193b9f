"""Other languages' SDKs, and the real Collector on either side of the service."""

import grpc
import pytest
import yaml
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub

from tests.deploy.files import ROOT
from tests.interop.programs import TOOLS, free_port, run, serving
from tests.support.backend import Answer
from tests.support.spans import attributes, log, request
from tests.support.waiting import wait_until

GO, JS = [TOOLS / "go-client"], ["node", TOOLS / "js/client.js"]
MASKING = {"redaction": {"content": "mask"}}


def assert_one_processed_run(backend):
    spans = {span.name: span for span in backend.wait_for_spans(2)}
    root, call = spans["invoke_agent"], spans["chat"]
    assert (call.trace_id, call.parent_span_id) == (root.trace_id, root.span_id)
    assert attributes(root)["collector.run.cost"] == pytest.approx(0.00021)
    assert attributes(root)["user.id"].startswith("hash:")
    assert "Write to <EMAIL_ADDRESS>" in attributes(call)["gen_ai.input.messages"]
    assert not any(b"jane.doe" in each.request.SerializeToString() for each in backend.calls)


@pytest.mark.parametrize(
    ("client", "transport", "target"),
    [
        pytest.param([*GO, "grpc"], "grpc", "127.0.0.1:{}", id="go-grpc"),
        pytest.param([*GO, "http"], "http", "127.0.0.1:{}", id="go-protobuf"),
        pytest.param([*JS, "grpc"], "grpc", "http://127.0.0.1:{}", id="js-grpc"),
        pytest.param([*JS, "proto"], "http", "http://127.0.0.1:{}/v1/traces", id="js-protobuf"),
        pytest.param([*JS, "http"], "http", "http://127.0.0.1:{}/v1/traces", id="js-json"),
    ],
)
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_an_sdk_exports_to_the_service(start_service, backend, client, transport, target, compression):
    service = start_service(processors=MASKING, exporters=backend.exporter())
    run(*client, target.format(service.ports[transport]), env={"OTEL_EXPORTER_OTLP_COMPRESSION": compression})
    assert_one_processed_run(backend)


def with_ports(path, ports):
    """A shipped config, moved to free ports."""
    text = (ROOT / path).read_text()
    for usual, free in ports.items():
        text = text.replace(f'127.0.0.1:{usual}"', f'127.0.0.1:{free}"')
    return text


def test_the_collector_works_before_and_after_the_service(start_service, backend, tmp_path):
    ports = {usual: free_port() for usual in (4317, 4318, 14317, 24317)}
    front, back = (
        yaml.safe_load(with_ports(f"config/{name}.yaml", ports))
        for name in ("behind-a-collector", "to-a-collector")
    )
    for name in ("before", "after"):
        (tmp_path / f"{name}.yaml").write_text(with_ports(f"deploy/otelcol/{name}.yaml", ports))
    environment = {"BACKEND_URL": backend.urls["http"]}
    with (
        serving([TOOLS / "otelcol", "--config=after.yaml"], ports[24317], tmp_path, environment),
        serving([TOOLS / "otelcol", "--config=before.yaml"], ports[4318], tmp_path),
    ):
        service = start_service(receivers=front["receivers"], processors=MASKING, exporters=back["exporters"])
        # The Collector behind must pass a failure back, so that the service keeps the data.
        backend.answer = lambda call: Answer(200 if backend.calls else 503)
        run(*GO, "grpc", f"127.0.0.1:{ports[4317]}")
        assert_one_processed_run(backend)
        assert service.metric("collector_export_failures_total", reason="retryable") == 1

        with grpc.insecure_channel(f"127.0.0.1:{ports[4317]}") as channel:
            LogsServiceStub(channel).Export(request(log("Write to jane.doe@example.com")))
        (record,) = wait_until(lambda: backend.logs, "a log record")
        assert record.body.string_value == "Write to <EMAIL_ADDRESS>"
