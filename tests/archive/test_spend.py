"""The record of each call, the daily totals that outlive it, other prices, and budgets."""

import json
from datetime import datetime, timedelta

import pytest

from collector_svc.reports import budgets
from tests.archive.harness import DAY, HOUR, run
from tests.support.offline import Processed
from tests.support.spans import chat, request, span

CACHED = {"gen_ai.usage.cache_read.input_tokens": 400}
TEAMS = {
    "processors": {
        "cost": {"group_by": ["app.team"]},
        "redaction": {"fields": {"app.team": "retain"}},
        "redaction/archive": {"fields": {"app.team": "retain"}},
    }
}
MODELS = ("gpt-4o", "gpt-4o-mini", "home-made")


def traffic(days=(0, 1)):
    """The test spans start on 21 September 2026."""
    return [
        each
        for day in days
        for n in range(6)
        for each in run(
            {"app.team": ("sales", "support")[n % 2], "user.id": f"customer-{n}", "session.id": f"chat-{n}"},
            call={"model": MODELS[n % 3], "tokens": (1000 + 7 * n, 100 + n), **CACHED},
            start=day * DAY,
            end=day * DAY + 1,
        )
    ]


def test_a_sampled_out_call_has_its_whole_record(imported):
    imported.configure({"processors": {"sampling": {"probability": 0, "first_per_deployment": 0}}})
    more = {
        "gen_ai.usage.reasoning.output_tokens": 30,
        "gen_ai.usage.cache_creation.input_tokens": 50,
        "collector.usage.web_searches": 2,
        "openai.response.service_tier": "flex",
        "gen_ai.response.id": "chatcmpl-Bx81Qm",
    }
    imported.add(*run({"session.id": "chat-77"}, call=CACHED | more))
    (call,) = imported.json("query", "FROM calls")
    assert imported.sql("SELECT count(*) FROM spans") == [(0,)]
    assert call["session"] == imported.ok("hash", "chat-77").strip()
    assert call["price_version"].startswith("genai-prices:")
    wanted = {"cache_read_tokens": 400, "cache_write_tokens": 50, "reasoning_tokens": 30, "web_searches": 2}
    wanted |= {
        "pages": 0,
        "service_tier": "flex",
        "response_id": "chatcmpl-Bx81Qm",
        "cost_source": "computed",
    }
    assert wanted.items() <= call.items()


def test_a_response_id_from_inside_hidden_content_is_kept_only_in_a_providers_form(imported):
    answers = [
        {"id": each, "usage": {"prompt_tokens": 9, "completion_tokens": 5}}
        for each in ("msg_01Ab", "order-of-Tibbles")
    ]
    imported.add(*(span({"output.value": json.dumps(each | {"model": "gpt-4o"})}) for each in answers))
    assert imported.sql("SELECT response_id FROM calls ORDER BY 1") == [("msg_01Ab",), (None,)]


@pytest.mark.parametrize("by", ["model", "app.team", "day", "service,provider"])
def test_spend_is_the_same_after_retention_has_cut_into_the_month(imported, machine, by):
    imported.configure(TEAMS)
    imported.add(*traffic([0]))
    machine.wait(20 * DAY)
    imported.add(*traffic([0, 1]))
    before = imported.json("report", "spend", "--by", by, "--since", "2026-09-21")
    for runs in (12, 0):
        machine.wait(16 * DAY)
        result = imported.call(["report", "spend", "--by", by, "--since", "2026-09-21", "--format", "json"])
        assert (json.loads(result.out), result.err) == (before, "")
        assert imported.sql("SELECT count(*) FROM runs") == [(runs,)]


def test_totals_name_no_person_and_go_after_spend_retention(imported, machine):
    imported.configure(TEAMS)
    spans = traffic()
    imported.add(*spans)
    ((total,),) = imported.sql("SELECT sum(cost) FROM calls")
    machine.wait(399 * DAY)
    (row,) = imported.json("report", "spend", "--by", "actor")
    assert (row["actor"], row["cost"]) == ("(expired)", pytest.approx(total))
    assert imported.sql("SELECT sum(calls), sum(cache_read_tokens) FROM spend") == [(12, 4800)]
    on_disk = imported.everything()
    assert b"hash:" not in on_disk and not any(each.trace_id.hex().encode() in on_disk for each in spans)
    machine.wait(2 * DAY)
    assert imported.json("report", "spend") == []


@pytest.mark.parametrize("erase", [False, True])
def test_a_call_that_comes_again_or_expires_later_is_in_the_totals_once(imported, machine, erase):
    spans = run({"user.id": "customer-1"})
    imported.add(*spans)
    machine.wait(10 * DAY)
    imported.add(*spans, chat(parent=spans[0], tokens=(2000, 200)))
    before = imported.json("report", "spend")
    assert before[0]["calls"] == 2
    machine.wait(25 * DAY)
    assert imported.json("report", "spend") == before
    if erase:
        assert imported.json("subject", "erase", "customer-1")["runs"] == 1
        assert imported.json("report", "spend") == before
    machine.wait(10 * DAY)
    imported.clean_up()
    imported.add(*spans)
    assert imported.json("report", "spend") == before
    machine.wait(40 * DAY)
    assert imported.json("report", "spend") == before


@pytest.mark.files_only
def test_lost_summaries_are_warned_of_for_as_long_as_the_totals_lack_them(imported, machine):
    imported.add(*traffic())
    imported.files("runs")[0].unlink()
    for days, is_warned in ((0, True), (100, True), (310, False)):
        machine.wait(days * DAY)
        assert ("may be incomplete" in imported.call(["report", "spend"]).err) == is_warned


def test_a_report_says_when_its_period_reaches_past_its_data(imported, machine):
    imported.add(*traffic())

    def warning(*words):
        return imported.call(["report", *words]).err

    assert warning("--since", "2026-09-21", "--until", "2026-09-23") == ""
    assert "begins at 2026-09-21" in warning("spend", "--month", "2026-09")
    assert "ends on 2026-09-22" in warning("errors", "--month", "2026-09")
    machine.wait(30 * DAY + HOUR)
    assert "passed the archive's retention" in warning("slo")
    assert "daily totals, which are left out" in warning("spend", "--since", "2026-09-21T12:00")
    assert warning("spend") == ""


PRICES = """
version: offer
models:
  - {match: gpt-4o, input: 2, cache_read: 0.5, output: 8, per_request: 0.001,
     tiers: [{above: 128000, input: 4, cache_read: 1, output: 16}]}
  - {match: gpt-4o, since: 2026-09-22, input: 1, output: 4}
  - {match: home-made, input: 0.1, output: 0.2}
"""


def test_other_prices_give_what_the_service_would_have_charged_and_change_nothing(
    imported, machine, tmp_path
):
    (tmp_path / "offer.yaml").write_text(PRICES)
    spans = [*traffic(), *(chat(model="gpt-4o", tokens=(n, 10)) for n in (127_000, 128_000, 128_001))]
    imported.add(*spans)
    charged = Processed([request(*spans)], {"processors": {"cost": {"prices": str(tmp_path / "offer.yaml")}}})
    recorded = imported.json("report", "spend")
    for _ in ("from calls", "from daily totals"):
        result = imported.call(["report", "spend", "--prices", tmp_path / "offer.yaml", "--format", "json"])
        rows = json.loads(result.out)
        assert {row["model"]: row["repriced_cost"] for row in rows} == {
            model: pytest.approx(charged.metric("collector_cost_usd_total", model=model), abs=1e-11)
            for model in MODELS
        }
        assert "4 calls have no price in the file" in result.err
        assert (
            [{key: row[key] for key in recorded[0]} for row in rows]
            == recorded
            == imported.json("report", "spend")
        )
        machine.wait(31 * DAY)


def test_other_multipliers_scale_what_was_recorded_at_the_lists_price(imported, machine, tmp_path):
    def repriced(*multipliers):
        (offer := tmp_path / "offer.yaml").write_text(json.dumps({"multipliers": multipliers}))
        result = imported.call(["report", "spend", "--prices", offer, "--format", "json"])
        return {
            row["model"]: row["repriced_cost"] / row["cost"] for row in json.loads(result.out)
        }, result.err

    imported.add(
        chat(model="gpt-4o"), chat(model="gpt-4o-mini"), chat({"gen_ai.usage.cost": 1.0}, model="o3")
    )
    discount, premium = (
        {"provider": "openai", "factor": 0.9},
        {"provider": "openai", "factor": 2, "match": "*-mini"},
    )
    for _ in ("from calls", "from daily totals"):
        assert repriced(discount, premium)[0] == pytest.approx({"gpt-4o": 0.9, "gpt-4o-mini": 1.8, "o3": 1})
        shares, said = repriced(discount, premium | {"address": "eu.*"})
        assert shares == pytest.approx({"gpt-4o": 0.9, "gpt-4o-mini": 0.9, "o3": 1})
        assert "1 calls are priced without the multipliers" in said and "1 calls were not recorded at" in said
        machine.wait(31 * DAY)
    (tmp_path / "offer.yaml").write_text("multipliers: [{provider: opnai, factor: 0.5}]")
    assert "opnai, is not in" in imported.fails("report", "spend", "--prices", tmp_path / "offer.yaml")


def test_budgets_show_the_months_spend_and_where_it_is_heading(imported, monkeypatch):
    limits = {"app.team": {"sales": "$25", "support": 4, "legal": 100}}
    imported.configure(TEAMS)
    imported.configure({"processors": {"cost": {"budgets": limits}}})
    dollar = {"model": "gpt-4o", "tokens": (400_000, 0)}
    runs = [
        run({"app.team": team}, call=dollar, start=day * DAY)
        for team in ("sales", "support")
        for day in range(-30, 1)
    ]
    imported.add(*(each for spans in runs for each in spans))
    monkeypatch.setattr(budgets, "now", lambda: datetime(2026, 9, 22))
    rows = imported.json("report", "budgets")
    assert [(row["value"], row["spent"], row["projected"], row["status"]) for row in rows] == [
        ("legal", 0, 0, "within"),
        ("sales", 21, 30, "heading over"),
        ("support", 21, 30, "over"),
    ]
    assert imported.json("report", "budgets", "--month", "2026-08")[1]["projected"] == 10
    assert "Budgets for 2026-09" in imported.ok("report")


def test_a_projection_counts_the_archives_first_day(imported, monkeypatch):
    imported.configure(TEAMS)
    imported.configure({"processors": {"cost": {"budgets": {"app.team": {"sales": 5}}}}})
    imported.add(*run({"app.team": "sales"}, call={"model": "gpt-4o", "tokens": (400_000, 0)}))
    ((first,),) = imported.sql("SELECT min(start_time) FROM calls")
    present = datetime.fromisoformat(first).replace(tzinfo=None) + timedelta(days=2)
    monkeypatch.setattr(budgets, "now", lambda: present)
    (row,) = imported.json("report", "budgets")
    assert row["projected"] == pytest.approx(1 + (datetime(2026, 10, 1) - present) / timedelta(days=2))


def test_a_hashed_customers_budget_and_spend_meet_under_one_label(start_service, backend):
    cost = {"group_by": ["app.customer"], "budgets": {"app.customer": {"acme-corp": 50}}}
    processors = {"cost": cost, "redaction": {"fields": {"app.customer": "hash"}}}
    service = start_service(processors=processors, exporters=backend.exporter())
    service.send(request(chat({"app.customer": "acme-corp"}), chat({"app.customer": "other"})))
    service.wait_for_metric("collector_cost_usd_total", 0.0004)
    limit, spent = (
        [each for each in service.samples() if each.name == f"collector_budget_{name}"]
        for name in ("usd", "spend_usd_total")
    )
    assert [(each.labels, each.value) for each in spent] == [(limit[0].labels, pytest.approx(0.00021))]
    assert limit[0].value == 50 and "acme" not in service.metrics_text()


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"app.team": {"a": 5}}, "add app.team to group_by"),
        ({"service.name": {"a": "1,500"}}, "no separator"),
    ],
)
def test_a_budget_that_cannot_work_is_refused(imported, limits, message):
    imported.configure({"processors": {"cost": {"budgets": limits}}})
    assert message in imported.fails("validate")


def test_a_member_of_a_json_attribute_and_the_session_are_groupings(imported):
    fields = {"fields": {"metadata#plan": "retain"}}
    imported.configure(
        {
            "processors": {
                "cost": {"group_by": ["metadata#plan"]},
                "redaction": fields,
                "redaction/archive": fields,
            }
        }
    )
    spans = [
        each
        for plan in ("pro", "pro", "free")
        for each in run({"metadata": json.dumps({"plan": plan, "note": "Tibbles"}), "session.id": plan})
    ]
    imported.add(*spans)
    assert [
        (row["metadata#plan"], row["calls"])
        for row in imported.json("report", "spend", "--by", "metadata#plan")
    ] == [
        ("pro", 2),
        ("free", 1),
    ]
    assert (
        imported.json("report", "spend", "--by", "session.id")[0]["session.id"]
        == imported.ok("hash", "pro").strip()
    )
    measured = Processed([request(*spans)], imported.config | {"exporters": None})
    assert measured.metric("collector_cost_usd_total", metadata_plan="pro") == pytest.approx(0.00042)


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({"metadata#plan": "retain"}, "metadata#note"),
        ({"app.*": "retain", "app.data": "redact"}, "app.data#plan"),
    ],
)
def test_a_hidden_member_cannot_become_a_label(imported, fields, key):
    imported.configure({"processors": {"cost": {"group_by": [key]}, "redaction": {"fields": fields}}})
    assert "the field schema hides it" in imported.fails("validate")


def test_the_report_and_the_metric_agree_on_which_runs_failed(imported):
    retried = run(call={"error": "Error code: 429"})
    retried.append(chat(parent=retried[0], start=0.6, end=0.9))
    poor_then_broken = run(call={"eval_score": 0.1})
    poor_then_broken.append(chat(parent=poor_then_broken[0], start=0.6, end=0.9, error="Error code: 500"))
    spans = [*run(), *run(call={"eval_score": 0.1}), *retried, *poor_then_broken]
    imported.add(*spans)
    assert imported.json("report", "errors")[0]["error_rate"] == 0.25
    assert {row["slo"]: row["actual"] for row in imported.json("report", "slo")}["errors"] == 0.25
    count = Processed([request(*spans)]).metric
    assert count("collector_run_duration_seconds_count") == 4
    assert count("collector_run_duration_seconds_count", error_category="provider_error", recovered="") == 1


def test_a_key_that_spend_is_attributed_by_is_no_short_name(imported):
    shown, cost = {"fields": {"tier": "retain"}}, {"group_by": ["tier"], "budgets": {"tier": {"gold": 1}}}
    imported.configure({"processors": {"cost": cost, "redaction": shown, "redaction/archive": shown}})
    imported.add(*run({"tier": "gold"}))
    assert [row["spent"] for row in imported.json("report", "budgets", "--month", "2026-09")] == [0.00021]
