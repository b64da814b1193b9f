"""Each file here was written by the version that introduced its format, and is never made again."""

import gzip
from pathlib import Path

import pytest

from tests.support.offline import config_from
from tests.support.spans import chat, span
from tests.support.world import World

CONFIG = {"processors": {"sampling": {"probability": 0.5, "first_per_deployment": 0}}}
TRACES = {"kept": b"\xff" * 16, "dropped": b"\x01" * 16, "open": b"\xee" * 16}


def run_part(run, number, **fields):
    """Number 1 is the run's root, and the others are model calls under it."""
    ids = {"trace": TRACES[run], "span_id": number.to_bytes(8)}
    return (
        span(**ids)
        if number == 1
        else chat(tokens=(10**6, 0), parent_span_id=(1).to_bytes(8), **ids, **fields)
    )


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("format-*.db.gz")), ids=lambda path: path.name
)
def test_a_store_of_every_format_opens_whole(tmp_path, stored):
    """It holds parts 1 and 2 of a kept run and of a dropped one, part 2 of an open run, and a dead letter.

    From format 2 on it also holds two data points, from 4 on a response that has been billed, and from 5 on one
    whose run is known. From 6 on it holds an open run of a tenant.
    """
    (tmp_path / "store.db").write_bytes(gzip.decompress(stored.read_bytes()))
    world = World(tmp_path, config_from(CONFIG))
    world.send(
        run_part("kept", 2), run_part("kept", 3), run_part("dropped", 3, error="x"), run_part("open", 1)
    )
    world.wait(6)
    left = {
        run: sorted(each.span_id[-1] for each in world.spans if each.trace_id == trace)
        for run, trace in TRACES.items()
    }
    assert left == {"kept": [1, 2, 3], "dropped": [1, 2, 3], "open": [1, 2]}
    assert [each.tenant for each in world.batches["file"] if each.tenant] == ["acme"] * (
        stored.name > "format-6"
    )
    assert len(world.points) == (0 if stored.name == "format-1.db.gz" else 2)
    assert world.metric("collector_tokens_total") == 3 * 10**6  # two calls were counted before
    assert world.metric("collector_spans_lifetime_total", outcome="sampled_out") == 2
    assert [world.store.dead_letters.read(each.id).count for each in world.store.dead_letters.all()] == [2]
    world.send(chat({"gen_ai.response.id": "chatcmpl-of-format-4"}))
    world.wait(6)
    assert world.metric("collector_tokens_total") == 3 * 10**6 + 1100 * (stored.name < "format-4")
    known = world.store.responses.find([(b"chatcmpl-of-format-5", "")])
    assert [place[:16] for place in known.values()] == [TRACES["kept"]] * (stored.name > "format-5")
