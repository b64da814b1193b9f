"""One service at the sidecar's memory limit meets stalled senders and very large requests."""

import contextlib
import json
import queue
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil
import pytest

from collector_svc.otlp.json_writer import to_json
from collector_svc.otlp.limits import zstd
from collector_svc.otlp.signals import Signal
from collector_svc.receivers.connections import affordable_connections
from tests.support.backend import Backend
from tests.support.service import RunningService
from tests.support.spans import attributes, request, span
from tests.support.waiting import wait_until

MIB = 2**20
CONNECTIONS = 1024
EXPORT = f"/{Signal.TRACES.grpc_service}/Export"
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="needs /proc")


@pytest.fixture(scope="module")
def backend():
    made = Backend()
    yield made
    made.close()


@pytest.fixture(scope="module")
def running(tmp_path_factory, backend):
    config = {"service": {"limits": {"memory": "512MiB"}}, "exporters": backend.exporter()}
    started = RunningService(tmp_path_factory.mktemp("service"), config, fresh=True).start()
    yield started
    started.kill()


@pytest.fixture
def service(running):
    """Whatever a test does, the peaks of the two processes add up to less than the limit."""
    yield running
    running.wait_until_drained()
    assert sum(map(peak_memory, [running.process, *running.workers])) < 512 * MIB
    assert not running.metric("collector_worker_restarts_total")


@pytest.fixture
def connect(service):
    with contextlib.ExitStack() as stack:
        yield lambda transport: stack.enter_context(
            socket.create_connection(("127.0.0.1", service.ports[transport]), 30)
        )


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def arrived(backend, sent):
    return wait_until(lambda: [each for each in backend.spans if each.trace_id == sent.trace_id], "it")[0]


def assert_serves_others(service):
    for transport in ("http", "grpc"):
        assert not service.send(request(span()), transport).HasField("partial_success")
    assert service.http("GET", "/readyz", port="health").status == 200


def frame(kind, flags, payload, stream=1):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def start_call(connection, extra=None):
    """By hand, since gRPC's client neither stalls in a message nor has other compressions."""
    headers = {":method": "POST", ":scheme": "http", ":path": EXPORT, ":authority": "localhost"}
    headers |= {"te": "trailers", "content-type": "application/grpc"} | (extra or {})
    block = "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in headers.items())
    connection.sendall(
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, b"", 0) + frame(1, 4, block.encode())
    )


def send_within_window(connection, data):
    windows, replies = {0: 65535, 1: 65535}, connection.makefile("rb")
    for start in range(0, len(data), 16384):
        while min(windows.values()) < 16384:
            head = replies.read(9)
            payload = replies.read(int.from_bytes(head[:3]))
            if head[3] == 8:
                windows[head[8]] += int.from_bytes(payload)
            elif head[3] == 4 and not head[4]:
                windows[1] += dict(struct.iter_unpack(">HI", payload)).get(4, 65535) - 65535
                connection.sendall(frame(4, 1, b"", 0))
        connection.sendall(frame(0, 0, data[start : start + 16384]))
        windows = {stream: size - 16384 for stream, size in windows.items()}


def test_39_mib_of_tool_arguments_are_hidden_and_the_span_is_delivered(service, backend):
    arguments = json.dumps([{"id": number, "name": "abcdefgh", "ok": True} for number in range(850_000)])
    sent = span(TOOL | {"gen_ai.tool.call.arguments": arguments})
    before = service.metric("collector_oversized_total", what="value")
    service.send(request(sent))
    assert attributes(arrived(backend, sent))["gen_ai.tool.name"] == "search"
    assert service.metric("collector_oversized_total", what="value") == before + 1


def test_json_with_too_many_values_is_hidden_unparsed(service, backend):
    sent = span(TOOL | {"gen_ai.tool.call.arguments": (dense := "[" + "{}," * 2_000_000 + "{}]")})
    sent.attributes.extend(span({"gen_ai.input.messages": dense}).attributes)
    service.send(request(sent))
    assert attributes(arrived(backend, sent))["gen_ai.input.messages"] == "<REDACTED>"
    assert service.metric("collector_redactions_total", entity="TOO_LARGE")


@pytest.mark.parametrize(("mib", "status"), [(12, 200), (61, 413)])
def test_a_large_json_request_is_taken_or_clearly_refused(service, mib, status):
    one = to_json(request(span({f"key{number}": "value" for number in range(200)})).resource_spans[0])
    body = b'{"resourceSpans":[%b]}' % b",".join([one] * (mib * MIB // len(one)))
    response = service.http("POST", "/v1/traces", body, {"Content-Type": "application/json"})
    assert (response.status, b"smaller batches" in response.body) == (status, status == 413)


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_of_many_large_requests_at_once_some_get_in_and_the_rest_may_retry(service, compression):
    large = request(span({"gen_ai.prompt": "word " * 6_000_000}))
    body = large.SerializeToString()

    def send(number):
        if number % 2 and not compression:
            return service.post(large).status
        try:
            service.call(body, compression=compression)
        except grpc.RpcError as error:
            return 503 if error.code() == grpc.StatusCode.UNAVAILABLE else error.code()
        return 200

    with ThreadPoolExecutor(8) as pool:
        assert {200} <= set(pool.map(send, range(8))) <= {200, 503}


def test_a_grpc_message_over_the_limit_is_refused_for_good(service):
    with pytest.raises(grpc.RpcError) as raised:
        service.call(bytes(60 * MIB))
    assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_a_stalled_upload_holds_up_nobody(service, connect, transport):
    stalled = connect(transport)
    if transport == "http":
        head = b"POST /v1/traces HTTP/1.1\r\nHost: x\r\nContent-Type: application/x-protobuf\r\n"
        stalled.sendall(head + b"Content-Length: %d\r\n\r\n" % (40 * MIB) + bytes(33 * MIB))
    else:
        start_call(stalled)
        send_within_window(stalled, struct.pack(">BI", 0, 40 * MIB) + bytes(33 * MIB))
    assert_serves_others(service)
    large = request(span({"gen_ai.prompt": "word " * 4_000_000}))
    wait_until(lambda: service.post(large).status == 200, "the stalled upload to give way")
    service.wait_for_metric("collector_requests_refused_total", 1, transport=transport, reason="incomplete")


def test_calls_with_no_message_hold_up_nobody(service):
    end = queue.Queue()
    with grpc.insecure_channel(f"127.0.0.1:{service.ports['grpc']}") as channel:
        calls = [channel.stream_unary(EXPORT).future(iter(end.get, None)) for _ in range(40)]
        try:
            channel.unary_unary(EXPORT)(request(span()).SerializeToString(), timeout=30)
            assert_serves_others(service)
            assert not any(call.done() for call in calls)
        finally:
            for _ in calls:
                end.put(None)


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_the_quietest_connection_makes_way_for_a_new_one(service, connect, transport):
    if affordable_connections(CONNECTIONS) < CONNECTIONS:
        pytest.skip("too few open files are allowed")
    first, *_ = [connect(transport) for _ in range(CONNECTIONS + 10)]
    assert_serves_others(service)
    with contextlib.suppress(ConnectionResetError):
        while first.recv(4096):  # times out if it stays open
            pass


def test_the_reply_and_the_log_name_a_compression_that_grpc_cannot_read(service, connect):
    connection, message = connect("grpc"), zstd.compress(request(span()).SerializeToString())
    before = service.metric("collector_requests_refused_total", reason="unreadable")
    start_call(connection, {"grpc-encoding": "zstd"})
    connection.sendall(frame(0, 1, struct.pack(">BI", 1, len(message)) + message))
    service.wait_for_metric("collector_requests_refused_total", before + 1, reason="unreadable")
    assert "zstd or snappy" in service.log
    reply = b""
    while b"zstd/snappy unsupported; use gzip/none" not in reply:
        reply += connection.recv(4096) or pytest.fail("the reply does not name the compression")


def test_an_idle_grpc_sender_may_ping_as_often_as_it_likes(connect):
    connection = connect("grpc")
    connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, b"", 0))
    replies = connection.makefile("rb")
    for number in range(10):
        connection.sendall(frame(6, 0, number.to_bytes(8), 0))
        while (head := replies.read(9))[3:5] != b"\x06\x01":
            assert head and head[3] != 7, "it was told to go away"
            replies.read(int.from_bytes(head[:3]))
        assert replies.read(8) == number.to_bytes(8)
