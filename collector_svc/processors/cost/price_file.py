"""The user's own prices."""

import datetime
import fnmatch
import hashlib
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from collector_svc.dialects.traits import provider_of
from collector_svc.dialects.vocabulary import PROVIDERS
from collector_svc.genai.facts import DEFAULT_TIERS, Doubt
from collector_svc.genai.model_names import undated
from collector_svc.genai.units import MILLION, UNITS
from collector_svc.processors.cost.built_in import parts_of
from collector_svc.processors.cost.rates import FEES, Price, make_rates
from collector_svc.settings.types import AnyCase, Names, Section

MAX_RATE = 1_000_000  # a dollar a token
# For each price that is not for a million: its unit, and how many of that it is for.
_OTHER_UNITS = {
    "per_web_search": ("web_searches", 1),
    "per_file_search": ("file_searches", 1),
    "per_search_unit": ("search_units", 1),
    "per_text_message": ("text_messages", 1),
    "per_audio_minute": ("audio_seconds", 60),
    "per_page": ("pages", 1),
    "per_annotated_page": ("annotated_pages", 1),
}


def without_currency(typed: str) -> str:
    return typed.strip().removeprefix("$").removesuffix("USD").strip()


def _as_typed(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("expected a number, written like 1234.5")
    if not isinstance(given, str):
        return given
    text = without_currency(given)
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
    input: Rate | None = None
    """USD per million input tokens that were not cached."""
    output: Rate | None = None
    """USD per million output tokens; 0 for an embedding model."""
    cache_read: Rate | None = None
    """For input read from the cache; the `input` price by default."""
    cache_write: Rate | None = None
    """For input written to the cache; the `input` price by default."""
    cache_write_1h: Rate | None = None
    """For input cached for an hour; the `cache_write` price by default."""
    reasoning: Rate | None = None
    """For reasoning tokens; the `output` price by default."""
    citation: Rate | None = None
    """For citation tokens; the `output` price by default."""
    input_audio: Rate | None = None
    """For audio input; the `input` price by default."""
    output_audio: Rate | None = None
    """For audio output; the `output` price by default."""
    input_image: Rate | None = None
    """For image input; the `input` price by default."""
    output_image: Rate | None = None
    """For image output; the `output` price by default."""
    input_video: Rate | None = None
    """For video input; the `input` price by default."""
    output_video: Rate | None = None
    """For video output; the `output` price by default."""
    cache_read_audio: Rate | None = None
    """For audio read from the cache; the `cache_read` price by default."""
    cache_read_image: Rate | None = None
    """For images read from the cache; the `cache_read` price by default."""
    characters: Rate | None = None
    """USD per million characters of input."""
    per_request: Rate | None = None
    """USD for each call."""
    per_web_search: Rate | None = None
    """USD for each search of the web."""
    per_file_search: Rate | None = None
    """USD for each search of stored files."""
    per_search_unit: Rate | None = None
    """USD for each search unit of a reranker."""
    per_text_message: Rate | None = None
    """USD for each text message sent to a voice model."""
    per_audio_minute: Rate | None = None
    """USD for each minute of audio."""
    per_page: Rate | None = None
    """USD for each page of a document."""
    per_annotated_page: Rate | None = None
    """USD for each annotated page; the `per_page` price by default."""

    @model_validator(mode="after")
    def _prices_the_call_itself(self) -> Self:
        given = self.given().keys()
        by_token = any(UNITS[name].is_tokens for name in given) or not (given - FEES or self.per_request)
        if by_token and (missing := [name for name in ("input", "output") if name not in given]):
            raise ValueError(f"give a price for {' and '.join(missing)}; 0 if there is no charge")
        return self

    def given(self) -> dict[str, float]:
        """USD for one of each unit."""
        units = {key: _OTHER_UNITS.get(key, (key, MILLION)) for key in _Rates.model_fields}
        rates = {key: getattr(self, key) for key in units if key != "per_request"}
        return {units[key][0]: rate / units[key][1] for key, rate in rates.items() if rate is not None}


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


class Multiplier(Section):
    provider: str
    """Whose list prices it applies to."""
    factor: Annotated[float, BeforeValidator(_as_typed), Field(gt=0, le=10)]
    """Such as 0.9 for a discount of 10%, or 1.1 for a regional premium."""
    match: Names = Field(default=["*"])
    """Only for these models."""
    address: Names = Field(default_factory=list)
    """Only for calls to these hosts, such as `eu.*`. Their region then counts as priced."""

    def fits(self, served_by: str, models: list[str], host: str | None) -> bool:
        """With no `host`, whether it fits at some address."""
        provider = provider_of([self.provider], "")
        names = [
            name for model in models for name in (model, undated(model), undated(model).rpartition(".")[2])
        ]
        return (
            (provider == served_by or (provider == "gcp.gen_ai" and served_by.startswith("gcp.")))
            and any(fnmatch.filter(names, _plain(each)) for each in self.match)
            and (
                host is None
                or any(fnmatch.fnmatchcase(host, parts_of(each.strip())[0]) for each in self.address or ["*"])
            )
        )


class PriceFile(Section):
    version: str | None = None
    """Shown in `collector.cost.price_version`; by default a digest of the prices."""
    models: list[Entry] = Field(default_factory=list)
    multipliers: list[Multiplier] | None = None
    """Each scales the built-in list's prices. All that fit a call apply."""

    @model_validator(mode="after")
    def _no_rival_prices(self) -> Self:
        if "models" not in self.model_fields_set and not self.multipliers:
            raise ValueError("give models, multipliers or both")
        seen: dict[object, int] = {}
        for index, entry in enumerate(self.models):
            for name in entry.match:
                applies_to = _plain(name), entry.provider, entry.service_tier, entry.since
                first = seen.setdefault(applies_to, index)
                if self.models[first].model_dump(exclude={"match"}) != entry.model_dump(exclude={"match"}):
                    raise ValueError(
                        f"{name} has two prices, in entries {first + 1} and {index + 1} of models; "
                        "remove one, or tell them apart with since, provider or service_tier"
                    )
        return self


def _plain(name: str) -> str:
    return name.strip().lower()


class OwnPrices:
    def __init__(self, file: PriceFile) -> None:
        digest = hashlib.sha256(file.model_dump_json(exclude_none=True).encode()).hexdigest()[:8]
        self.version = f"file:{file.version or digest}"
        self._exact: dict[str, list[Entry]] = {}
        self._globs: dict[str, list[Entry]] = {}
        for entry in file.models:
            for name in map(_plain, entry.match):
                table = self._globs if "*" in name or "?" in name else self._exact
                table.setdefault(name, []).append(entry)

    def find(
        self, providers: tuple[str, str], models: list[str], tier: str, day: datetime.date
    ) -> Price | None:
        """An exact name wins over a glob, and an earlier glob over a later one.

        `providers` are the one that served the call, and the one that the library names.
        """
        names = [*models, *map(_without_route, models)]
        matches = [(name, self._exact[name]) for name in names if name in self._exact]
        for name in names:
            matches += [(glob, each) for glob, each in self._globs.items() if fnmatch.fnmatchcase(name, glob)]
        for name, entries in matches:
            if fitting := [entry for entry in entries if _fits(entry, providers, tier, day)]:
                best = max(fitting, key=lambda entry: _precedence(entry, providers[0]))
                return self._price(name, best, tier)
        return None

    def _price(self, name: str, entry: Entry, tier: str) -> Price:
        # A fee does not depend on the call's length, so a tier need not repeat it.
        fees = {unit: rate for unit, rate in entry.given().items() if not UNITS[unit].is_tokens}
        by_length = sorted(entry.tiers, key=lambda each: each.above)
        tiers = (make_rates(0, entry.given()), *(make_rates(t.above, fees | t.given()) for t in by_length))
        doubt = Doubt.TIER_UNPRICED if tier not in DEFAULT_TIERS and entry.service_tier is None else ""
        return Price(name, self.version, True, tiers, entry.per_request or 0.0, doubt)


def _without_route(model: str) -> str:
    route, _, name = model.partition("/")
    return name if name and (route == "models" or route in PROVIDERS) else model


def _fits(entry: Entry, providers: tuple[str, str], tier: str, day: datetime.date) -> bool:
    return (
        (entry.provider is None or provider_of([entry.provider], "") in providers)
        and entry.service_tier in (None, tier)
        and (entry.since is None or entry.since <= day)
    )


def _precedence(entry: Entry, served_by: str) -> tuple[bool, int, datetime.date]:
    provider = 0 if entry.provider is None else 1 + (provider_of([entry.provider], "") == served_by)
    return entry.service_tier is not None, provider, entry.since or datetime.date.min
