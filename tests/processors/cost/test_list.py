"""Holds our reading of the built-in list, and our arithmetic, to genai-prices' own."""

import random
from datetime import UTC, datetime

import pytest
from genai_prices.data import providers
from genai_prices.data_units import unit_data
from genai_prices.types import Usage as TheirUsage

from collector_svc.genai.facts import Facts, Usage
from collector_svc.processors.cost.built_in import LIST_UNITS
from collector_svc.processors.cost.price_book import PriceBook

THEIR_NAMES = {
    LIST_UNITS[unit["price_key"]][0]: name
    for name, unit in unit_data.items()
    if unit["price_key"] in LIST_UNITS
}
MOMENTS = [datetime(2025, 3, 1, 3, tzinfo=UTC), datetime(2026, 12, 1, 12, tzinfo=UTC)]
CONTEXTS = {"": None, "batch": {"processing": "batch"}, "flex": {"service_tier": "flex"}}
CONTEXTS |= {"priority": {"service_tier": "priority"}, "fast": {"service_tier": "fast", "speed": "fast"}}


def prices_of(model):
    own = [each.prices for each in model.prices] if isinstance(model.prices, list) else [model.prices]
    return own + [variant.prices for variant in model.price_variants or ()]


def any_counts(chance):
    """Every unit at once, each part within its whole."""
    leaves = {name: chance.randrange(1, chance.choice([30, 90_000])) for name in THEIR_NAMES}
    dimensions = {name: unit_data[theirs]["dimensions"].items() for name, theirs in THEIR_NAMES.items()}
    return {
        name: sum(n for part, n in leaves.items() if dimensions[name] <= dimensions[part]) for name in leaves
    }


def test_every_unit_that_the_list_prices_is_known():
    models = (model for provider in providers for model in provider.models)
    keys = {key for model in models for each in prices_of(model) for key, rate in vars(each).items() if rate}
    assert keys <= {*LIST_UNITS, "requests_kcount"}


@pytest.mark.parametrize("provider", providers, ids=lambda provider: provider.id)
def test_each_entry_costs_what_the_list_says_when_its_seller_serves_it(provider):
    book, chance, compared = PriceBook(None), random.Random(provider.id), 0
    for entry in provider.models:
        name = getattr(getattr(entry.match, "or_", [entry.match])[0], "equals", entry.id)
        model = provider.find_model(name.lower(), all_providers=providers)
        for tier in (CONTEXTS if model.price_variants else [""]) if model else ():
            moment, counts = chance.choice(MOMENTS), any_counts(chance)
            facts = Facts(b"", b"", int(moment.timestamp()) * 10**9, 0, provider=provider.id)
            facts.request_model, facts.service_tier = name, tier
            theirs = model.calc_price(
                TheirUsage(**{THEIR_NAMES[name]: count for name, count in counts.items()}),
                provider,
                genai_request_timestamp=moment,
                price_context=CONTEXTS[tier],
            )
            _, price = book.find(facts, 0)
            if price is None:  # an entry with no prices may have been delisted
                assert theirs.total_price == 0 and "free" not in model.id, entry.id
                continue
            assert price.of(Usage.of(counts), True) == pytest.approx(float(theirs.total_price), abs=1e-9), (
                entry.id
            )
            compared += 1
    assert compared >= 0.75 * len(provider.models)
