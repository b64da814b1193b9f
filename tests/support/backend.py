"""A real OTLP server on loopback, over HTTP and gRPC, whose answers a test can script."""

import gzip
import json
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.rpc import error_details_pb2, status_pb2

from collector_svc.otlp.json_reader import from_json
from collector_svc.otlp.limits import zstd
from collector_svc.otlp.signals import Signal
from tests.support.spans import logs_in, spans_in
from tests.support.waiting import wait_until

_EXPAND = {"gzip": gzip.decompress, "deflate": zlib.decompress, "zstd": zstd.decompress, None: bytes}
_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.UNIMPLEMENTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


@dataclass
class Call:
    signal: Signal
    request: object
    headers: dict
    path: str = ""


@dataclass
class Answer:
    status: int = 200  # as in HTTP; gRPC gets the matching code
    retry_after: int | None = None
    rejected: int = 0
    body: bytes | None = None
    headers: dict = field(default_factory=dict)
    hang_up: bool = False  # take the data, and break the connection before the answer is whole


class Backend:
    def __init__(self, max_bytes=4 * 2**20, tls=None):
        self.answer = lambda call: Answer()
        self.calls = []
        self.accepted = []
        self.max_bytes = max_bytes
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self._http.handle_error = lambda *_: None
        self._grpc = grpc.server(
            ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", max_bytes)]
        )
        for signal in Signal:
            export = grpc.unary_unary_rpc_method_handler(
                lambda body, context, s=signal: self._export(s, body, context)
            )
            self._grpc.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(signal.grpc_service, {"Export": export})]
            )
        if tls:
            self._http.socket = tls.server_context().wrap_socket(self._http.socket, server_side=True)
            port = self._grpc.add_secure_port("127.0.0.1:0", tls.grpc_server_credentials())
        else:
            port = self._grpc.add_insecure_port("127.0.0.1:0")
        scheme = "https" if tls else "http"
        self.urls = {
            "http": f"{scheme}://127.0.0.1:{self._http.server_port}",
            "grpc": f"{scheme}://127.0.0.1:{port}",
        }
        self._grpc.start()
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def exporter(self, transport="http", name="backend", **settings):
        """An `exporters` section that points here."""
        return {f"otlp_{transport}/{name}": {"endpoint": self.urls[transport], **settings}}

    @property
    def spans(self):
        return spans_in(*(call.request for call in self.accepted if call.signal is Signal.TRACES))

    @property
    def logs(self):
        return logs_in(*(call.request for call in self.accepted if call.signal is Signal.LOGS))

    def wait_for_spans(self, count):
        wait_until(lambda: len(self.spans) >= count, f"{count} spans at the backend")
        return self.spans

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        self._grpc.stop(None)

    def take(self, call):
        answer = self.answer(call)
        self.record(call, answer)
        return answer

    def record(self, call, answer):
        self.calls.append(call)
        if answer.status == 200:
            self.accepted.append(call)

    def _export(self, signal, body, context):
        answer = self.take(Call(signal, signal.request.FromString(body), dict(context.invocation_metadata())))
        if answer.retry_after is not None:
            status = status_pb2.Status()
            status.details.add().Pack(
                error_details_pb2.RetryInfo(retry_delay={"seconds": answer.retry_after})
            )
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        if answer.hang_up or answer.status != 200:
            context.abort(
                _CODES.get(answer.status, grpc.StatusCode.UNAVAILABLE), (answer.body or b"").decode()
            )
        return _response(signal, answer)


def _response(signal, answer):
    if answer.body is not None:
        return answer.body
    partial = {"partial_success": {"rejected_spans": answer.rejected}} if answer.rejected else {}
    return signal.response(**partial).SerializeToString()


def _handler(backend):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            signal = Signal(self.path.partition("?")[0].rpartition("/")[2])
            body = _EXPAND[self.headers["Content-Encoding"]](
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            if len(body) > backend.max_bytes:
                answer = Answer(413)
            else:
                if self.headers["Content-Type"] == "application/json":
                    body = from_json(signal, json.loads(body))
                headers = {name.lower(): value for name, value in self.headers.items()}
                answer = backend.take(Call(signal, signal.request.FromString(body), headers, self.path))
            if answer.hang_up:
                self.wfile.write(b"HTTP/1.1 20")
                self.close_connection = True
                return
            reply = _response(signal, answer)
            self.send_response(answer.status)
            retry = {} if answer.retry_after is None else {"Retry-After": answer.retry_after}
            for name, value in {"Content-Length": len(reply), **retry, **answer.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    return Handler
