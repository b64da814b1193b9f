import contextlib

import psutil
import pytest

from tests.faults.harness import FAULTS, Round


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_a_short_round_of_every_fault_loses_nothing(tmp_path):
    with contextlib.closing(Round(tmp_path, seed=1)) as round_:
        round_.play(kills=3, spans=12_000)
        assert set(round_.faults) == {*FAULTS, "SIGKILL"}
        assert not any(round_.findings().values()), round_.findings()

        # The audit can fail: take one span away from a backend.
        next(iter(round_.backends["http"].seen.values())).pop()
        findings = round_.findings()
        assert findings["half-present runs"] == findings["uncounted"] == 1
