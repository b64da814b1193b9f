import contextlib

import psutil
import pytest

from tests.faults.harness import FAULTS, Round


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_a_short_round_of_every_fault_loses_nothing(tmp_path):
    with contextlib.closing(Round(tmp_path, seed=1, huge_size=2**20)) as round_:
        round_.play(kills=3, spans=12_000)
        assert set(round_.faults) == {*FAULTS, "SIGKILL", "SIGTERM", "damaged page"}
        assert not any(round_.findings().values()), round_.findings()

        # The audit can fail: move a span of each run to the other backend, and take the other signals away.
        for trace_id, span_ids in round_.backends["http"].seen.items():
            round_.backends["grpc"].seen[trace_id] = {span_ids.pop()}
        round_.backends["http"].untraced.clear()
        assert all(
            map(
                round_.findings().get,
                ("lost", "uncounted", "misrouted", "lost log_records", "lost data_points"),
            )
        )
