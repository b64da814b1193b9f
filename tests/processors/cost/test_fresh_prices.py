"""A newer list, and multipliers on it."""

import json

import pytest

from collector_svc.processors.cost.price_book import PriceBook
from collector_svc.settings.errors import UserError
from tests.support.offline import processed
from tests.support.spans import chat

COST, ESTIMATED = "gen_ai.usage.cost", "collector.cost.estimated"


def a_list(**prices):
    model = {
        "id": "gpt-9",
        "match": {"equals": "gpt-9"},
        "prices": {"input_mtok": 2, "output_mtok": 10} | prices,
    }
    model["price_comments"] = "Checked on 2027-03-04. These rates apply through 2027-12-31."
    return json.dumps(
        [{"id": "openai", "name": "OpenAI", "api_pattern": "https://api.openai.com", "models": [model]}]
    )


def test_a_newer_list_prices_a_new_model_and_says_its_age(tmp_path):
    (tmp_path / "data.json").write_text(a_list())
    call = chat(model="gpt-9")
    left = processed(call, cost={"price_list": str(tmp_path / "data.json")}).of(call)
    assert (left[COST], left.get(ESTIMATED)) == (0.003, None)
    assert "as of 2027-03-04" in PriceBook(None, a_list().encode()).describe()


@pytest.mark.parametrize("text", ["", "[]", "<html>", '{"a": 1}', "[1]", '[{"id": "openai"}]'])
def test_a_file_that_is_no_list_is_refused(tmp_path, text):
    (tmp_path / "data.json").write_text(text)
    with pytest.raises(UserError, match="is not a price list"):
        processed(chat(), cost={"price_list": str(tmp_path / "data.json")})


@pytest.mark.parametrize(
    ("multipliers", "factor", "mark"),
    [
        ("[{provider: OpenAI, factor: 0.9}]", 0.9, "region_unpriced"),
        ("[{provider: openai, factor: 0.9}, {provider: openai, address: eu.*, factor: 1.1}]", 0.99, None),
        ("[{provider: openai, match: gpt-5*, factor: 2}]", 1, "region_unpriced"),
        ("[{provider: aws.bedrock, factor: 0.9}]", 1, "region_unpriced"),
    ],
)
def test_every_multiplier_that_fits_scales_the_lists_price(tmp_path, multipliers, factor, mark):
    (tmp_path / "prices.yaml").write_text(f"multipliers: {multipliers}")
    call = chat({"server.address": "eu.api.openai.com"})
    left = processed(call, cost={"prices": str(tmp_path / "prices.yaml")}).of(call)
    assert (left[COST], left.get(ESTIMATED)) == (pytest.approx(0.00021 * factor), mark)


def test_a_multiplier_is_for_who_served_the_call_and_must_name_a_listed_provider(tmp_path):
    call, cost = chat({"server.address": "x.openai.azure.com"}), {"prices": str(tmp_path / "prices.yaml")}
    (tmp_path / "prices.yaml").write_text("multipliers: [{provider: openai, factor: 0.5}]")
    assert processed(call, cost=cost).of(call)[COST] == 0.00021
    (tmp_path / "prices.yaml").write_text("multipliers: [{provider: opnai, factor: 0.5}]")
    with pytest.raises(UserError, match="opnai"):
        processed(call, cost=cost)


def test_a_whole_number_sent_as_a_float_has_its_budget():
    settings = {"group_by": ["team"], "budgets": {"team": {"42": 10}}}
    result = processed(chat({"team": 42.0}), cost=settings, redaction={"fields": {"team": "retain"}})
    assert result.metric("collector_budget_spend_usd_total", value="42") == 0.00021
