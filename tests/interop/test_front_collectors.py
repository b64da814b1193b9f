"""The shipped Collectors that stand in front of the service: the Kubernetes router, and `before.yaml`."""

import os
from contextlib import contextmanager

import grpc
import pytest
import yaml

from tests.deploy.files import documents
from tests.interop.cluster import configs_in, rendered
from tests.interop.programs import TOOLS, free_port, serving
from tests.support.points import counter, metrics_request, points_in
from tests.support.service import RunningService
from tests.support.spans import attributes, log, request, span
from tests.support.waiting import wait_until

ROUTER, BEFORE = "deploy/helm/collector-svc/files/router.yaml", "deploy/otelcol/before.yaml"
GATEWAY = configs_in(rendered())["collector-svc-gateway"]


@contextmanager
def in_front(path, ports, directory):
    """A client of that Collector. Only its addresses differ from the shipped file."""
    (config,) = documents(path)
    client = RunningService(directory / "client")  # never started
    client.ports = {"grpc": free_port(), "http": free_port()}
    for name, port in client.ports.items():
        config["receivers"]["otlp"]["protocols"][name]["endpoint"] = f"127.0.0.1:{port}"
    targets = [f"127.0.0.1:{port}" for port in ports]
    for exporter in config["exporters"].values():
        exporter |= (
            {"resolver": {"static": {"hostnames": targets}}} if path == ROUTER else {"endpoint": targets[0]}
        )
    config["service"]["telemetry"] = {"metrics": {"level": "none"}}
    (directory / "front.yaml").write_text(yaml.safe_dump(config))
    with serving([TOOLS / "otelcol-interop", "--config=front.yaml"], client.ports["http"], directory):
        yield client


@pytest.fixture
def gateways(tmp_path, backend):
    """Each keeps its port over a restart."""
    started = []

    def start(count):
        for number in range(count):
            receivers = {"otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{free_port()}"}}}}
            config = {
                "receivers": receivers,
                "processors": GATEWAY["processors"],
                "exporters": backend.exporter(),
            }
            started.append(RunningService(tmp_path / f"gateway-{number}", config))
        return [each.start() for each in started]

    yield start
    for each in started:
        each.kill()


@pytest.mark.parametrize(("path", "count"), [(ROUTER, 2), (BEFORE, 1)])
def test_a_client_is_told_to_retry_while_a_gateway_is_down(path, count, gateways, backend, tmp_path):
    running = gateways(count)
    first, second = ([span() for _ in range(64)] for _ in range(2))
    records = request(*(log("Sent.", of=each) for each in second))
    with in_front(path, [each.ports["grpc"] for each in running], tmp_path) as client:
        client.send(request(*first))
        assert all(each.metric("collector_spans_received_total") for each in running)
        running[0].kill()
        assert [client.post(each).status for each in (request(*second), records)] == [503, 503]
        with pytest.raises(grpc.RpcError) as refusal:
            client.send(request(*second), "grpc")
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        running[0].start()
        for each in (request(*second), records):
            wait_until(lambda each=each: client.post(each).status == 200, "the gateway to be found again")
    for each in running:
        each.wait_until_drained()
    assert {each.span_id for each in backend.spans} == {each.span_id for each in first + second}
    assert {each.span_id for each in backend.logs} == {each.span_id for each in second}


def test_a_runs_log_records_go_to_the_gateway_that_has_its_spans(gateways, backend, tmp_path):
    running, spans = gateways(2), [span() for _ in range(32)]
    with in_front(ROUTER, [each.ports["grpc"] for each in running], tmp_path) as client:
        for each in spans:
            client.send(request(each))
            client.send(request(log("Sent.", of=each)))
            assert running[0].metric("collector_spans_received_total") == running[0].metric(
                "collector_log_records_received_total"
            )
        client.send(request(log("Outside any trace.")))
    wait_until(lambda: len(backend.logs) == 33, "the log records")
    assert not any("router.trace" in attributes(each) for each in [*backend.spans, *backend.logs])


@pytest.mark.parametrize(("path", "count"), [(ROUTER, 2), (BEFORE, 1)])
def test_metrics_pass_and_a_resent_request_meets_its_first_copy(path, count, gateways, backend, tmp_path):
    running = gateways(count)
    sent = [metrics_request(counter({}), resource={"service.name": f"app-{number}"}) for number in range(8)]
    with in_front(path, [each.ports["grpc"] for each in running], tmp_path) as client:
        for each in sent * 2:
            client.send(each)
    for each in running:
        each.wait_until_drained()
    assert len(points_in(*(call.request for call in backend.accepted))) == len(sent)


@pytest.mark.parametrize("path", [ROUTER, BEFORE])
@pytest.mark.parametrize("transport", ["grpc", "http"])
@pytest.mark.parametrize("size", [10_000, 128_000], ids=["5MB", "63MiB"])
def test_a_request_that_the_service_takes_is_accepted(path, transport, size, gateways, backend, tmp_path):
    (gateway,) = gateways(1)
    spans = [span({"input.value": os.urandom(size // 2).hex()}) for _ in range(512)]
    with in_front(path, [gateway.ports["grpc"]], tmp_path) as client:
        client.send(request(*spans), transport)
    assert len(backend.wait_for_spans(512)) == 512
