"""What tokens cost, whichever list the prices came from."""

import msgspec

from collector_svc.genai.facts import Usage


class Rates(msgspec.Struct, frozen=True, gc=False):
    """USD per million tokens, for calls with more than `above` input tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    reasoning: float
    input_audio: float
    output_audio: float


def make_rates(above: int, given: dict[str, float]) -> Rates:
    """A part with no price of its own costs what its whole does."""
    tokens_in, tokens_out = given["input"], given.get("output", 0.0)
    write = given.get("cache_write", tokens_in)
    return Rates(
        above,
        tokens_in,
        tokens_out,
        given.get("cache_read", tokens_in),
        write,
        given.get("cache_write_1h", write),
        given.get("reasoning", tokens_out),
        given.get("input_audio", tokens_in),
        given.get("output_audio", tokens_out),
    )


class Price(msgspec.Struct, frozen=True, gc=False):
    entry: str  # the list's name for the model
    version: str  # of the list
    own: bool  # from the user's file
    tiers: tuple[Rates, ...]  # by rising `above`, from 0
    per_call: float = 0.0

    def of(self, usage: Usage, one_call: bool) -> float:
        """A sum over several calls says nothing of their lengths, so it gets the base rates."""
        rates = self.tiers[0]
        if one_call and len(self.tiers) > 1:
            rates = next((tier for tier in reversed(self.tiers) if usage.input > tier.above), rates)
        fresh = usage.input - usage.cache_read - usage.cache_write
        micros = fresh * rates.input + usage.cache_read * rates.cache_read + usage.output * rates.output
        if usage.cache_write:
            micros += (usage.cache_write - usage.cache_write_1h) * rates.cache_write
            micros += usage.cache_write_1h * rates.cache_write_1h
        if usage.reasoning:
            micros += usage.reasoning * (rates.reasoning - rates.output)
        if usage.input_audio or usage.output_audio:
            micros += min(usage.input_audio, fresh) * (rates.input_audio - rates.input)
            micros += min(usage.output_audio, usage.output - usage.reasoning) * (
                rates.output_audio - rates.output
            )
        return round_usd(micros / 1e6 + self.per_call)


def round_usd(usd: float) -> float:
    """Rounds off the noise of binary fractions, so that a sum does not depend on its order."""
    return int(usd * 1e12 + 0.5) / 1e12
