"""Bills as providers and spreadsheets save them, and the causes that are given for gaps."""

import json
from datetime import date
from decimal import Decimal

import pytest

from collector_svc.reports.bills.bill import BillOptions, read_bill
from collector_svc.reports.bills.model_names import model_in, model_key
from collector_svc.settings.errors import UserError
from tests.archive.harness import DAY, Imported
from tests.support.spans import chat

FIRST, SECOND = date(2026, 12, 2), date(2026, 12, 13)
GPT_4O = model_key("gpt-4o")
AMOUNTS = {(FIRST, GPT_4O): Decimal("1234.5"), (SECOND, GPT_4O): Decimal("-0.25")}


def read(tmp_path, text, encoding="utf-8", **reading):
    (tmp_path / "bill.csv").write_bytes(text.encode(encoding))
    return {
        key: each.cost
        for key, each in read_bill(tmp_path / "bill.csv", BillOptions(**reading)).charges.items()
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "date,model,cost\n2026-12-02,gpt-4o,1234.5\n2026-12-13,gpt-4o,-0.25",
        'Usage für Dezember\r\n\r\nDate,Model,Cost (USD),\r\n12/2/2026,GPT-4o,"$1,234.50",\r\n,,,\r\n'
        '12/13/2026,GPT-4o,($0.25),\r\nTotal,,"$1,234.25",\r\nPrices exclude tax\r\n',
        "sep=;\nDay;Model;Amount\n02.12.2026;gpt-4o;1.234,50\n13.12.2026;gpt-4o;-0,25\n;;1.234,25\n",
        "usage_date_utc\tmodel\tcost_usd\tlist_price_usd\n2 Dec 2026\tgpt-4o\t1\xa0234,5\t9\n46369\tgpt-4o\t0,25-\t9\n",
        "start_time,start_time_iso,amount_value,amount_currency,line_item\n"
        '1796169600,2026-12-02T00:00:00,1234,usd,"gpt-4o-2024-08-06, input"\n'
        '1796169600,2026-12-01T16:00:00-08:00,5E-1,usd,"batch api | gpt-4o-2024-08-06, cached input"\n'
        '1796256000,2026-12-03T00:00:00,,,\n1797120000,2026-12-13T00:00:00+00:00,-.25,usd,"gpt-4o, output"\n',
        "timestamp|model|cost\n1796169600|openai/gpt-4o|1234.5\ntimestamp|model|cost\n20261213|gpt-4o|-0.25\n",
    ],
)
def test_a_bill_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == AMOUNTS


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("01/02/2026,m,1.5", r"bill.csv:2: .01/02/2026. may be 1 February or 2 January; give --date-order"),
        ("13/02/2026,m,1.5\n02/13/2026,m,1.5", "has the day first, but"),
        ("2026-02-01,m,1.234", "may be 1.234 or 1234; give --decimal-mark"),
        ('2026-02-01,m,1.5\n2026-02-01,m,"1,5"', "another decimal mark"),
        ("2026-02-01,m,1,234.50", "4 cells, where the header has 3"),
        ("2026-02-01,m,€1.50", "not in US dollars|not a number"),
        ("2026-02-01,m,1.50 CAD", "not in US dollars"),
        ("2026-02-01,m,lots", "is not a number"),
        ("26-09-21,m,1.5", "dmy, mdy or ymd"),
        ("2026-02,m,1.5", "must be by day"),
        ("2026-02-30,m,1.5", "is not a whole date"),
        ("2026-02-01,m,1.5\n,n,2.5", "has no date"),
        ("2026-02-01,m,1.5\n2026-02-02,m", "2 cells"),
        ('2026-02-01,"m,1.5\n2026-02-02,m,1.5', "cells"),
        ("", "no line with a date"),
    ],
)
def test_what_is_unclear_in_a_bill_is_asked(tmp_path, lines, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, f"date,model,cost\n{lines}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start_date,end_date,model,cost\n2026-12-01,2026-12-31,m,1.5", "must be by day"),
        ("All amounts in EUR\ndate,model,cost\n2026-12-01,m,1.5", "not in US dollars"),
        ("date,model,cost,Currency,Billing currency\n2026-12-01,m,1.5,EUR,EUR", "not US dollars"),
    ],
)
def test_a_bill_by_month_or_in_another_currency_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_only_real_totals_are_left_out_and_a_wrong_one_is_reported(tmp_path):
    lines = [
        "2026-12-02,ft:gpt-4o:acme:sum-tickets,1.5",
        "2026-12-02,embed-3 total tokens,2",
        "2026-12-02,,3.5",
    ]
    text = "\n".join(["date,model,cost", *lines, "2026-12-02,Total,3.5", ",gpt-4o Total,1.5"])
    assert sorted(read(tmp_path, text).values()) == [1.5, 2]
    assert read_bill(tmp_path / "bill.csv", BillOptions()).warnings == []
    read(tmp_path, "\n".join(["date,model,cost", *lines, "Total,,999"]))
    assert "add up to 3.5" in read_bill(tmp_path / "bill.csv", BillOptions()).warnings[0]


def test_local_days_stay_as_written_and_repeated_requests_count_once(tmp_path):
    lines = [f'2026-12-02T00:00:00+01:00,"gpt-4o, {kind}",1.5,24' for kind in ("input", "output")]
    assert read(tmp_path, "\n".join(["date,line_item,cost,requests", *lines])) == {(FIRST, GPT_4O): 3}
    bill = read_bill(tmp_path / "bill.csv", BillOptions())
    assert bill.charges[FIRST, GPT_4O].requests == 24 and "not UTC" in bill.warnings[0]


def test_the_user_can_answer_each_question(tmp_path):
    text = "Tag;Modell;Netto;Brutto\n02/12/2026;gpt-4o;1.234;1.468\n"
    with pytest.raises(UserError, match=r"--date-column\. It has: Tag, Modell"):
        read(tmp_path, text)
    with pytest.raises(UserError, match="could be in cost and amount"):
        read(tmp_path, "date,model,cost,amount\n")
    columns = {"date": "tag", "model": "Modell", "cost": "Netto"}
    assert read(tmp_path, text, columns=columns, date_order="dmy", decimal_mark=",") == {
        (FIRST, GPT_4O): 1234
    }


def test_one_model_has_one_key_and_two_have_two():
    same = [
        "Claude Sonnet 3.5",
        "us.anthropic.claude-3-5-sonnet-20241022-v2:0",
        "anthropic/claude-3.5-sonnet",
    ]
    assert len({model_key(model_in(each)) for each in same}) == 1
    others = [
        "gpt-4",
        "gpt-4o",
        "gpt-4o-mini",
        "gpt-4.1",
        "gpt-4.1-mini",
        "o1",
        "o3",
        "claude-opus-4-5",
        "claude-opus-5-4",
    ]
    assert len(set(map(model_key, others))) == len(others)


@pytest.fixture(scope="module")
def books(tmp_path_factory, store):
    """From 21 September, three days of $0.035265 for gpt-4o, and one call of each other kind."""
    archive = Imported(tmp_path_factory.mktemp("books"), {"exporters": {"archive": store()}})
    nothing_cached = {"gen_ai.usage.cache_read.input_tokens": 0}
    calls = [
        chat(nothing_cached, model="gpt-4o", tokens=tokens, start=day * DAY, end=day * DAY + 1)
        for day in range(3)
        for tokens in ((1003, 211), (7019, 1310))
    ]
    anthropic = chat({"gen_ai.provider.name": "anthropic"}, model="claude-sonnet-4-5")
    archive.add(*calls, anthropic, chat(model="ft-7"), chat({"openai.response.service_tier": "ultrafast"}))
    return archive


def reconciled(books, tmp_path, amounts, *options, more="2026-09-21,gpt-4o-mini,0.00021\n", header=""):
    lines = [f"2026-09-{21 + day},gpt-4o,{amount}\n" for day, amount in enumerate(amounts)]
    (tmp_path / "bill.csv").write_text(f"date,model,cost{header}\n{''.join(lines)}{more}")
    result = books.call(["report", "reconcile", tmp_path / "bill.csv", "--format", "json", *options])
    return result.code or 0, [row["cause"] for row in json.loads(result.out) if row["gap"]], result.err


@pytest.mark.parametrize(
    ("amounts", "causes"),
    [
        (["0.035265"] * 3, []),
        (["0.035265", "0.041112", "0.035265"], ["traffic that never reached us"]),
        (["0.035265", "0.035265", "0.041112"], ["traffic that never reached us"]),
        (["0.028212"] * 3, ["a different rate (-20.0%)"] * 3),
        (["0.035265", "0.038307", "0.038307"], ["a different rate (+8.6%)"] * 2),
        (["0.035265", "0.035265", "0.035265", "0.5"], ["a day that the archive does not reach"]),
        (["0.030648", "0.039882", "0.035265"], ["calls that the bill puts on another day"] * 2),
    ],
)
def test_a_gap_gets_its_cause_from_amounts_alone(books, tmp_path, amounts, causes):
    code, given, _ = reconciled(books, tmp_path, amounts)
    assert ([each.partition(";")[0] for each in given], code) == (causes, int(bool(causes)))


def test_a_bills_counts_tell_lost_calls_from_a_rate(books, tmp_path):
    _, causes, _ = reconciled(
        books, tmp_path, ["0.041112,2", "0.0528975,3", "0.0046175,1"], header=",requests"
    )
    assert causes == [
        "a different rate (+16.6%)",
        "traffic that never reached us (calls: 1 more on the bill)",
        "calls that are not on this bill (calls: 1 fewer there)",
    ]


def test_unpriced_and_estimated_calls_are_named_and_other_providers_left_out(books, tmp_path):
    more = "2026-09-21,ft-7,0.02\n2026-09-21,gpt-4o-mini,0.00063\n"
    _, causes, notes = reconciled(books, tmp_path, ["0.035265"] * 3, more=more)
    assert causes == ["unpriced calls (1)", "estimated calls (1)"]
    assert "$0.004500 with anthropic is left out" in notes


def test_the_tolerance_sets_the_exit_code_and_rounding_is_no_gap(books, tmp_path):
    amounts = ["0.035265", "0.036265", "0.035265"]
    assert [reconciled(books, tmp_path, amounts, *each)[0] for each in ([], ["--tolerance", "0.5%"])] == [
        0,
        1,
    ]
    assert reconciled(books, tmp_path, ["0.04"] * 3, more="2026-09-21,gpt-4o-mini,0.00\n")[:2] == (0, [])
    assert "takes a percentage" in books.fails(
        "report", "reconcile", tmp_path / "bill.csv", "--tolerance", "1"
    )


def test_many_coarse_lines_cannot_hide_a_gap_and_tax_is_no_traffic(books, tmp_path):
    more = "2026-09-21,gpt-4o,0.00\n" * 100 + "2026-09-21,gpt-4o-mini,0.00\n2026-09-21,VAT,0.02\n"
    code, causes, _ = reconciled(books, tmp_path, ["0.30", "0.04", "0.04"], more=more)
    assert code == 1 and "not for a model" in causes[0] and "rounding of 101 lines" in causes[1]


def test_a_bill_with_no_models_is_compared_by_day_once_its_provider_is_known(books, tmp_path):
    (tmp_path / "bill.csv").write_text("date,amount\n2026-09-21,0.035475\n")
    assert "--provider" in books.fails("report", "reconcile", tmp_path / "bill.csv")
    (row,) = books.json("report", "reconcile", tmp_path / "bill.csv", "--provider", "OpenAI")
    assert (row["model"], row["calls"], row["gap"]) == ("(all)", 4, 0)
