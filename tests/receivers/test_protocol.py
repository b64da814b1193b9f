"""One service answers every test here, each with spans of its own."""

import gzip
import json
import zlib
from http.client import HTTPException

import grpc
import psutil
import pytest
from google.protobuf.json_format import MessageToJson
from google.rpc import status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from collector_svc.otlp.json_writer import to_json
from collector_svc.otlp.limits import zstd
from tests.support.backend import Backend
from tests.support.service import PROTOBUF, RunningService
from tests.support.spans import attributes, log, request, span, trace_id
from tests.support.waiting import wait_until

JSON = {"Content-Type": "application/json"}
CAP = 32 * 2**20


@pytest.fixture(scope="module")
def backend():
    made = Backend()
    yield made
    made.close()


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend):
    protocols = {name: {"max_request_size": CAP} for name in ("grpc", "http")}
    config = {"receivers": {"otlp": {"protocols": protocols}}, "exporters": backend.exporter()}
    running = RunningService(tmp_path_factory.mktemp("service"), config).start()
    yield running
    running.kill()


def arrived(backend, trace):
    return wait_until(lambda: [each for each in backend.spans if each.trace_id == trace], "the run to arrive")


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_the_python_sdk_exports_to_it(service, backend, transport):
    provider = TracerProvider()
    exporter = (
        GrpcExporter(service.url("grpc"), compression=grpc.Compression.Gzip)
        if transport == "grpc"
        else HttpExporter(service.url() + "/v1/traces")
    )
    provider.add_span_processor(BatchSpanProcessor(exporter))
    call = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.usage.input_tokens": 10**6,
        "gen_ai.usage.output_tokens": 0,
    }
    with provider.get_tracer("app").start_as_current_span(
        "chat", attributes=call | {"gen_ai.prompt": "hi"}
    ) as root:
        pass
    provider.shutdown()
    left = attributes(arrived(backend, root.get_span_context().trace_id.to_bytes(16))[0])
    assert (left["gen_ai.prompt"], left["collector.run.cost"]) == ("<REDACTED>", pytest.approx(0.15))


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress), ("identity", bytes)],
)
def test_every_encoding_is_taken_on_langfuses_path_too(service, backend, encoding, compress, as_json):
    sent = span()
    body = compress(to_json(request(sent)) if as_json else request(sent).SerializeToString())
    headers = (JSON if as_json else PROTOBUF) | {"Content-Encoding": encoding}
    response = service.http("POST", "/api/public/otel/v1/traces", body, headers)
    assert (response.status, response.getheader("Content-Type")) == (200, headers["Content-Type"])
    assert arrived(backend, sent.trace_id)[0].span_id == sent.span_id


def test_an_empty_request_succeeds(service):
    response = service.http("POST", "/v1/traces", b"{}", {"Content-Type": "application/json; charset=utf-8"})
    assert (response.status, response.body) == (200, b"{}")
    assert service.http("POST", "/v1/traces", b"", PROTOBUF).status == 200
    assert not service.call(b"").HasField("partial_success")


def test_json_with_base64_ids_keeps_its_ids(service, backend):
    sent = span()
    assert service.http("POST", "/v1/traces", MessageToJson(request(sent)), JSON).body == b"{}"
    assert arrived(backend, sent.trace_id)[0].span_id == sent.span_id


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_one_bad_span_is_rejected_alone_and_not_quoted(service, backend, transport):
    good, bad = span(), span(name="jane@example.com", trace=b"jane@example.com!")
    partial = service.send(request(bad, good), transport).partial_success
    assert partial.rejected_spans == 1
    assert "trace id" in partial.error_message and "jane" not in partial.error_message
    assert arrived(backend, good.trace_id)
    assert (
        service.metric("collector_spans_refused_total", transport=transport, reason="invalid_trace_id") == 1
    )


@pytest.mark.parametrize(
    ("method", "path", "headers", "body", "status"),
    [
        ("POST", "/v1/traces", PROTOBUF, b"jane@example.com", 400),
        ("POST", "/v1/traces", JSON, b'{"resourceSpans": "jane@example.com"}', 400),
        (
            "POST",
            "/v1/traces",
            PROTOBUF | {"Content-Encoding": "gzip"},
            gzip.compress(b"jane", mtime=0)[:-4],
            400,
        ),
        ("POST", "/v1/traces", PROTOBUF | {"Content-Encoding": "deflate"}, zlib.compress(b"jane")[:-4], 400),
        ("POST", "/v1/traces", PROTOBUF | {"Content-Encoding": "jane"}, b"", 415),
        ("POST", "/v1/traces", {"Content-Type": "text/jane"}, b"", 415),
        ("GET", "/v1/traces", PROTOBUF, None, 405),
        ("POST", "/v1development/profiles?jane", PROTOBUF, b"", 404),
    ],
)
def test_a_bad_request_gets_the_specs_status_and_a_reason(service, method, path, headers, body, status):
    response = service.http(method, path, body, headers)
    is_protobuf = headers["Content-Type"] == PROTOBUF["Content-Type"]
    message = (
        status_pb2.Status.FromString(response.body).message
        if is_protobuf
        else json.loads(response.body)["message"]
    )
    assert response.status == status
    assert message and "jane" not in message + service.log


def test_grpc_refusals_are_not_retryable(service):
    for body, name, code in [
        (b"\xff\xff", None, grpc.StatusCode.INVALID_ARGUMENT),
        (bytes(CAP + 1), None, grpc.StatusCode.RESOURCE_EXHAUSTED),
        (
            b"",
            "opentelemetry.proto.collector.profiles.v1development.ProfilesService",
            grpc.StatusCode.UNIMPLEMENTED,
        ),
    ]:
        with pytest.raises(grpc.RpcError) as raised:
            service.call(body, service=name, compression=grpc.Compression.Gzip)
        assert raised.value.code() == code
        assert not raised.value.trailing_metadata()


def test_a_body_that_expands_past_the_cap_gets_413_with_bounded_memory(service):
    bomb = gzip.compress(bytes(2**24), 1) * 256  # 4 GiB
    assert len(bomb) < CAP
    assert service.http("POST", "/v1/traces", bomb, PROTOBUF | {"Content-Encoding": "gzip"}).status == 413
    with (
        open(f"/proc/{service.process.pid}/status") if psutil.LINUX else pytest.skip("needs /proc") as status
    ):
        peak = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    assert peak < 512 * 2**20


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_a_25_mb_span_is_accepted(service, backend, transport):
    big = span({"gen_ai.prompt": "word " * 5_000_000})
    service.send(request(big), transport)
    assert attributes(arrived(backend, big.trace_id)[0])["gen_ai.prompt"] == "<REDACTED>"


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_logs_are_taken_with_or_without_a_trace(service, backend, transport):
    root = span(trace=trace_id())
    records = [log("my landlord", {"n": 1}, of=root), log("my landlord", {"n": 2})]
    service.send(request(*records), transport)
    service.send(request(root), transport)
    times = {record.time_unix_nano for record in records}
    wait_until(lambda: times <= {each.time_unix_nano for each in backend.logs}, "both records")
    assert {each.body.string_value for each in backend.logs} == {"<REDACTED>"}


def test_health_is_served_both_ways(service):
    with grpc.insecure_channel(f"127.0.0.1:{service.ports['grpc']}") as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == health_pb2.HealthCheckResponse.SERVING
    assert [service.http("GET", path, port="health").status for path in ("/healthz", "/readyz")] == [200, 200]


def test_it_connects_to_nothing_but_its_exporter(service, backend):
    sent = span(
        {"gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 5}, name="mail jane@example.com"
    )
    service.send(request(sent))
    arrived(backend, sent.trace_id)
    processes = [psutil.Process(service.process.pid), *service.workers]
    outgoing = [
        c
        for each in processes
        for c in each.net_connections()
        if c.raddr and c.laddr.port not in service.ports.values()
    ]
    assert {f"http://{c.raddr.ip}:{c.raddr.port}" for c in outgoing} == {backend.urls["http"]}


def test_a_sender_at_the_other_protocols_port_is_counted_and_named_once(service):
    for _ in range(2):
        target = service.url("http").removeprefix("http://")
        own = [("grpc.use_local_subchannel_pool", 1)]  # a shared one may still be backing off
        with grpc.insecure_channel(target, own) as channel, pytest.raises(grpc.RpcError):
            channel.unary_unary("/any/Export")(b"", timeout=30)
        with pytest.raises((HTTPException, OSError)):
            service.http("POST", "/v1/traces", b"", PROTOBUF, port="grpc")
    for transport in ("http", "grpc"):
        service.wait_for_metric(
            "collector_requests_refused_total", 2, transport=transport, reason="wrong_protocol"
        )
    for advice in ("PROTOCOL=http/protobuf", "PROTOCOL=grpc"):
        assert service.log.count(advice) == 1
    assert "aiohttp" not in service.log


@pytest.mark.parametrize("padding", [0, 2**20], ids=["small", "large"])
def test_a_cut_character_in_json_rejects_only_its_span(service, backend, padding):
    good = span({"gen_ai.prompt": "é" + "x" * padding})
    body = to_json(request(span(name="cut ü"), good)).replace("ü".encode(), "ü".encode()[:1])
    response = service.http("POST", "/v1/traces", body, {"Content-Type": "application/json"})
    assert response.status == 200 and int(json.loads(response.body)["partialSuccess"]["rejectedSpans"]) == 1
    wait_until(lambda: good.span_id in {each.span_id for each in backend.spans}, "the good span")
