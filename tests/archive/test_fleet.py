"""Two sidecars at 10%, runs that cross both, and one archive that is killed on the way."""

import json

import pytest

from tests.support.fleet import CANARY, RATES, Fleet, close_the_month


def reconciled(fleet, path):
    result = fleet.commands.call(["report", "reconcile", path, "--format", "json", "--tolerance", "0%"])
    return result.code or 0, json.loads(result.out)


def test_the_fleet_closes_its_month_and_erases_a_person_in_one_place(tmp_path):
    with Fleet(tmp_path) as fleet:
        theirs = close_the_month(fleet.start())
        centre, provider, bill = fleet.commands, fleet.provider, tmp_path / "bill.csv"
        total = provider.write_bill(bill)

        code, rows = reconciled(fleet, bill)
        assert code == 0
        assert sum(row["calls"] for row in rows) == len(provider.calls) == 180
        assert sum(row["recorded"] for row in rows) == pytest.approx(total, abs=1e-9)
        assert {(row["gap"], row["cause"]) for row in rows} == {(0, "")}
        ((kept,),) = centre.sql("SELECT count(DISTINCT trace_id) FROM spans")
        assert 0 < kept < 25
        assert centre.sql("SELECT DISTINCT name, service, model_calls FROM runs") == [("answer", "shop", 2)]
        assert set(centre.sql("SELECT response_id, cache_read_tokens FROM calls")) == {
            (call["id"], call["tokens"][1]) for call in provider.calls
        }
        by_team = centre.json("report", "spend", "--by", "app.team")
        assert {row["app.team"]: row["calls"] for row in by_team} == {"sales": 90, "support": 90}
        everywhere = [fleet.centre, *fleet.sidecars]
        assert sum(each.metric("collector_cost_usd_total") for each in everywhere) == pytest.approx(
            total, abs=1e-9
        )
        assert CANARY.encode() not in centre.everything()

        unseen = provider.calls[0] | {"tokens": (1234, 0, 567)}
        provider.write_bill(bill, [*provider.calls, unseen])
        code, rows = reconciled(fleet, bill)
        assert code == 1
        assert [(row["model"], row["gap"], row["cause"]) for row in rows if row["gap"]] == [
            ("gpt-4o", 0.008755, "traffic that never reached us")
        ]

        provider.write_bill(bill, rates=RATES | {"gpt-4o-mini": ("0.15", "0.075", "0.75")})
        code, rows = reconciled(fleet, bill)
        assert code == 1
        assert {(row["model"], row["cause"].partition(" (")[0]) for row in rows if row["gap"]} == {
            ("gpt-4o-mini", "a different rate")
        }

        receipt = centre.json("subject", "erase", "customer-4")
        assert receipt["trace_ids"] == sorted(theirs)
        on_disk = centre.everything()
        assert not any(each.encode() in on_disk for each in theirs)
        assert centre.sql(
            "SELECT service, count(*), count(actor) FROM calls SEMI JOIN (FROM runs WHERE erased) USING (trace_id) "
            "GROUP BY 1 ORDER BY 1"
        ) == [("search", 10, 0), ("shop", 10, 0)]
        provider.write_bill(bill)
        assert reconciled(fleet, bill)[0] == 0
