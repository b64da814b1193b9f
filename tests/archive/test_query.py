import csv
import io
import json
import re
from pathlib import Path

import pytest

from tests.archive.harness import trace_of

PAGE = (Path(__file__).parents[2] / "docs" / "archive.md").read_text()
NO_APPROVAL, MANY_REFUNDS, ONE_ACTOR, FALLBACKS = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)


def test_the_documented_query_finds_payments_with_no_approval(shop):
    found = json.loads(shop.whole.process("query", "-", "--format", "json", stdin=NO_APPROVAL))
    assert {row["trace_id"] for row in found} == {
        trace_of(shop.runs[name]) for name in ("unapproved", "approved_too_late")
    }


def test_the_documented_query_finds_repeated_refunds(shop):
    assert shop.whole.sql(MANY_REFUNDS) == [(trace_of(shop.runs["many_refunds"]), None, 4, 4)]


def test_the_documented_query_finds_what_one_actor_did(shop):
    rows = shop.whole.sql(ONE_ACTOR.replace("PSEUDONYM", shop.whole.ok("hash", "customer-1001").strip()))
    theirs = shop.runs["approved"] + shop.runs["poor"]
    assert sorted(row[1] for row in rows) == sorted(span.trace_id.hex() for span in theirs)


def test_the_documented_query_finds_fallbacks(shop):
    assert [(row[0], *row[2:]) for row in shop.whole.sql(FALLBACKS)] == [
        (trace_of(shop.runs["explored"]), "d1", "use the cache")
    ]


def test_the_documented_columns_are_the_real_ones(shop):
    documented = re.findall(r"^\| `(\w+)` \| [^|]+ \| (`(?:trace_id|day)`.*) \|$", PAGE, re.MULTILINE)
    assert {name for name, _ in documented} == {name for (name,) in shop.whole.sql("SHOW TABLES")}
    for view, columns in documented:
        assert [row[0] for row in shop.whole.sql(f"DESCRIBE {view}")] == re.findall(r"\w+", columns)


def test_content_is_sealed_on_disk_and_open_in_its_view(shop):
    assert b"Refund my last order" not in shop.whole.everything()
    assert b"The parcel left" not in shop.whole.everything()
    where = f"WHERE span_id = '{shop.runs['unapproved'][1].span_id.hex()}'"
    assert shop.whole.sql(f"SELECT attributes->>'gen_ai.input.messages' FROM spans {where}") == [
        ("<ENCRYPTED>",)
    ]
    ((content,),) = shop.whole.sql(f"SELECT content FROM content {where}")
    assert "Refund my last order" in content["attributes"]["gen_ai.input.messages"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{here}/collector.yaml')",
        "SELECT * FROM read_blob('{here}/archive/catalog.db')",
        "SELECT * FROM glob('{here}/*')",
        "COPY spans TO '{here}/stolen.csv'",
        "EXPLAIN ANALYZE COPY spans TO '{here}/stolen.csv'",
        "SELECT 1; SELECT 2",
        "ATTACH '{here}/stolen.csv'",
        "SET enable_external_access = true",
        "DELETE FROM spans",
        "",
    ],
)
def test_a_query_reaches_no_other_file_and_changes_nothing(shop, sql):
    here = shop.whole.config_path.parent
    assert re.search("read-only|only the archive's views", shop.whole.fails("query", sql.format(here=here)))
    assert not (here / "stolen.csv").exists()


def test_a_mistake_names_what_there_is(shop):
    assert "The views are spans, runs" in shop.whole.fails("query", "SELECT * FROM span")
    assert "tool_name" in shop.whole.fails("query", "SELECT toolname FROM spans")
    assert "syntax error" in shop.whole.fails("query", "SELECT FROM WHERE")


def test_users_text_stays_text_in_every_format(shop):
    where = f"WHERE trace_id = '{trace_of(shop.runs['hostile'])}'"
    sql = f"SELECT attributes->>'app.feature' AS \"@x\", -1 AS n FROM runs {where}"
    header, row = csv.reader(io.StringIO(shop.whole.ok("query", sql, "--format", "csv")))
    assert header == ["'@x", "n"]
    assert row[0].startswith("'=1+1") and row[1] == "-1"
    assert "\x1b" not in row[0] + shop.whole.ok("query", sql)
    assert shop.whole.json("query", sql) == [{"@x": shop.hostile, "n": -1}]


def test_json_is_one_array_whatever_the_types(shop):
    assert shop.whole.json("query", "SELECT * FROM spans WHERE false") == []
    sql = "SELECT 1.5 AS a, 2 AS a, 'nan'::DOUBLE AS b, TIMESTAMP '2026-01-02' AS c, MAP {1.5: [true]} AS d"
    assert shop.whole.json("query", sql) == [
        {"a": 1.5, "a_2": 2, "b": None, "c": "2026-01-02T00:00:00Z", "d": {"1.5": [True]}}
    ]


def test_a_missing_archive_is_explained(imported):
    assert "there is no archive" in imported.fails("query", "SELECT 1")
    imported.config_path.write_text("exporters: {file: }")
    assert "has no archive; add" in imported.fails("query", "SELECT 1")
