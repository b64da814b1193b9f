"""Whatever a provider adds to its usage object, the call is not left with the old cost and no mark."""

import functools
import random
import re
from collections import defaultdict

import pytest

from tests.recordings.test_accuracy import (
    FOLDERS,
    PRICES,
    by_run,
    expected_of,
    is_marked,
    processed,
    requests_in,
)
from tests.support.offline import Processed
from tests.support.spans import pairs, spans_in

NAMES = [
    "advisor_tokens",
    "sandbox_sessions",
    "judge_input_tokens",
    "video_frames",
    "tool_fee",
    "mapsQueries",
]
_COUNT_KEY = re.compile(r"(.*\b(?:usage|token_count))\.(?:input|output|prompt|completion)(?:_?[tT]okens)?")
_OBJECT = re.compile(r"""(?:usage\w*["']: ?|^)\{(?=(["'])(?:input|prompt|completion|output)_?[tT]oken)""")


def ways_to_add(span):
    """For each usage object that the span has as its own, a function that adds a count to it."""
    for pair in span.attributes:
        if holder := _COUNT_KEY.fullmatch(pair.key):
            yield lambda name, count, at=holder[1]: span.attributes.extend(pairs({f"{at}.{name}": count}))
        elif not re.search("input|prompt|request|messages", pair.key) and (
            found := _OBJECT.search(text := pair.value.string_value)
        ):

            def add(name, count, pair=pair, found=found, text=text):
                member = f"{found[1]}{name}{found[1]}: {count}, "
                pair.value.string_value = text[: found.end()] + member + text[found.end() :]

            yield add


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("seed", [1, 2])
def test_an_unknown_count_in_any_recorded_usage_object_marks_its_run(folder, seed):
    chance = random.Random(seed)
    priced = records_of_calls(folder)
    sent = requests_in(folder, *(name for name in expected_of(folder) if ".metrics." not in name))
    ways = defaultdict(list)
    for span in spans_in(*(each for each in sent if hasattr(each, "resource_spans"))):
        if (span.trace_id, span.span_id) in priced:
            ways[span.trace_id.hex()] += [(span.name, each) for each in ways_to_add(span)]
    chosen = {trace_id: chance.choice(each) for trace_id, each in ways.items() if each}
    for _, add in chosen.values():
        add(chance.choice(NAMES), chance.choice([1, 7, chance.randrange(2, 90_000)]))
    runs = by_run(Processed(sent, {"processors": PRICES}))
    assert len(chosen) > 20
    assert [
        (trace_id[:8], name) for trace_id, (name, _) in chosen.items() if not is_marked(runs[trace_id])
    ] == []


@functools.cache
def records_of_calls(folder):
    marks = {"gen_ai.usage.cost", "collector.cost.skipped"}
    spans = processed(folder).spans
    return {
        (each.trace_id, each.span_id) for each in spans if any(pair.key in marks for pair in each.attributes)
    }
