"""The delivery loop and a real store, against scripted backends, on a clock that skips the waiting."""

import asyncio
import random
from unittest import mock

import pytest
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from collector_svc.exporters import delivery
from collector_svc.exporters.delivery import Delivery, Link
from collector_svc.exporters.protocol import (
    ExporterSettings,
    Invalid,
    NoSuchSignal,
    NotOtlp,
    Refused,
    Throttled,
    TimedOut,
    TooLarge,
    TryAgain,
    Unauthorized,
)
from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import Redacted
from tests.support.offline import config_from
from tests.support.points import metrics_in, metrics_request
from tests.support.service import signal_of
from tests.support.spans import log, logs_in, pairs, request, span, spans_in
from tests.support.world import World

EVERY_FAILURE = [
    Invalid,
    NoSuchSignal,
    NotOtlp,
    Refused,
    Throttled,
    TimedOut,
    TooLarge,
    TryAgain,
    Unauthorized,
]


class Settings(ExporterSettings):
    def describe(self):
        return "scripted"


class Script:
    """It is the exporter, the committer and the clock. `answer` gets a payload and its items, and may raise."""

    batch_bytes, max_bytes = 4 * 2**20, None

    def __init__(self, directory, config=None, **settings):
        self.world = World(directory, config_from(config))
        self.store, self.settings = self.world.store, Settings(**settings)
        ((self.name, self.outbox),) = self.store.outboxes.items()
        self.now, self.requests, self.taken = 0.0, 0, []
        self.answer = lambda payload, items: None
        self.restart()

    def restart(self):
        self.delivery = Delivery(self.name, None, Link(self, self.settings), self.store, self)

    def add(self, *items):
        message = metrics_request(*items) if hasattr(items[0], "gauge") else request(*items)
        with self.store.database.transaction():
            self.outbox.add([Redacted(signal_of(message), len(items), message.SerializeToString())], 0)

    def play(self, seconds):
        async def steps():
            end = self.now + seconds
            while self.now < end:
                done = [await self.delivery._step(each) for each in +self.outbox.pending]
                self.now += 0.002 if any(done) else 0.05

        with mock.patch.object(delivery, "time", mock.Mock(monotonic=lambda: self.now, time=lambda: 0)):
            asyncio.run(steps())

    async def send(self, batch):
        self.requests += 1
        message = Signal(batch.payload).request.FromString(batch.data)
        items = {"traces": spans_in, "logs": logs_in, "metrics": metrics_in}[batch.payload](message)
        self.answer(batch.payload, items)
        self.taken += items
        return 0

    async def write_with_retry(self, change):
        with self.store.database.transaction():
            return change()

    def lost(self, reason, noun="spans"):
        return self.world.metric(f"collector_{noun}_lifetime_total", outcome=reason)


@pytest.fixture
def script(tmp_path):
    random.seed(1)
    return Script(tmp_path)


def fail(failure, when=lambda payload, items: True):
    def answer(payload, items):
        if when(payload, items):
            raise failure("scripted")

    return answer


def has_bad(payload, items):
    return any(each.name == "bad" for each in items)


def spans(count, name="step"):
    return [span(name=name) for _ in range(count)]


@pytest.mark.parametrize("failure", EVERY_FAILURE)
@pytest.mark.parametrize("size", [1, 300])
def test_a_backend_that_refuses_everything_is_down_whatever_it_says(script, failure, size):
    script.add(*spans(size))
    script.play(1)
    script.answer, script.requests = fail(failure), 0
    for _ in range(20):
        script.add(*spans(size))
        script.play(30)
    assert script.requests < 150
    script.answer = lambda *_: None
    script.play(20)
    assert len(script.taken) == 21 * size and not script.outbox.size


@pytest.mark.parametrize("failure", [Invalid, Refused, Unauthorized, NotOtlp, TryAgain])
@pytest.mark.parametrize("places", [[0], [99], [98, 99], [0, 1, 50, 77, 99]])
def test_spans_that_are_refused_while_others_pass_become_dead_letters(script, failure, places):
    script.answer = fail(failure, has_bad)
    script.add(*(span(name="bad" if at in places else "step") for at in range(100)))
    script.play(8 if issubclass(failure, Refused) else 240)
    assert (len(script.taken), script.lost("dead_letter")) == (100 - len(places), len(places))


def test_a_lone_bad_span_waits_for_other_data_and_never_holds_it_up(script):
    script.answer = fail(Invalid, has_bad)
    script.add(span(name="bad"))
    script.play(600)
    assert script.outbox.pending["traces"] == 1
    script.add(span())
    script.play(0.1)
    assert len(script.taken) == 1
    script.play(1)
    script.add(span())
    script.play(5)
    assert script.lost("dead_letter") == 1


@pytest.mark.parametrize("rows", [1, 50])
def test_a_backlog_that_has_all_gone_bad_is_cleared_and_does_not_hold_up_newer_data(script, rows):
    script.answer = fail(Invalid, has_bad)
    script.delivery._size.bytes = script.delivery._size._largest = 20_000
    for _ in range(rows):
        script.add(*spans(1000 // rows, "bad"))
    script.play(60)
    for _ in range(40):
        script.add(*spans(50))
        script.play(5)
    assert (len(script.taken), script.lost("dead_letter")) == (2000, 1000)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("failure", [Invalid, Refused])
def test_a_backend_that_fails_by_chance_gets_everything(script, share, failure):
    chance = random.Random(2)
    script.answer, sent = fail(failure, lambda *_: chance.random() < share), 0
    for _ in range(200):
        script.add(*spans(size := chance.choice([1, 2, 20])))
        script.play(0.5)
        sent += size
    script.answer = lambda *_: None
    script.play(20)
    assert len(script.taken) == sent


@pytest.mark.parametrize("seed", range(5))
def test_short_spells_of_refusal_lose_nothing(script, seed):
    chance, sent = random.Random(seed), 0
    for _ in range(100):
        script.answer = chance.choice([lambda *_: None, fail(chance.choice(EVERY_FAILURE))])
        script.add(*spans(size := chance.choice([1, 2, 5, 40])))
        script.play(chance.choice([0.01, 0.1, 1, 8]))
        sent += size
    script.answer = lambda *_: None
    script.play(20)
    assert len(script.taken) == sent


def test_a_slow_backends_backlog_drains_and_batches_grow_again(script):
    sizes = []

    def slow(payload, items):
        script.now += min(len(items) / 250, 10)
        if len(items) / 250 > 10:
            raise TimedOut("scripted")

    for _ in range(12):
        script.add(*spans(1000))
    script.answer = slow
    script.play(90)
    assert len(script.taken) == 12_000
    script.answer = lambda payload, items: sizes.append(len(items))
    for _ in range(40):
        script.add(*spans(1000))
    script.play(1)
    assert max(sizes) >= 8000


def test_a_spell_of_too_large_cuts_nothing(script):
    script.answer = fail(TooLarge)
    script.add(span({"gen_ai.prompt": "x" * 100_000}))
    script.play(60)
    script.answer = lambda *_: None
    script.play(20)
    assert script.taken[0].ByteSize() > 100_000


def lacks_logs(payload, items):
    return payload == Signal.LOGS


def traffic(script, rounds):
    for _ in range(rounds):
        script.add(span())
        script.add(log("text"))
        script.play(2)


def test_a_signal_that_the_backend_lacks_is_skipped_said_once_and_tried_again(script, caplog):
    caplog.set_level("INFO", "collector_svc")
    script.answer = fail(NoSuchSignal, lacks_logs)
    traffic(script, 400)
    assert script.lost("signal_unsupported", "log_records") == 400 and script.requests < 420
    assert caplog.text.count("so they are skipped") == 1 and len(caplog.records) <= 2
    script.answer = lambda *_: None
    script.play(300)
    traffic(script, 1)
    assert len(script.taken) == 402


@pytest.mark.parametrize("why", ["named", "took them before", "no traces", "all is down", "another answer"])
def test_in_any_other_case_the_signal_is_held(tmp_path, why):
    script = Script(tmp_path, **({"signals": ["traces", "logs"]} if why == "named" else {}))
    if why == "took them before":
        traffic(script, 1)
        script.restart()
    script.add(span())
    script.play(1)
    script.answer = fail(Refused if why == "another answer" else NoSuchSignal, lacks_logs)
    script.answer = fail(NoSuchSignal) if why == "all is down" else script.answer
    for _ in range(20):
        script.add(log("text"))
        script.add(*spans(1)) if why != "no traces" else None
        script.play(5)
    assert script.outbox.pending["logs"] == 20
    script.answer = lambda *_: None
    script.play(20)
    assert not script.outbox.size and not script.lost("signal_unsupported", "log_records")


def test_traces_are_never_skipped(script):
    script.answer = fail(NoSuchSignal, lambda payload, items: payload == Signal.TRACES)
    traffic(script, 20)
    assert script.outbox.pending["traces"] == len(script.taken) == 20


def test_batches_grow_again_after_timeouts_that_came_at_once(script):
    script.answer = fail(TimedOut)
    for _ in range(50):
        script.add(*spans(100))
    script.play(10)
    script.answer = lambda *_: setattr(script, "now", script.now + 0.15)
    script.play(30)
    assert len(script.taken) == 5000


def test_a_backlog_larger_than_a_backends_burst_drains(script):
    bucket = {"tokens": 1000, "at": 0}

    def limited(payload, items):
        bucket.update(tokens=min(bucket["tokens"] + 500 * (script.now - bucket["at"]), 1000), at=script.now)
        if len(items) > bucket["tokens"]:
            raise Throttled("scripted", 1)
        bucket["tokens"] -= len(items)

    script.answer = limited
    for _ in range(50):
        script.add(*spans(100))
    script.play(45)
    assert len(script.taken) == 5000


@pytest.mark.parametrize("failure", [Throttled, TimedOut])
def test_spans_that_are_throttled_or_hang_the_backend_leave_time_for_the_rest(script, failure):
    def answer(payload, items):
        if has_bad(payload, items):
            script.now += 30 * (failure is TimedOut)
            raise failure("scripted", 1)

    script.answer = answer
    script.add(*spans(2, "bad"), *spans(6))
    script.play(900)
    for _ in range(20):
        before = len(script.taken)
        script.add(*spans(10))
        script.play(45)
        assert len(script.taken) >= before + 10
    assert script.lost("dead_letter") == 0 or failure is TimedOut


@pytest.mark.parametrize("failure", [Invalid, Refused, Unauthorized])
def test_a_backend_that_takes_only_the_odd_request_makes_no_dead_letter(script, failure):
    taken_at = [-30]

    def answer(payload, items):
        if script.now < taken_at[-1] + 30:
            raise failure("scripted")
        taken_at.append(script.now)

    script.answer = answer
    for _ in range(300):
        script.add(*spans(3))
        script.play(2)
    assert script.lost("dead_letter") == 0


def point(series, time):
    return Metric(name=series, gauge={"data_points": [{"as_int": time, "time_unix_nano": time}]})


def time_of(metric):
    return metric.gauge.data_points[0].time_unix_nano


class Series:
    """Sends a point of each series every second, to a backend that refuses one older than the last that it took."""

    def __init__(self, script, *names):
        self.script, self.names, self.time, self.latest = script, names, 0, {}
        self.answer = lambda payload, items: None
        script.answer = self._answer

    def _answer(self, payload, items):
        self.answer(payload, items)
        latest = dict(self.latest)
        for each in items:
            if time_of(each) <= latest.get(each.name, 0):
                raise Invalid("out of order")
            latest[each.name] = time_of(each)
        self.latest = latest

    def play(self, seconds, answer=lambda *_: None):
        self.answer = answer
        for _ in range(seconds):
            self.time += 1
            self.script.add(*(point(name, self.time) for name in self.names))
            self.script.play(1)

    def missing(self):
        self.answer = lambda *_: None
        self.script.play(20)
        taken = {(each.name, time_of(each)) for each in self.script.taken}
        return {(name, time + 1) for name in self.names for time in range(self.time)} - taken


@pytest.mark.parametrize("failure", EVERY_FAILURE)
@pytest.mark.parametrize("names", ["a", "abcde"])
def test_points_arrive_in_order_through_outages_and_restarts(script, failure, names):
    series = Series(script, *names)
    for seconds in (1, 15, 64):
        series.play(seconds, fail(failure))
        if seconds == 15:
            script.restart()
        series.play(20)
    assert not series.missing()


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("failure", [TryAgain, Refused, Invalid])
def test_points_arrive_in_order_at_a_backend_that_fails_by_chance(script, share, failure):
    series, chance = Series(script, *"abc"), random.Random(3)
    series.play(100, fail(failure, lambda *_: chance.random() < share))
    assert not series.missing()


@pytest.mark.parametrize("failure", [Invalid, Refused, Unauthorized])
def test_a_series_that_is_always_refused_holds_up_no_other(script, failure):
    series = Series(script, "a", "bad", "c", "d")
    series.play(60, fail(failure, has_bad))
    assert series.latest == dict.fromkeys("acd", 60) and len(script.taken) == 180
    assert script.lost("dead_letter", "data_points") >= 50


@pytest.mark.parametrize("names", ["a", "abc"])
def test_one_refused_point_is_given_up_and_the_rest_of_its_series_follows(script, names):
    series = Series(script, *names)
    series.play(40, fail(Invalid, lambda _, items: point("a", 5) in items))
    assert script.lost("dead_letter", "data_points") == 1 and series.missing() == {("a", 5)}


@pytest.mark.parametrize("names", ["a", "abcdefgh"])
def test_points_that_have_become_too_old_cost_few_of_those_that_have_not(script, names):
    series = Series(script, *names)
    series.play(120, fail(TryAgain))
    series.play(120, fail(Invalid, lambda _, items: any(time_of(each) <= 40 for each in items)))
    missing = series.missing()
    assert max(time for _, time in missing) <= 44
    assert script.lost("dead_letter", "data_points") == len(missing) and not script.outbox.size


@pytest.mark.parametrize("failure", [Invalid, TryAgain])
def test_a_full_outbox_lets_little_more_in_however_long_its_backend_takes_nothing(tmp_path, failure):
    script = Script(tmp_path, {"exporters": {"file": {"outbox_size": "10KiB"}}})
    script.answer, let_in = fail(failure), 0
    script.add(*spans(300))
    for _ in range(400):
        script.play(2)
        if not script.store.room.refusal(Signal.TRACES):
            script.add(span())
            let_in += 1
    assert let_in == 0 if failure is TryAgain else 10 < let_in < 25


def export(script, time, **series_by_metric):
    script.add(
        *(
            Metric(
                name=name, gauge={"data_points": [{"attributes": pairs({"i": at}), "time_unix_nano": time}]}
            )
            for name, count in series_by_metric.items()
            for at in range(count)
        )
    )


@pytest.mark.parametrize("refused", [30, 300])
@pytest.mark.parametrize("metrics", [("a", "bad", "z"), ("bad", "a", "z"), ("a", "z", "bad")])
def test_a_refused_metric_of_many_series_does_not_hold_up_the_rest_at_a_distant_backend(
    script, refused, metrics
):
    def answer(payload, items):
        script.now += 0.05
        fail(Invalid, has_bad)(payload, items)

    script.answer = answer
    for time in range(1, 5):
        export(script, time, **{name: refused if name == "bad" else 50 for name in metrics})
        script.play(60)
        assert len(script.taken) == 100 * time
    assert script.lost("dead_letter", "data_points") == 4 * refused


def test_refused_series_do_not_hold_up_the_rest_of_their_metric(script):
    def answer(payload, items):
        script.now += 0.05
        if any(40 <= each.gauge.data_points[0].attributes[0].value.int_value < 70 for each in items):
            raise Invalid("scripted")

    script.answer = answer
    for time in range(1, 7):
        export(script, time, a=130)
        script.play(60)
    assert len(script.taken) == 600 and script.lost("dead_letter", "data_points") >= 150
