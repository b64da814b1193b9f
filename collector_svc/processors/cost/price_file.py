"""The user's own prices."""

import datetime
import fnmatch
import hashlib
import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from collector_svc.dialects.traits import provider_of
from collector_svc.dialects.vocabulary import PROVIDERS
from collector_svc.processors.cost.rates import Price, make_rates
from collector_svc.settings.types import AnyCase, Names, Section

MAX_RATE = 1_000_000  # a dollar a token


def _as_typed(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("expected a number, written like 1234.5")
    if not isinstance(given, str):
        return given
    text = given.strip().removeprefix("$").removesuffix("USD").strip()
    if "," in text:
        raise ValueError("write the price with a decimal point and no commas, like 0.15")
    return text


def _as_date(given: object) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(given).strip())
    except ValueError:
        raise ValueError("expected a date, written like 2026-03-31") from None


Rate = Annotated[float, BeforeValidator(_as_typed), Field(ge=0, le=MAX_RATE)]


class _Rates(Section):
    input: Rate
    """USD per million input tokens that were not cached."""
    output: Rate
    """USD per million output tokens; 0 for an embedding model."""
    cache_read: Rate | None = None
    """For input read from the cache; the `input` price by default."""
    cache_write: Rate | None = None
    """For input written to the cache; the `input` price by default."""
    cache_write_1h: Rate | None = None
    """For input cached for an hour; the `cache_write` price by default."""
    reasoning: Rate | None = None
    """For reasoning tokens; the `output` price by default."""
    input_audio: Rate | None = None
    """For audio input; the `input` price by default."""
    output_audio: Rate | None = None
    """For audio output; the `output` price by default."""

    def given(self) -> dict[str, float]:
        return {name: rate for name in _Rates.model_fields if (rate := getattr(self, name)) is not None}


class Tier(_Rates):
    above: Annotated[int, Field(gt=0)]
    """A call with more input tokens than this pays these prices for all its tokens."""


class Entry(_Rates):
    match: Annotated[Names, Field(min_length=1)]
    """Model names, each matched whole unless it has a `*` or `?`."""
    provider: str | None = None
    """Only for calls to this provider."""
    service_tier: Annotated[str, AnyCase] | None = None
    """Only for calls served at this tier, such as `flex`."""
    since: Annotated[datetime.date, BeforeValidator(_as_date)] | None = None
    """The UTC day on which these prices begin."""
    tiers: list[Tier] = Field(default_factory=list)
    """Prices for long contexts."""

    @model_validator(mode="before")
    @classmethod
    def _no_decimal_commas(cls, given: object) -> object:
        # Inside braces, YAML reads `input: 0,15` as `input: 0` and a key `15`.
        if isinstance(given, dict) and any(str(key).isdigit() for key in given):
            raise ValueError("write prices with a decimal point and no commas, like 0.15")
        return given


class PriceFile(Section):
    version: str | None = None
    """Shown in `collector.cost.price_version`; by default a digest of the prices."""
    models: list[Entry]

    @model_validator(mode="after")
    def _no_rival_prices(self) -> Self:
        seen: dict[object, int] = {}
        for index, entry in enumerate(self.models):
            for name in entry.match:
                first = seen.setdefault(
                    (_plain(name), entry.provider, entry.service_tier, entry.since), index
                )
                if (self.models[first].given(), self.models[first].tiers) != (entry.given(), entry.tiers):
                    raise ValueError(
                        f"{name} has two prices, in entries {first + 1} and {index + 1} of models; "
                        "remove one, or tell them apart with since, provider or service_tier"
                    )
        return self


def _plain(name: str) -> str:
    return name.strip().lower()


class OwnPrices:
    def __init__(self, file: PriceFile) -> None:
        digest = hashlib.sha256(file.model_dump_json().encode()).hexdigest()[:8]
        self.version = f"file:{file.version or digest}"
        self._exact: dict[str, list[Entry]] = {}
        self._globs: dict[str, list[Entry]] = {}
        for entry in file.models:
            for name in map(_plain, entry.match):
                (self._globs if "*" in name or "?" in name else self._exact).setdefault(name, []).append(
                    entry
                )
        self._patterns = {glob: re.compile(fnmatch.translate(glob)) for glob in self._globs}

    def find(self, provider: str, models: list[str], tier: str, day: datetime.date) -> Price | None:
        """An exact name wins over a glob, and an earlier glob over a later one."""
        names = [*models, *map(_without_route, models)]
        matches = [(name, self._exact[name]) for name in names if name in self._exact]
        matches += [
            (glob, self._globs[glob])
            for name in names
            for glob, pattern in self._patterns.items()
            if pattern.match(name)
        ]
        for name, entries in matches:
            if fitting := [entry for entry in entries if _fits(entry, provider, tier, day)]:
                return self._price(name, max(fitting, key=_precedence))
        return None

    def _price(self, name: str, entry: Entry) -> Price:
        longer = (make_rates(tier.above, tier.given()) for tier in sorted(entry.tiers, key=lambda t: t.above))
        return Price(name, self.version, True, (make_rates(0, entry.given()), *longer))


def _without_route(model: str) -> str:
    route, _, name = model.partition("/")
    return name if name and (route == "models" or route in PROVIDERS) else model


def _fits(entry: Entry, provider: str, tier: str, day: datetime.date) -> bool:
    return (
        (entry.provider is None or provider_of([entry.provider], "") == provider)
        and entry.service_tier in (None, tier)
        and (entry.since is None or entry.since <= day)
    )


def _precedence(entry: Entry) -> tuple[bool, bool, datetime.date]:
    return entry.service_tier is not None, entry.provider is not None, entry.since or datetime.date.min
