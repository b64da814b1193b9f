import contextlib

import psutil
import pytest

from tests.faults.harness import FAULTS, Round


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_a_short_round_of_every_fault_loses_nothing(tmp_path):
    with contextlib.closing(Round(tmp_path, seed=1, huge_size=2**20)) as round_:
        round_.play(kills=3, spans=12_000)
        assert set(round_.faults) == {*FAULTS, "SIGKILL", "damaged page"}
        assert not any(round_.findings().values()), round_.findings()

        # The audit can fail: take a span of each run away from a backend, and its log records.
        for span_ids in round_.backends["http"].seen.values():
            span_ids.pop()
        round_.backends["http"].seen_logs.clear()
        assert all(map(round_.findings().get, ("lost", "uncounted", "lost log records")))
