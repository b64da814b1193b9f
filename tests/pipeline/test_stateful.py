"""Any order of arrivals, resends, waits and crashes leaves each run whole or absent."""

import contextlib
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tests.support.offline import config_from
from tests.support.spans import chat, span
from tests.support.world import World

COST_PER_CALL = 0.00021
RUNS = st.integers(0, 3)
CONFIG = config_from(
    {
        "processors": {"sampling": {"probability": 0.5, "first_per_deployment": 0}},
        "service": {
            "runs": {
                "max_spans": 4,
                "max_age": "10m",
                "second_chance": "20m",
                "resend_window": "30d",
                "decision_window": "30d",
            }
        },
    }
)


class Killed(Exception):
    pass


def _die():
    raise Killed


class Sampler(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(Path(tempfile.mkdtemp()), CONFIG)
        # Runs 0 and 1 have the luck to be kept at 50%.
        self.roots = [span(trace=bytes([n + 1]) * 9 + (b"\xff" if n < 2 else b"\x01") * 7) for n in range(4)]
        self.sent = {}
        self.began, self.failed = {}, set()

    def _send(self, *spans):
        assert self.world.send(*spans)
        for each in spans:
            self.sent[each.span_id] = each
            self.began.setdefault(each.trace_id, self.world.now)

    @rule(runs=st.lists(RUNS, min_size=1, max_size=6), remote=st.booleans())
    def calls(self, runs, remote):
        self._send(*(chat(parent=self.roots[run], flags=0x300 * remote) for run in runs))

    @rule(run=RUNS)
    def error(self, run):
        self._send(span(parent=self.roots[run], error="boom"))
        self.failed.add(self.roots[run].trace_id)

    @rule(run=RUNS)
    def root(self, run):
        self._send(self.roots[run])

    @rule(data=st.data())
    def resend(self, data):
        if self.sent:
            picks = data.draw(st.lists(st.integers(0, 99), min_size=1, max_size=3))
            self._send(*(list(self.sent.values())[pick % len(self.sent)] for pick in picks))

    @rule(seconds=st.sampled_from([1, 6, 30, 300, 1500]))
    def wait(self, seconds):
        self.world.wait(seconds)

    @rule(mid_job=st.booleans())
    def crash(self, mid_job):
        if mid_job:
            self.world.database.commit = _die
            with contextlib.suppress(Killed):
                self.world.decide(6)
        self.world.restart()

    @rule(run=RUNS)
    def arrival_during_a_job(self, run):
        self.world.during_a_job = lambda: self._send(chat(parent=self.roots[run]))
        self.world.decide(6)
        self.world.during_a_job = lambda: None

    @invariant()
    def nothing_leaves_twice_or_is_invented(self):
        times = Counter(each.span_id for each in self.world.spans)
        assert set(times.values()) <= {1} and times.keys() <= self.sent.keys()

    def teardown(self):
        world = self.world
        elapsed = world.now - min(self.began.values(), default=world.now)
        world.wait(600)
        missed = 0
        for number, root in enumerate(self.roots):
            sent = {key for key, each in self.sent.items() if each.trace_id == root.trace_id}
            left = world.of(root)
            assert {each.span_id for each in left} in (sent, set())
            assert len({each.trace_state for each in left}) <= 1
            if number < 2:
                assert len(left) == len(sent)
            elif root.trace_id not in self.failed:
                assert not left
            elif not left:
                assert elapsed >= 1200
                missed += 1
        calls = sum(each.name.startswith("chat") for each in self.sent.values())
        metric = world.metric
        assert metric("collector_second_chance_missed_total") == missed
        assert metric("collector_cost_usd_total") == pytest.approx(calls * COST_PER_CALL)
        assert metric("collector_spans_received_total") + metric("collector_spans_revived_total") == (
            len(world.spans)
            + metric("collector_spans_sampled_out_total")
            + metric("collector_spans_dropped_total")
        )
        assert len(world.store.assembler) == world.store.assembler.size == world.store.assembler.memory == 0
        world.database.close()
        shutil.rmtree(world.directory)


TestSampler = Sampler.TestCase
TestSampler.settings = settings(max_examples=60, stateful_step_count=30)
