"""Finds who served a call, and the price that was in force for it."""

import math
import re
from datetime import UTC, datetime

from msgspec.structs import replace

from collector_svc.cache import Cache
from collector_svc.dialects.traits import provider_of
from collector_svc.genai.facts import Doubt, Facts
from collector_svc.genai.model_names import undated, without_additions
from collector_svc.processors.cost.built_in import BuiltInPrices, Offer, parts_of
from collector_svc.processors.cost.price_file import OwnPrices, PriceFile
from collector_svc.processors.cost.rates import Price
from collector_svc.settings.errors import UserError

MAX_CACHED_PRICES = 4096
_PERIOD_SECONDS = 900  # prices change at midnight or, off-peak, on a quarter of an hour
_PERIOD = _PERIOD_SECONDS * 10**9
# Hosts that name a region. A Bedrock id names its own, and has its own entry.
_is_regional = re.compile(
    r"(?!api\.)[a-z]{2}\.api\.|[a-z]+-[a-z]+\d+-aiplatform\.|aiplatform\.\w+\.rep\.|.*\.residency\."
).match
_has_one_price = re.compile(r"gemini-[12]").match  # the list knows no premium for these
_VARIANT = re.compile(r":(?:online|free|nitro|floor|extended)$")  # as a router sells a model in other ways


def spellings(*models: str | None) -> list[str]:
    """The names in lower case, and then each again without what a client has added."""
    names = [name.lower() for name in models if name]
    return [*names, *map(without_additions, names)]


class PriceBook:
    def __init__(self, file: PriceFile | None, newer_list: bytes | None = None) -> None:
        self._own = OwnPrices(file) if file else None
        self._multipliers = (file and file.multipliers) or []
        self._built_in = BuiltInPrices(newer_list)
        for each in self._multipliers:
            if not self._built_in.sellers.named(provider_of([each.provider], "")):
                raise UserError(f"a multiplier's provider, {each.provider}, is not in the price list")
        self._offers = Cache[tuple[str, str, tuple[str, ...]], Offer](
            lambda key: self._built_in.sellers.offer(*key), MAX_CACHED_PRICES
        )
        self._prices = Cache(self._look_up, MAX_CACHED_PRICES)

    def find(self, facts: Facts, now: float) -> tuple[str, Price | None]:
        period = facts.start // _PERIOD or int(now) // _PERIOD_SECONDS
        response, request = facts.response_model, facts.request_model
        return self._prices[facts.provider, facts.address, response, request, facts.service_tier, period]

    def describe(self) -> str:
        day = self._built_in.day()
        built_in = self._built_in.version + (f" (as of {day})" if day else "")
        return f"{self._own.version}, then {built_in}" if self._own else built_in

    def _look_up(self, key: tuple[str, str, str, str, str, int]) -> tuple[str, Price | None]:
        claim, address, response_model, request_model, tier, period = key
        moment = datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC)
        offer = self._offer(claim, address, response_model, request_model)

        def own_price(*models: str) -> Price | None:
            if self._own is None:
                return None
            return self._own.find((offer.provider, claim), spellings(*models), tier, moment.date())

        own = own_price(response_model, request_model)
        if own and self._is_another_model(claim, address, response_model, request_model):
            # A gateway's fallback looks the same as a deployment that is named after another model.
            own = own_price(response_model) or replace(own, doubt=Doubt.OTHER_MODEL)
        listed = self._built_in.price(offer, tier, moment) if offer.model and not own else None
        if listed is None:
            return offer.provider, own
        host, models = parts_of(address)[0], spellings(response_model, request_model)
        fitting = [each for each in self._multipliers if each.fits(offer.provider, models, host)]
        if self._own and fitting:
            factor = math.prod(each.factor for each in fitting)
            listed = replace(listed, factor=factor, version=f"{listed.version}+{self._own.version}")
        if _is_regional(host) and not (_has_one_price(listed.entry) or any(each.address for each in fitting)):
            listed = replace(listed, doubt=listed.doubt or Doubt.REGION_UNPRICED)
        if (variant := _VARIANT.search(request_model)) and variant[0] not in listed.entry:
            listed = replace(listed, doubt=listed.doubt or Doubt.TIER_UNPRICED)
        return offer.provider, listed

    def _offer(self, claim: str, address: str, *models: str) -> Offer:
        return self._offers[claim, address, tuple(without_additions(name) for name in models if name)]

    def _is_another_model(self, claim: str, address: str, response_model: str, request_model: str) -> bool:
        """Whether a listed model was asked for, and the answer names neither it nor one at its price."""
        answered, asked = undated(response_model), undated(request_model)
        # A fine-tune's name holds that of its base, and a Bedrock id that of its model.
        if re.search(rf"{re.escape(answered)}(?!-[a-z])", asked):
            return False
        served, listed = (self._offer(claim, address, name).model for name in (response_model, request_model))
        return bool(listed) and not (served and served.prices == listed.prices)
