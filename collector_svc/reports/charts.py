"""Where the marks of a chart go. Lengths are in percent, so that a chart fits any width and its text keeps its size."""

from collections import Counter, defaultdict
from typing import NamedTuple

from collector_svc.reports.model import Chart

MAX_BARS = 15
MAX_PERIODS = 120
COLOURS = 8  # as many as the style sheet has
_OTHERS = "(others)"


class Segment(NamedTuple):
    series: str
    value: float
    top: float
    height: float


class Columns(NamedTuple):
    series: list[str]  # the position of each is the number of its colour
    stacks: dict[str, list[Segment]]  # by period
    tallest: float
    is_cut: bool


def bars(chart: Chart) -> list[tuple[str, float, float]]:
    """The label, value and width of each."""
    shown = chart.values[:MAX_BARS]
    # On a full scale, less than nothing is an empty bar. Elsewhere it is a fall, in another colour.
    sizes = [max(value, 0) if chart.full_scale else abs(value) for *_, value in shown]
    longest = max([chart.full_scale, *sizes]) or 1
    return [
        (label, value, 100 * size / longest) for (label, _, value), size in zip(shown, sizes, strict=True)
    ]


def columns(chart: Chart) -> Columns:
    totals: Counter[str] = Counter()
    for _, series, value in chart.values:
        totals[series] += value  # type: ignore[assignment]
    named = [series for series, total in totals.most_common(COLOURS - 1) if total > 0]
    sums: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for period, series, value in chart.values:
        sums[period][series if series in named else _OTHERS] += max(value, 0)
    named += [_OTHERS] * any(each[_OTHERS] for each in sums.values())
    periods = sorted(sums)[-MAX_PERIODS:]
    tallest = max((sum(sums[period].values()) for period in periods), default=0)
    stacks: dict[str, list[Segment]] = {period: [] for period in periods}
    for period, stack in stacks.items():
        for series in filter(sums[period].get, named):
            height = 100 * sums[period][series] / tallest
            stack.append(
                Segment(series, sums[period][series], (stack[-1].top if stack else 100) - height, height)
            )
    return Columns(named, stacks, tallest, len(sums) > MAX_PERIODS)
