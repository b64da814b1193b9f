"""Two instrumented services with a sidecar each, a provider that keeps its own books, and a central archive."""

import csv
import json
import random
import threading
import urllib.request
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import SpanKind
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tests.archive.harness import Commands
from tests.support.service import RunningService
from tests.support.waiting import wait_until

# USD for a million tokens of input, cached input and output, as the provider publishes them.
RATES = {"gpt-4o": ("2.5", "1.25", "10"), "gpt-4o-mini": ("0.15", "0.075", "0.6")}
CANARY = "jane.doe@example.com"

_propagator = TraceContextTextMapPropagator()
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def _serving(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = json.dumps(answer(body, dict(self.headers))).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _post(url, body):
    headers = {}
    _propagator.inject(headers)
    with _direct.open(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


class _SeededIds(IdGenerator):
    def __init__(self, seed):
        self._random = random.Random(seed)

    def generate_span_id(self):
        return self._random.getrandbits(64)

    def generate_trace_id(self):
        return self._random.getrandbits(128)


class Provider:
    def __init__(self):
        self.calls, self._random = [], random.Random(1)

    def answer(self, body, _):
        cached, output = self._random.choice([0, 1024]), self._random.randint(20, 900)
        call = {"id": f"chatcmpl-Bx{len(self.calls)}Qm", "model": body["model"], "day": body["day"]}
        self.calls.append(call | {"tokens": (self._random.randint(50, 3000), cached, output)})
        return self.calls[-1]

    def write_bill(self, path, calls=None, rates=RATES):
        """By day and model, with amounts alone. Returns its total."""
        sums = defaultdict(Decimal)
        for call in calls or self.calls:
            amounts = (
                count * Decimal(rate)
                for count, rate in zip(call["tokens"], rates[call["model"]], strict=True)
            )
            sums[call["day"], call["model"]] += sum(amounts) / 10**6
        with path.open("w", newline="") as file:
            rows = [(*key, f"{usd:.9f}") for key, usd in sorted(sums.items())]
            csv.writer(file).writerows([("date", "model", "cost_usd"), *rows])
        return float(sum(sums.values()))


class Fleet(ExitStack):
    """`between` takes the centre's port, and gives a context with the port that the sidecars are to send to."""

    def __init__(self, directory, between=None):
        super().__init__()
        self._directory, self._between, self.provider = directory, between, Provider()

    def start(self):
        self.centre = self._service(
            "centre", {"exporters": {"archive": {}}, "service": {"runs": {"remote_root_grace": "50ms"}}}
        )
        endpoint = {"endpoint": f"127.0.0.1:{self.centre.ports['http']}"}
        self.centre.config["receivers"]["otlp"]["protocols"]["http"] = endpoint
        self.commands = Commands(self.centre.config_path)
        port = self.centre.ports["http"]
        port = self.enter_context(self._between(port)) if self._between else port
        config = {
            "processors": {
                "sampling": {"probability": "10%", "first_per_deployment": 0},
                "cost": {"group_by": ["service.name", "app.team"]},
                "redaction": {"fields": {"app.team": "retain"}},
            },
            "service": {"runs": {"remote_root_grace": "50ms"}},
            "exporters": {
                "otlp_http/ledger": {"endpoint": f"http://127.0.0.1:{port}", "signals": ["traces", "runs"]}
            },
        }
        self.sidecars = [self._service(name, config) for name in ("shop", "search")]
        self._sdks = [self._sdk(each) for each in self.sidecars]
        self._shop, self._search = (each.get_tracer("fleet") for each in self._sdks)
        self._provider_url = self.enter_context(_serving(self.provider.answer))
        self._search_url = self.enter_context(_serving(self._serve_search))
        return self

    def _service(self, name, config):
        service = RunningService(self._directory / name, config)
        self.callback(service.kill)
        return service.start()

    def _sdk(self, sidecar):
        name = sidecar.directory.name
        sdk = TracerProvider(resource=Resource({"service.name": name}), id_generator=_SeededIds(name))
        sdk.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{sidecar.url()}/v1/traces")))
        self.callback(sdk.shutdown)
        return sdk

    def _chat(self, tracer, model):
        with tracer.start_as_current_span(f"chat {model}", kind=SpanKind.CLIENT) as span:
            day = f"{datetime.fromtimestamp(span.start_time / 1e9, UTC):%Y-%m-%d}"
            reply = _post(self._provider_url, {"model": model, "day": day})
            fresh, cached, output = reply["tokens"]
            span.set_attributes(
                {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.provider.name": "openai",
                    "gen_ai.request.model": model,
                    "gen_ai.response.id": reply["id"],
                    "gen_ai.input.messages": json.dumps([{"role": "user", "content": f"I am {CANARY}"}]),
                    "gen_ai.usage.input_tokens": fresh + cached,
                    "gen_ai.usage.cache_read.input_tokens": cached,
                    "gen_ai.usage.output_tokens": output,
                }
            )

    def _serve_search(self, _, headers):
        context = _propagator.extract({key.lower(): value for key, value in headers.items()})
        with self._search.start_as_current_span("POST /search", context, SpanKind.SERVER):
            self._chat(self._search, "gpt-4o-mini")
        return {}

    def ask(self, user, team="sales"):
        """One run, with a model call in each service. Only the first knows the user and the team."""
        with self._shop.start_as_current_span(
            "answer", attributes={"user.id": user, "app.team": team}
        ) as root:
            self._chat(self._shop, "gpt-4o")
            with self._shop.start_as_current_span("POST", kind=SpanKind.CLIENT):
                _post(self._search_url, {})
        return f"{root.get_span_context().trace_id:032x}"

    def flush(self):
        assert all(each.force_flush() for each in self._sdks)

    def restart_centre(self):
        self.centre.configure({})
        self.centre.start()

    def wait_until_archived(self, runs):
        self.flush()
        for each in self.sidecars:
            each.wait_until_drained()
        wait_until(
            lambda: self.commands.sql("SELECT count(*) FROM runs WHERE spans = 5") == [(runs,)], "all runs"
        )
        self.centre.wait_until_drained()


def close_the_month(fleet):
    """Sends traffic while the centre is killed and started again. Returns the trace ids of one user's runs."""
    theirs = []
    for number in range(90):
        trace_id = fleet.ask(f"customer-{number % 9}", ("sales", "support")[number % 2])
        theirs += [trace_id] * (number % 9 == 4)
        if number == 30:
            fleet.flush()
            fleet.centre.wait_for_metric("collector_run_summaries_received_total", 1)
            fleet.centre.kill()
        elif number == 60:
            fleet.flush()
            fleet.restart_centre()
    fleet.wait_until_archived(90)
    return theirs
