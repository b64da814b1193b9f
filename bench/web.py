"""An ordinary web application with no model in it: HTTP and database spans, log records and metrics."""

import random

from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from bench.workloads import ID_PREFIX, RESOURCE, SPANS_PER_REQUEST, Workload
from collector_svc.otlp.signals import Signal
from tests.support.points import metrics_request
from tests.support.spans import SECOND, START, Span, log, pairs, request, span

_TABLES = ("orders", "customers", "invoices", "parcels")
_ROUTES = [(method, table) for method in ("GET", "POST") for table in _TABLES]
_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10]
_SERVER, _CLIENT = 2, 3


def _request(rng: random.Random) -> tuple[list[Span], list]:
    """Five spans and two log records."""
    (method, table), id_ = rng.choice(_ROUTES), rng.randrange(10**7)
    user, route = f"u{rng.randrange(10**5)}@bench-canary.example", f"/api/{table}/{{id}}"
    status = rng.choices([200, 404, 500], [97, 2, 1])[0]
    served = {
        "http.request.method": method,
        "http.route": route,
        "http.response.status_code": status,
        "url.scheme": "https",
        "url.path": f"/api/{table}/{id_}",
        "server.address": "shop.example.com",
        "server.port": 443,
        "network.protocol.version": "1.1",
        "client.address": f"203.0.113.{rng.randrange(256)}",
        "user_agent.original": f"Mozilla/5.0 (X11; Linux x86_64) Firefox/1{rng.randrange(20, 40)}.0",
        "user.id": user,
    }
    error = f"could not load row {id_}" if status == 500 else None
    root = span(
        served, name=f"{method} {route}", trace=ID_PREFIX + rng.randbytes(10), kind=_SERVER, error=error
    )
    database = {
        "db.system.name": "postgresql",
        "db.namespace": "shop",
        "server.address": "db",
        "server.port": 5432,
    }
    queries = [
        f"SELECT id, total FROM {table} WHERE id = $1",
        f"SELECT * FROM {rng.choice(_TABLES)} WHERE owner = $1 ORDER BY created DESC LIMIT 20",
        f"UPDATE {table} SET seen = now() WHERE id = {id_}",
    ]
    children = [
        span(
            database | {"db.query.text": text},
            name=f"{text.split()[0]} shop",
            parent=root,
            kind=_CLIENT,
            end=0.1,
        )
        for text in queries
    ]
    called = {
        "http.request.method": "GET",
        "http.response.status_code": 200,
        "server.address": "stock.internal",
    }
    called["url.full"] = f"http://stock.internal/items/{rng.randrange(10**5)}?depth=1"
    children.append(span(called, name="GET", parent=root, kind=_CLIENT, end=0.2))
    place = {"code.function.name": f"load_{table}", "code.line.number": 40}
    logs = [
        log(text, place, of=root, severity_number=9, severity_text="INFO")
        for text in (
            f"Loaded row {id_} for {user}",
            f"Request finished with {status} in {rng.randrange(400)} ms",
        )
    ]
    return [*children, root], logs


def _metrics(rng: random.Random, seconds: int) -> bytes:
    """24 points of one histogram."""
    points = []
    for method, table in _ROUTES:
        for status in (200, 404, 500):
            counts = [rng.randrange(50) for _ in range(len(_BOUNDS) + 1)]
            labels = {"http.request.method": method, "http.route": f"/api/{table}/{{id}}"}
            points.append(
                {
                    "attributes": pairs(labels | {"http.response.status_code": status}),
                    "time_unix_nano": START + seconds * SECOND,
                    "count": sum(counts),
                    "bucket_counts": counts,
                    "explicit_bounds": _BOUNDS,
                }
            )
    histogram = {"data_points": points, "aggregation_temporality": 1}
    metric = Metric(name="http.server.request.duration", unit="s", histogram=histogram)
    return metrics_request(metric, resource=RESOURCE).SerializeToString()


def metrics(points: int, seed: int, per_request: int) -> Workload:
    """Data points in place of spans. One span leads them, since a workload is ordered by its spans."""
    rng, each = random.Random(seed), max(per_request // 24, 1)
    encoded = [_metrics(rng, rng.randrange(10**8)) for _ in range(points // 24)]
    beside = [(Signal.METRICS, b"".join(encoded[at : at + each])) for at in range(0, len(encoded), each)]
    lead = request(span(trace=ID_PREFIX + rng.randbytes(10))).SerializeToString()
    return Workload([lead], 24 * len(encoded), {0: beside})


def web(spans: int, seed: int) -> Workload:
    rng, workload = random.Random(seed), Workload([], 0)
    while workload.spans < spans:
        served = [_request(rng) for _ in range(SPANS_PER_REQUEST // 5)]
        traces, logs = (
            request(*(item for each in served for item in each[part]), resource=RESOURCE).SerializeToString()
            for part in (0, 1)
        )
        metrics = _metrics(rng, rng.randrange(10**8))
        workload.beside[len(workload.requests)] = [(Signal.LOGS, logs), (Signal.METRICS, metrics)]
        workload.requests.append(traces)
        workload.spans += SPANS_PER_REQUEST
    return workload
