"""`report changes`. gpt-4o costs $2.50 a million for input, $1.25 for cached input and $10 for output."""

import csv
import random
import time
from decimal import Decimal

import pytest

from tests.archive.harness import DAY, HOUR
from tests.support.spans import SECOND, START, chat

SECOND_DAY = ("--since", "2026-09-22", "--until", "2026-09-23")
CACHED = "gen_ai.usage.cache_read.input_tokens"


def calls(day, count=10, model="gpt-4o", tokens=(10_000, 100), cached=8000, more=None):
    given = {CACHED: cached} | (more or {})
    return [chat(given, model=model, tokens=tokens, start=day * DAY, end=day * DAY + 1) for _ in range(count)]


def moved(archive, *options):
    rows = archive.json("report", "changes", *(options or SECOND_DAY))
    return {row["cause"]: row["change"] for row in rows if row["change"]}


@pytest.mark.parametrize(
    ("later", "changes"),
    [
        ({}, {}),
        ({"count": 15}, {"volume": 0.08}),
        ({"count": 0}, {"volume": -0.16}),
        ({"model": "gpt-4o-mini"}, {"model mix": -0.1504}),
        ({"tokens": (20_000, 100), "cached": 16_000}, {"prompt length": 0.15}),
        ({"cached": 0}, {"cache hits": 0.1}),
        ({"tokens": (10_000, 400)}, {"output length": 0.03}),
        ({"more": {"collector.usage.web_searches": 1}}, {"other usage": 0.1}),
        ({"more": {"gen_ai.usage.cost": 0.02}}, {"price": 0.04}),
        ({"tokens": (9000, 100), "cached": 0}, {"prompt length": -0.015, "cache hits": 0.09}),
    ],
)
def test_each_change_is_put_down_to_its_cause(imported, later, changes):
    imported.add(*calls(0), *calls(1, **later))
    assert moved(imported) == changes


def test_a_prompt_that_lost_its_caching_is_found_by_its_version(imported):
    for version, cached in (("v1", 8000), ("v2", 0)):
        more = {"prompt.version": version}
        imported.add(*calls(0, more=more), *calls(1, cached=cached, more=more))
    rows = imported.json("report", "changes", *SECOND_DAY, "--by", "prompt_version")
    assert [tuple(row.values()) for row in rows if row["change"]] == [
        ("v2", "cache hits", 0.1, "gpt-4o", "share of input from the cache", 0.8, 0)
    ]


def test_your_own_prices_weigh_the_causes(imported, tmp_path):
    (tmp_path / "prices.yaml").write_text(
        "version: deal\nmodels: [{match: home-made, input: 1, cache_read: 0.5, output: 1}]"
    )
    imported.configure({"processors": {"cost": {"prices": "prices.yaml"}}})
    imported.add(*calls(0, model="home-made"), *calls(1, model="home-made", cached=0))
    assert moved(imported) == {"cache hits": 0.04}


def test_a_time_ago_and_a_month_are_set_against_the_period_before(imported):
    today = (time.time() - START / SECOND - HOUR) / DAY
    imported.add(*calls(today - 2, 7), *calls(today - 1), *calls(today, 15))
    assert moved(imported, "--since", "1d") == {"volume": 0.08}
    imported.add(*calls(-52, 1), *calls(-51, 2), *calls(0, 3))  # 31 July, 1 August and 21 September
    assert moved(imported, "--month", "2026-09") == {"volume": 0.016}
    assert "--since 1d" in imported.fails("report", "changes")


@pytest.mark.parametrize("seed", range(3))
def test_the_parts_add_up_exactly_before_and_after_retention(imported, machine, seed):
    chance = random.Random(seed)
    for day in (0, 1):
        for model in chance.sample(["gpt-4o", "gpt-4o-mini", "gpt-4.1", "o3", "home-made"], 4):
            tokens = chance.randint(2000, 90_000), chance.randint(0, 999)
            imported.add(*calls(day, chance.randint(1, 9), model, tokens, chance.randint(0, 2000)))
    before, after = (Decimal(str(row["cost"])) for row in imported.json("report", "spend", "--by", "day"))
    output = imported.ok("report", "changes", *SECOND_DAY, "--format", "csv")
    assert sum(Decimal(row["change"]) for row in csv.DictReader(output.splitlines())) == after - before
    machine.wait(60 * DAY)
    assert imported.ok("report", "changes", *SECOND_DAY, "--format", "csv") == output


def test_the_table_and_the_page_show_it_and_keep_names_as_text(imported, tmp_path):
    more = {"app.feature": "=<b>x"}
    imported.add(*calls(0, more=more), *calls(1, cached=0, more=more))
    report = ("report", "changes", *SECOND_DAY, "--by", "app.feature")
    assert "cache hits $0.100000 gpt-4o" in " ".join(imported.ok(*report).split())
    assert "'=<b>x" in imported.ok(*report, "--format", "csv")
    page = imported.ok(*report, "--format", "html")
    assert "<svg" in page and "80.0%" in page and "<b>" not in page
