"""Traffic whose every span is written down, and backends that write down what they get."""

import http.client
import random
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass

import grpc

from tests.support.backend import Answer, Backend
from tests.support.spans import chat, request, span, spans_in

PROBABILITY = 0.5
CANARY = "ledger.canary@example.com"
SPANS_PER_RUN = 10
RUNS_PER_REQUEST = 30
UNWANTED = "unwanted"  # backends reject a span of this name through partial success
GIVE_UP_SECONDS = 120


@dataclass(slots=True)
class SentRun:
    span_ids: frozenset
    must_keep: bool
    late_error: bool  # it can be kept only by its second chance


class Sender(threading.Thread):
    """Sends each request until it is acknowledged, as a very patient SDK would."""

    def __init__(self, service, transport, seed, may_send):
        super().__init__(daemon=True)
        self._service, self._transport, self._may_send = service, transport, may_send
        self._rng = random.Random(f"{seed} {transport}")
        self.runs = {}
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
        self.finished = True

    def _new_runs(self):
        rng, now, later = self._rng, [], []
        for _ in range(RUNS_PER_REQUEST):
            root = span({"user.id": CANARY}, trace=rng.randbytes(16))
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
            self.runs[root.trace_id] = SentRun(ids, lucky or fate == "error", fate == "late error")
        return now, later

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
        self.deliveries = self.canaries = 0
        self.rejected = set()
        self._rng = random.Random(seed)
        self._lock = threading.Lock()
        self.answer = self._answer

    def _answer(self, call):
        if self.mood == "slow":
            time.sleep(self._rng.uniform(0.2, 1.5))  # at times past the exporter's timeout
        rejected = sum(each.name == UNWANTED for each in spans_in(call.request))
        return {
            "down": Answer(503),
            "throttling": Answer(429, retry_after=1),
            "unauthorized": Answer(401),
            "hanging up": Answer(hang_up=True),
        }.get(self.mood, Answer(rejected=rejected))

    def record(self, call, answer):
        with self._lock:
            self.canaries += call.request.SerializeToString().count(CANARY.partition("@")[0].encode())
            for each in spans_in(call.request) if answer.status == 200 else ():
                self.seen.setdefault(each.trace_id, set()).add(each.span_id)
                self.deliveries += 1
                if each.name == UNWANTED:
                    self.rejected.add(each.span_id)


def audit(runs, backend, counted):
    """`counted` gives the service's own lifetime count for an outcome."""
    found = Counter(dict.fromkeys(("lost", "invented", "half-present runs", "wrongly kept runs"), 0))
    absent = 0
    for trace_id, run in runs.items():
        seen = backend.seen.get(trace_id, set())
        missing = len(run.span_ids - seen)
        absent += missing
        found["lost"] += missing if run.must_keep else 0
        found["invented"] += len(seen - run.span_ids)
        found["half-present runs"] += bool(seen and missing)
        found["wrongly kept runs"] += bool(seen) and not (run.must_keep or run.late_error)
    found["invented"] += sum(len(ids) for trace_id, ids in backend.seen.items() if trace_id not in runs)
    found["uncounted"] = abs(absent - int(counted("sampled_out") - counted("revived")))
    found["uncounted"] += abs(len(backend.rejected) - int(counted("rejected_by_backend")))
    found["canaries"] = backend.canaries
    return found
