"""The likely cause of a gap between the bill and the archive, for one day and model."""

import math
import re
from dataclasses import dataclass, field
from datetime import date, timedelta

from collector_svc.reports.bills.bill import Charge

MISSING = "traffic that never reached us"
UNMATCHED = "a line that matches no recorded model"
RATE = "a different rate"

_is_a_fee = re.compile(
    r"\b(?:vat|tax|gst|fees?|search|storage|support|seats?|tools?|code)\b", re.IGNORECASE
).search

_MICRODOLLAR = 1e-6
_RATE_STEPS = (0.005, 0.05)  # USD for a million tokens: prices are round numbers
_RATIO_STEP = 0.01
# A figure that is this many times coarser than the bill's rounding is seldom met by chance.
_TELLING = 20
_LINES_ALLOWED_FOR = 10


@dataclass
class Recorded:
    name: str = ""
    cost: float = 0.0
    calls: int = 0
    unpriced_calls: int = 0
    estimated_calls: int = 0
    estimated_cost: float = 0.0
    tokens: list[int] = field(default_factory=lambda: [0, 0, 0])  # uncached input, cached input and output


@dataclass(frozen=True)
class Pair:
    day: date
    ours: Recorded | None
    billed: Charge | None

    @property
    def gap(self) -> float:
        """How much more was billed than recorded."""
        return round(float(self.billed.cost if self.billed else 0) - (self.ours.cost if self.ours else 0), 9)

    @property
    def rounding(self) -> float:
        """Over many lines it mostly cancels out, so only a few are allowed for."""
        return max(self.worst_rounding(_LINES_ALLOWED_FOR), _MICRODOLLAR / 2) * 1.001

    def worst_rounding(self, most_lines: float = math.inf) -> float:
        return float(self.billed.half_step) * min(self.billed.lines, most_lines) if self.billed else 0

    @property
    def agrees(self) -> bool:
        return abs(self.gap) <= self.rounding

    @property
    def ratio(self) -> float | None:
        return 1 + self.gap / self.ours.cost if self.billed and self.ours and self.ours.cost else None


def cause_of(pair: Pair, days: dict[date, Pair], is_covered: bool) -> str:
    """`days` has the same model's pairs. `is_covered` says whether the archive reaches to that day."""
    ours, billed = pair.ours, pair.billed
    if billed and billed.empty_line and not (ours and pair.agrees):
        return f"an empty cost on line {billed.empty_line} of the bill"
    if pair.agrees:
        return ""
    for other in filter(None, (days.get(pair.day + timedelta(days=step)) for step in (-1, 1))):
        if not other.agrees and abs(pair.gap + other.gap) <= pair.rounding + other.rounding:
            return f"calls that the bill puts on another day; {other.day} has the opposite gap"
    if ours is None:
        assert billed
        is_recorded = any(each.ours for each in days.values())
        if billed.cost < 0:
            return "a credit"
        if _is_a_fee(billed.name) and not is_recorded:
            return "a charge that is not for a model, such as tax or a tool's fee"
        if not is_covered:
            return "a day that the archive does not reach"
        return UNMATCHED if billed.name and not is_recorded else MISSING
    if billed is None:
        return "calls that are not on this bill: another account, or another name for the model"
    by_counts = _by_counts(ours, billed, pair.gap)
    causes = [by_counts] if by_counts else []
    if ours.unpriced_calls and pair.gap > 0:
        causes.append(f"unpriced calls ({ours.unpriced_calls:,})")
    # A guess seldom misses by more than the cost itself, but for a count that was missing.
    elif ours.estimated_calls and not causes and abs(pair.gap) <= 10 * ours.estimated_cost:
        causes.append(f"estimated calls ({ours.estimated_calls:,})")
    if abs(pair.gap) <= pair.worst_rounding():
        causes.append(f"perhaps the rounding of {billed.lines:,} lines; export it with more decimals")
    if causes:
        return "; ".join(causes)
    if by_counts == "":
        return _rate(pair)
    return _by_amounts(pair, ours, [each for each in days.values() if each is not pair and each.ratio])


def _by_counts(ours: Recorded, billed: Charge, gap: float) -> str | None:
    """Empty if the bill's counts are ours, and None if it has none."""
    counts = (("calls", billed.requests, ours.calls), ("output tokens", billed.output_tokens, ours.tokens[2]))
    given = [(noun, theirs - own) for noun, theirs, own in counts if theirs is not None]
    # Providers do not count a request that they refused, so fewer calls alone say nothing.
    for noun, more in given:
        if more > 0 and gap > 0 and (noun == "calls" or not (ours.unpriced_calls or ours.estimated_calls)):
            return f"{MISSING} ({noun}: {more:,} more on the bill)"
    if given and gap < 0 and all(more < 0 for _, more in given):
        return f"calls that are not on this bill ({given[0][0]}: {-given[0][1]:,} fewer there)"
    return "" if given else None


def _by_amounts(pair: Pair, ours: Recorded, others: list[Pair]) -> str:
    """With only amounts to go by. A rate moves every day alike, and a lost call moves one."""
    ratio = pair.ratio
    if ratio is None or pair.gap < 0:
        return _rate(pair)
    alike = [each for each in others if each.ratio and abs(each.ratio - ratio) <= (ratio - 1) / 4]
    is_round = _is_multiple(pair.gap, ours.cost * _RATIO_STEP, pair) or any(
        _is_multiple(pair.gap, count * step / 1e6, pair) for count in ours.tokens for step in _RATE_STEPS
    )
    is_whole_calls = bool(ours.calls) and _is_multiple(pair.gap, ours.cost / ours.calls, pair)
    agrees_later = any(each.agrees and each.day > pair.day for each in others)
    if alike and not agrees_later and (is_round or 2 * len(alike) >= sum(not each.agrees for each in others)):
        return (
            f"{_rate(pair)}, or a steady share of {MISSING}"
            if is_whole_calls or not is_round
            else _rate(pair)
        )
    if agrees_later or not is_round:
        return MISSING
    return f"{MISSING}, or {_rate(pair)}" if is_whole_calls else _rate(pair)


def _is_multiple(gap: float, step: float, pair: Pair) -> bool:
    return step > _TELLING * pair.rounding and abs(gap - round(gap / step) * step) <= pair.rounding


def _rate(pair: Pair) -> str:
    return f"{RATE} ({pair.ratio - 1:+.1%})" if pair.ratio is not None else RATE
