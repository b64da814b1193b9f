"""What a call's usage costs, whichever list the prices came from."""

from collector_svc.genai.facts import Doubt, Usage
from collector_svc.genai.units import COMPACTION, UNITS
from collector_svc.structs import Frozen

# Providers charge these at the rate of the count that they are a part of, unless they say otherwise.
_AT_THE_USUAL_RATE = frozenset({"reasoning", "input_image", "input_video", "cache_read_image"})
FEES = ("web_searches", "file_searches")  # charged on top of a call's tokens


class Rates(Frozen):
    """For calls with more than `above` input tokens."""

    above: int
    # USD for one of each unit, beyond what its wholes have charged for it. A cost is then a plain sum.
    extra: dict[str, float]
    borrowed: frozenset[str]  # the units that have the rate of another
    lacking: frozenset[str]  # those that are not tokens, and have no rate
    dearer_output: frozenset[str]  # the media whose output costs more than text


def make_rates(above: int, given: dict[str, float]) -> Rates:
    """`given` is USD for one of each unit that has a price."""
    extra: dict[str, float] = {}
    for name, unit in UNITS.items():
        rate = next((given[each] for each in (name, *unit.wholes) if each in given), None)
        if rate is not None:
            beyond = rate - sum(extra.get(whole, 0.0) for whole in unit.wholes)
            extra[name] = 0.0 if abs(beyond) < 1e-20 else beyond
    tokens = {name for name, unit in UNITS.items() if unit.is_tokens}
    borrowed = (extra.keys() & tokens) - given.keys() - _AT_THE_USUAL_RATE
    lacking = UNITS.keys() - tokens - extra.keys() if extra else ()
    dearer = (name for name in ("output_audio", "output_image", "output_video") if extra.get(name))
    return Rates(above, extra, frozenset(borrowed), frozenset(lacking), frozenset(dearer))


class Price(Frozen):
    entry: str  # the list's name for the model
    version: str  # of the list
    own: bool  # from the user's file
    tiers: tuple[Rates, ...]  # by rising `above`, from 0
    per_call: float = 0.0
    doubt: str = ""  # why it may not be the price that was paid
    least_seconds: float = 0.0  # of audio that a call is charged for
    factor: float = 1.0  # from the user's multipliers

    def of(self, usage: Usage, one_call: bool) -> float | None:
        return self.of_counts(usage.counts(), one_call)

    def of_counts(self, counts: dict[str, float], one_call: bool) -> float | None:
        """None if the model is sold by units that the usage does not give."""
        extra = self.tiers[0].extra
        if extra and extra.keys().isdisjoint(counts):
            return None
        if self.least_seconds and "audio_seconds" in counts:
            seconds = max(counts["audio_seconds"], self.least_seconds)
            counts = counts | {"audio_seconds": seconds, "input_audio_seconds": seconds}
        usd = self._sum(counts, one_call) + self.per_call
        if not counts.keys().isdisjoint(COMPACTION):
            usd += self._sum({unit: counts.get(name, 0) for name, unit in COMPACTION.items()}, one_call)
        return round_usd(max(usd * self.factor, 0.0))

    def charges_for(self, unit: str) -> bool:
        return bool(self.tiers[0].extra.get(unit))

    def guess_about(self, counts: dict[str, float], one_call: bool) -> str:
        """What `of` has had to assume. A price file's defaults are the user's own word."""
        rates = self.tiers[0]
        if not one_call and len(self.tiers) > 1 and counts.get("input", 0) > self.tiers[1].above:
            return Doubt.TIER_UNPRICED
        if not rates.lacking.isdisjoint(counts):
            return Doubt.FEE_UNPRICED
        if rates.dearer_output and "output" in counts and rates.dearer_output.isdisjoint(counts):
            return Doubt.COUNT_MISSING
        return "" if self.own or rates.borrowed.isdisjoint(counts) else Doubt.RATE_ASSUMED

    def _sum(self, counts: dict[str, float], one_call: bool) -> float:
        """A sum over several calls says nothing of their lengths, so it gets the base rates."""
        rates = self.tiers[0]
        if one_call and len(self.tiers) > 1:
            length = counts.get("input", 0)
            rates = next((tier for tier in reversed(self.tiers) if length > tier.above), rates)
        return sum([count * rates.extra.get(name, 0.0) for name, count in counts.items()])


def round_usd(usd: float) -> float:
    """Rounds off the noise of binary fractions, so that a sum does not depend on its order."""
    return int(usd * 1e12 + 0.5) / 1e12
