"""Finds who served a call, and the price that was in force for it."""

import re
from datetime import UTC, datetime

from msgspec.structs import replace

from collector_svc.cache import Cache
from collector_svc.genai.facts import OTHER_MODEL, Facts
from collector_svc.processors.cost.built_in import BuiltInPrices
from collector_svc.processors.cost.price_file import OwnPrices, PriceFile
from collector_svc.processors.cost.rates import Price
from collector_svc.processors.cost.sellers import Offer

MAX_CACHED_PRICES = 4096
_PERIOD_SECONDS = 900  # prices change at midnight or, off-peak, on a quarter of an hour
_PERIOD = _PERIOD_SECONDS * 10**9
_CONTEXT_SIZE = re.compile(r"\[\d+[km]\]$")  # as in `claude-opus-4-6[1m]`
_SNAPSHOT = re.compile(r"^.*/|[-@](?:20\d\d-?\d\d-?\d\d|\d{3,4}|latest)$")  # a route, or a date


def spellings(*models: str | None) -> list[str]:
    """The names in lower case, and then each again without its context size."""
    names = [name.lower() for name in models if name]
    return [*names, *(_CONTEXT_SIZE.sub("", name) for name in names)]


class PriceBook:
    def __init__(self, file: PriceFile | None) -> None:
        self._own = OwnPrices(file) if file else None
        self._built_in = BuiltInPrices()
        self._offers = Cache[tuple[str, str, tuple[str, ...]], Offer](
            lambda key: self._built_in.sellers.offer(*key), MAX_CACHED_PRICES
        )
        self._prices = Cache(self._look_up, MAX_CACHED_PRICES)

    def find(self, facts: Facts, now: float) -> tuple[str, Price | None]:
        period = facts.start // _PERIOD or int(now) // _PERIOD_SECONDS
        return self._prices[
            facts.provider,
            facts.address,
            facts.response_model,
            facts.request_model,
            facts.service_tier,
            period,
        ]

    def describe(self) -> str:
        day = self._built_in.latest_change(datetime.now(UTC).date())
        built_in = self._built_in.version + (f" (latest price change {day})" if day else "")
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
            own = own_price(response_model) or replace(own, doubt=OTHER_MODEL)
        return offer.provider, own or (self._built_in.price(offer, tier, moment) if offer.model else None)

    def _offer(self, claim: str, address: str, *models: str) -> Offer:
        names = spellings(*models)
        return self._offers[claim, address, tuple(names[len(names) // 2 :])]

    def _is_another_model(self, claim: str, address: str, response_model: str, request_model: str) -> bool:
        """Whether a listed model was asked for, and the answer names neither it nor one at its price."""
        answered, asked = (_SNAPSHOT.sub("", name).lower() for name in (response_model, request_model))
        # A fine-tune's name holds that of its base, and a Bedrock id that of its model.
        if re.search(rf"{re.escape(answered)}(?!-[a-z])", asked):
            return False
        served, listed = (self._offer(claim, address, name).model for name in (response_model, request_model))
        return bool(listed) and not (served and served.prices == listed.prices)
