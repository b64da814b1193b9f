"""Bills whose lines are named by a cloud, beside the calls that they are for."""

import json
from pathlib import Path

import pytest

from collector_svc.reports.bills.model_names import ModelFinder, model_in, model_key
from tests.archive.harness import Imported

BILLS = Path(__file__).parent / "bills"
UNMATCHED = "a line that matches no recorded model"


@pytest.fixture(scope="module")
def books(tmp_path_factory, store):
    archive = Imported(tmp_path_factory.mktemp("books"), {"exporters": {"archive": store()}})
    archive.ok("process", BILLS / "calls.jsonl", "--archive")
    return archive


@pytest.fixture
def reconcile(books, tmp_path):
    def call(text, *options, after=None):
        (tmp_path / "bill.csv").write_text(((BILLS / after).read_text() if after else "") + text)
        result = books.call(["report", "reconcile", tmp_path / "bill.csv", "--format", "json", *options])
        return result.code or 0, json.loads(result.out or "[]"), result.err

    return call


@pytest.mark.parametrize(
    ("name", "amounts"),
    [
        ("aws-cost-explorer.csv", [1.12, 1.5]),
        ("aws-cur.csv", [1.12, 1.5]),
        ("azure-cost-export.csv", [0.21, 0.56]),
        ("google-cloud-report.csv", [0.14, 0.55]),
        ("openrouter-daily.csv", [7.5]),
    ],
)
def test_a_clouds_bill_agrees_with_no_option(reconcile, name, amounts):
    code, rows, _ = reconcile("", after=name)
    assert code == 0
    assert sorted((row["billed"], row["recorded"], row["calls"]) for row in rows) == [
        (each, each, 10) for each in amounts
    ]


RECORDED = [
    "gpt-4o-2024-08-06",
    "gpt-5",
    "o3",
    "o3-mini",
    "text-embedding-3-small",
    "gemini-2.0-flash-001",
    "gemini-2.5-flash",
    "gemini-3-pro-preview",
    "claude-sonnet-4@20250514",
    "anthropic.claude-3-haiku-20240307-v1:0",
    "us.meta.llama3-1-70b-instruct-v1:0",
    "us.deepseek.r1-v1:0",
]


@pytest.mark.parametrize(
    ("line", "model"),
    [
        ("gpt 4o 0806 cached Inp regnl Tokens", "gpt-4o-2024-08-06"),
        ("GPT5 Inpt Glbl 1M Tokens", "gpt-5"),
        ("o3 mini 0131 Batch Outp Data Zone Tokens", "o3-mini"),
        ("o3 0416 Inp glbl Tokens", "o3"),
        ("text-embedding-3-small-glbl Tokens", "text-embedding-3-small"),
        ("Gemini 2.0 Flash Text Input - Predictions", "gemini-2.0-flash-001"),
        ("Gemini 2.5 Flash GA Image Input - Predictions", "gemini-2.5-flash"),
        ("Gemini 3.0 Pro Thinking Text Output - Predictions", "gemini-3-pro-preview"),
        ("Claude Sonnet 4 Usage - Input Tokens", "claude-sonnet-4@20250514"),
        ("APS4-Claude3Haiku-output-tokens", "anthropic.claude-3-haiku-20240307-v1:0"),
        ("USW2-Llama3-1-70B-input-tokens", "us.meta.llama3-1-70b-instruct-v1:0"),
        ("USE1-DeepSeek-R1-output-tokens", "us.deepseek.r1-v1:0"),
        ("gpt-4o-mini-0718-Inp-glbl Tokens", None),
        ("GPT 5 Nano Inpt Glbl 1M Tokens", None),
        ("gpt 5.9 Inp glbl Tokens", None),
        ("Gemini 2.5 Flash Lite Text Input - Predictions", None),
        ("Claude Sonnet 4.5 (Amazon Bedrock Edition)", None),
        ("USW2-Llama3-1-8B-input-tokens", None),
        ("USE1-BoxUsage:r5.large", None),
        ("gpt-4o-unheard, input", None),
        ("ft:gpt-4o-2024-08-06:acme::A1b2, input", None),
    ],
)
def test_a_line_is_for_the_model_with_the_longest_name_that_it_has_every_word_of(line, model):
    names = {model_key(each): each for each in RECORDED}
    assert names.get(ModelFinder(names).find(model_in(line), "")) == model


def test_a_line_that_matches_no_model_is_named_as_such(reconcile):
    line = (
        "12/15/2026,Usage,Foundry Models,Azure OpenAI,Zephyr 9 Inp glbl Tokens,1K,1,0.25,USD,sub-1,eastus2,\n"
    )
    code, rows, _ = reconcile(line, after="azure-cost-export.csv")
    assert code == 1
    assert [(row["model"], row["gap"], row["cause"]) for row in rows if row["gap"]] == [
        ("Foundry Models Azure OpenAI: Zephyr 9 Inp glbl Tokens", 0.25, UNMATCHED)
    ]


@pytest.mark.parametrize(
    ("after", "line"),
    [
        (
            "azure-cost-export.csv",
            "12/15/2026,Usage,Virtual Machines,,D2s v3,1 Hour,24,40,USD,sub-1,eastus2,",
        ),
        ("azure-cost-export.csv", "12/15/2026,Usage,Azure Cognitive Search,,S1 Unit,1 Hour,24,40,USD,s,e,"),
        ("google-cloud-report.csv", "2026-12-15,Cloud Run,A,CPU Allocation Time,B,9,second,40,0,0,0,40,40"),
        ("aws-cur.csv", "id4,,,Usage,2026-12-15T12:00:00Z,,USE1-BoxUsage:m5.large,1,USD,40,40,Amazon EC2"),
        ("aws-cur.csv", "id4,,,Tax,2026-12-15T12:00:00Z,,,1,USD,40,40,Amazon EC2"),
    ],
)
def test_other_services_are_left_out_and_said_to_be(reconcile, after, line):
    code, rows, notes = reconcile(line, after=after)
    assert (code, len(rows)) == (0, 2)
    assert "$40.000000 for other services is left out" in notes


def test_tax_on_a_model_is_not_its_price(reconcile):
    line = "id4,,,Tax,2026-12-15T00:00:00Z,,,1,USD,0.3,0.3,Claude Haiku 4.5 (Amazon Bedrock Edition)"
    _, rows, _ = reconcile(line, after="aws-cur.csv")
    ((model, gap, cause),) = [(row["model"], row["gap"], row["cause"]) for row in rows if row["gap"]]
    assert (model, gap) == ("Tax", 0.3) and "not for a model" in cause


def test_a_column_for_each_service_or_usage_type_is_read_as_lines(reconcile):
    header = "Service,Bedrock($),S3($),Claude Opus 9 (Amazon Bedrock Edition)($),Total costs($)"
    text = f"{header}\n2026-12-15,2.62,7,0.5,10.12\n"
    assert "--provider" in reconcile(f"{header}\n2026-12-15,2.62,7,,9.62\n")[0]
    _, rows, _ = reconcile(text, "--provider", "aws")
    assert [(row["calls"], row["gap"], row["cause"]) for row in rows] == [(20, 0, ""), (0, 0.5, UNMATCHED)]
    text = "Usage type,USE1-NovaPro-input-tokens($),USE1-NovaPro-output-tokens($)\n2026-12-15,0.8,0.32\n"
    assert [(row["billed"], row["gap"]) for row in reconcile(text)[1] if row["billed"]] == [(1.12, 0)]


def test_beside_a_column_of_models_a_service_is_the_users_own(reconcile):
    code, rows, _ = reconcile(
        "date,service,model,cost\n2026-12-15,shop,gpt-4o,3.5\n2026-12-15,mail,own-7,2\n"
    )
    assert code == 1 and ("own-7", UNMATCHED) in [(row["model"], row["cause"]) for row in rows]


@pytest.mark.parametrize("prefix", ["", "results."])
def test_anthropics_cost_api_is_in_cents_unless_the_user_says_otherwise(reconcile, prefix):
    def bill(*amounts):
        lines = zip(amounts, ("claude-sonnet-4-6", "claude-3-5-haiku-20241022"), strict=True)
        return f"starting_at,ending_at,{prefix}currency,{prefix}amount,{prefix}model\n" + "".join(
            f"2026-12-15T00:00:00Z,2026-12-16T00:00:00Z,USD,{amount},{model}\n" for amount, model in lines
        )

    for text, options in ((bill("450.0", "120.0"), []), (bill("4.5", "1.2"), ["--cost-unit", "dollars"])):
        code, rows, _ = reconcile(text, *options)
        assert (code, [row["billed"] for row in rows]) == (0, [1.2, 4.5])


@pytest.mark.parametrize("day", ["2026-12-15", "Dec 15 2026"])
def test_an_empty_cost_is_named(books, reconcile, tmp_path, day):
    code, rows, _ = reconcile(f"date,model,cost\n{day},gpt-4o,3.5\n{day},gpt-5-mini,\n")
    assert (code, [row["cause"] for row in rows]) == (1, ["", "an empty cost on line 3 of the bill"])
    books.call(["report", "reconcile", tmp_path / "bill.csv", "-o", tmp_path / "page.html"])
    assert "cost is empty, and counts as $0, on line 3." in (tmp_path / "page.html").read_text()
