"""Traffic whose every span is written down, and backends that write down what they get."""

import http.client
import json
import random
import threading
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import grpc
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from tests.support.backend import Answer, Backend
from tests.support.points import metrics_request, points_in
from tests.support.spans import START, attributes, chat, log, logs_in, pairs, request, span, spans_in
from tests.support.trace import tool

PROBABILITY = 0.5
CANARY = "ledger.canary@example.com"
SPANS_PER_RUN = 10
RUNS_PER_REQUEST = 30
LOGS_PER_REQUEST = 10
SERIES = 10  # of each sender and tenant
TENANTS = {"grpc": "acme", "http": "globex"}  # of each backend
UNWANTED = "unwanted"  # backends reject a span of this name through partial success
GIVE_UP_SECONDS = 120


@dataclass(slots=True)
class SentRun:
    span_ids: frozenset
    must_keep: bool
    late_error: bool  # it can be kept only by its second chance
    tenant: str  # which only its root names
    awaited_at_damage: bool = False  # its first spans may have been parked when a page was damaged


class Sender(threading.Thread):
    """Sends each request until it is acknowledged, as a very patient SDK would."""

    def __init__(self, service, transport, seed, may_send):
        super().__init__(daemon=True)
        self._service, self._transport, self._may_send = service, transport, may_send
        self._rng = random.Random(f"{seed} {transport}")
        self.runs = {}
        self.untraced = defaultdict(
            set
        )  # by noun and tenant: a log record's unique time, or a series and a time
        self._late_roots = deque(maxlen=40)  # the latest runs whose root was held back
        self._ticks = 0
        self.huge_sizes = deque()  # of the tool arguments that are yet to be sent
        self.acknowledged = 0
        self.stopping = False
        self.finished = False

    def run(self):
        held_back = deque()
        while not self.stopping or held_back:
            if not self.stopping and not self._may_send():
                time.sleep(0.01)
                continue
            now, later = ([], []) if self.stopping else self._new_runs()
            if later:
                held_back.append(later)
            if len(held_back) > 3 or self.stopping:
                now += held_back.popleft() if held_back else []
            self._deliver(request(*now))
            self.acknowledged += len(now)
            self._send_untraced(self._rng.choice(list(TENANTS.values())))
            while self.huge_sizes:
                self._send_huge(self.huge_sizes.pop())
        self.finished = True

    def note_damage(self):
        for run in list(self._late_roots):
            run.awaited_at_damage = True

    def _send_untraced(self, tenant):
        records = [log(f"{CANARY} signed in") for _ in range(LOGS_PER_REQUEST)]
        self._deliver(request(*records, resource={"tenant": tenant}))
        self.untraced["log_records", tenant].update(each.time_unix_nano for each in records)
        self._ticks += 1
        names, time = [f"{self._transport}-{tenant}-{each}" for each in range(SERIES)], START + self._ticks
        points = [
            {"attributes": pairs({"series": name}), "as_int": self._ticks, "time_unix_nano": time}
            for name in names
        ]
        metric = Metric(name="shop.orders", sum={"data_points": points, "aggregation_temporality": 2})
        self._deliver(metrics_request(metric, resource={"tenant": tenant}))
        self.untraced["data_points", tenant].update((name, time) for name in names)

    def _new_runs(self):
        rng, now, later = self._rng, [], []
        for _ in range(RUNS_PER_REQUEST):
            tenant = rng.choice(list(TENANTS.values()))
            root = span({"user.id": CANARY, "tenant": tenant}, trace=rng.randbytes(16))
            fate = rng.choices(["healthy", "error", "late error", UNWANTED], [80, 10, 8, 2])[0]
            telling = span(parent=root, name=fate, error=CANARY if "error" in fate else None)
            others = [
                root,
                *(chat({"gen_ai.prompt": f"I am {CANARY}"}, parent=root) for _ in range(SPANS_PER_RUN - 2)),
            ]
            (later if fate == "late error" else now).append(telling)
            for each in others:  # the root may be late too
                (later if rng.random() < 0.1 else now).append(each)
            lucky = root.trace_id[-7] >= 256 * (1 - PROBABILITY)
            ids = frozenset(each.span_id for each in (telling, *others))
            self.runs[root.trace_id] = SentRun(ids, lucky or fate == "error", fate == "late error", tenant)
            if any(each is root for each in later):
                self._late_roots.append(self.runs[root.trace_id])
        return now, later

    def _send_huge(self, size):
        item = json.dumps({"id": 123456, "email": CANARY})
        arguments = f"[{', '.join([item] * (size // len(item)))}]"
        huge = tool("import", arguments, trace=self._rng.randbytes(16), error="failed")
        self.runs[huge.trace_id] = SentRun(frozenset([huge.span_id]), True, False, TENANTS["http"])
        self._deliver(request(huge))

    def _deliver(self, message):
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < deadline:
            try:
                if self._transport == "grpc":
                    self._service.send(message, "grpc")
                    return
                status = self._service.post(message).status
                assert status in (200, 503), status
                if status == 200:
                    return
            except (OSError, http.client.HTTPException, grpc.RpcError):
                pass
            time.sleep(0.1)
        raise AssertionError("the service never took the request")


class LedgerBackend(Backend):
    """Keeps ids only, so that it can take millions of spans."""

    def __init__(self, seed):
        super().__init__()
        self.mood = "well"
        self.seen = {}
        self.kept_by = {}  # the sampling rule of each run that neither chance nor an error kept
        self.untraced = defaultdict(set)
        self._latest = {}  # the time of each series
        self.deliveries = self.canaries = self.reordered = self.excused = 0
        self.rejected = set()
        self._rng = random.Random(seed)
        self._lock = threading.Lock()
        self.answer = self._answer

    def _answer(self, call):
        if self.mood == "slow":
            time.sleep(self._rng.uniform(0.2, 1.5))  # at times past the exporter's timeout
        spans = spans_in(call.request) if call.signal == "traces" else []
        if self.mood == "slow for each span":
            time.sleep(min(len(spans) / 500, 1.5))
        rejected = sum(each.name == UNWANTED for each in spans)
        return {
            "down": Answer(503),
            "400": Answer(400),
            "404": Answer(404),
            "500": Answer(500),
            "sign-in page": Answer(body=b"<html><body>Sign in</body></html>"),
            "throttling": Answer(429, retry_after=1),
            "unauthorized": Answer(401),
            "hanging up": Answer(hang_up=True),
        }.get(self.mood, Answer(rejected=rejected))

    def record(self, call, answer):
        with self._lock:
            self.canaries += call.request.SerializeToString().count(CANARY.partition("@")[0].encode())
            if answer.status != 200 or answer.body:
                return
            if call.signal == "logs":
                self.untraced["log_records"].update(each.time_unix_nano for each in logs_in(call.request))
                return
            if call.signal == "metrics":
                answer.status = 200 if self._take_in_order(points_in(call.request)) else 400
                return
            for each in spans_in(call.request):
                self.seen.setdefault(each.trace_id, set()).add(each.span_id)
                self.deliveries += 1
                rule = None if each.parent_span_id else attributes(each).get("collector.sampling.rule")
                if rule not in (None, "probability", "errors"):
                    self.kept_by[each.trace_id] = rule
                if each.name == UNWANTED:
                    self.rejected.add(each.span_id)

    def _take_in_order(self, points):
        """As a time-series store does, it refuses a point that is older than its series. One that it has is ignored."""
        taken, latest = self.untraced["data_points"], dict(self._latest)
        new = [
            key for each in points if (key := (attributes(each)["series"], each.time_unix_nano)) not in taken
        ]
        for series, at in new:
            if at < latest.get(series, 0):
                self.reordered += 1
                return False
            latest[series] = at
        self._latest = latest
        taken.update(new)
        return True


def audit(runs, tenant, backend, counted, forgotten):
    """`counted` gives the service's own lifetime count for an outcome, and `forgotten` the runs that it says it forgot.

    What the service reports as destroyed by damage excuses that much, and no more.
    """
    found = Counter(dict.fromkeys(("lost", "invented", "half-present runs", "wrongly kept runs"), 0))
    absent = backend.excused = 0
    for trace_id, run in runs.items():
        seen = backend.seen.get(trace_id, set())
        missing = len(run.span_ids - seen)
        absent += missing
        if run.tenant != tenant:
            found["misrouted"] += len(seen)
            continue
        if run.awaited_at_damage:
            backend.excused += missing if run.must_keep else 0
            continue
        found["lost"] += missing if run.must_keep else 0
        found["invented"] += len(seen - run.span_ids)
        found["half-present runs"] += bool(seen and missing)
        if seen and not (run.must_keep or run.late_error):
            # A run that is under way at several kills in a row is taken for their cause, and is kept.
            is_blamed = backend.kept_by.get(trace_id) == "processor_failure"
            found["blamed runs" if is_blamed else "wrongly kept runs"] += 1
    found["invented"] += sum(len(ids) for trace_id, ids in backend.seen.items() if trace_id not in runs)
    damaged = int(counted("store_damaged"))
    found["lost"] = max(found["lost"] - damaged, 0)
    found["half-present runs"] = max(found["half-present runs"] - damaged - forgotten, 0)
    found["dead letters"] = int(counted("dead_letter") + counted("crashes_worker"))
    # A destroyed span may have been delivered already, and a forgotten run's resent spans are counted again.
    unexplained = absent - int(counted("sampled_out") + counted("not_routed") - counted("revived")) - damaged
    found["uncounted"] = max(unexplained, -unexplained - damaged - forgotten * SPANS_PER_RUN, 0)
    found["uncounted"] += max(
        abs(len(backend.rejected) - int(counted("rejected_by_backend"))) - damaged - forgotten, 0
    )
    found["reordered"] = backend.reordered
    found["canaries"] = backend.canaries
    return found
