import json
import os
import re
import shutil
import subprocess
from importlib.resources import files

import pytest

from collector_svc.reports import compare
from collector_svc.reports.intervals import Sample
from tests.archive.harness import Commands, run
from tests.support.spans import log, request


def test_the_cost_report_at_1_percent_equals_the_one_at_100(shop):
    arguments = ("report", "spend", "--by", "model,app.feature,actor", "--period", "day", "--format", "csv")
    whole = shop.whole.process(*arguments)
    assert shop.sampled.ok(*arguments) == whole
    ((dropped,),) = shop.sampled.sql("SELECT count(*) FROM runs WHERE NOT kept")
    assert dropped > 150
    ((billed,),) = shop.whole.sql("SELECT sum(cost) FROM spans")
    assert sum(float(line.split(",")[-2]) for line in whole.splitlines()[1:]) == pytest.approx(billed)


@pytest.mark.parametrize("report", [("errors", "--by", "prompt_version"), ("slo",), ("compare", "v1", "v2")])
def test_rates_do_not_depend_on_sampling(shop, report):
    for sampled, whole in zip(
        shop.sampled.json("report", *report), shop.whole.json("report", *report), strict=True
    ):
        assert sampled == pytest.approx(whole)


def test_errors_are_counted_by_day_and_category(shop):
    days = shop.sampled.json("report", "errors")
    assert [
        (day["day"], day["runs"], day["provider_error"], day["safety_error"], day["content_error"])
        for day in days
    ] == [
        ("2026-09-21", 113, 10, 1, 1),
        ("2026-09-22", 101, 11, 0, 0),
    ]
    assert shop.sampled.json("report", "errors", "--since", "2026-09-22") == days[1:]
    assert shop.sampled.json("report", "errors", "--until", "2026-09-22") == days[:1]


def test_the_slo_report_says_what_is_left_of_each_budget(shop):
    slos = {row["slo"]: row for row in shop.sampled.json("report", "slo")}
    assert slos["errors"]["actual"] == pytest.approx(22 / 214)
    assert slos["errors"]["budget_left"] == pytest.approx(1 - 22 / 214 / 0.01)
    assert slos["correctness"]["budget_left"] == pytest.approx(1 - 1 / 203 / 0.05)
    assert [row["status"] for row in slos.values()] == ["met", "met", "missed", "met", "met"]
    assert {row["status"] for row in shop.whole.json("report", "slo", "--until", "2020-01-01")} == {"no data"}


def test_compare_tells_a_difference_from_none(shop):
    rows = shop.sampled.json("report", "compare", "v1", "v2")
    assert [(row["of"], row["runs"], round(row["value"], 6)) for row in rows[:3]] == [
        ("v1", 100, 0.2),
        ("v2", 100, 0),
        ("change", None, -0.2),
    ]
    assert rows[0]["low"] < 0.2 < rows[0]["high"]
    assert {row["measure"]: row["verdict"] for row in rows if row["of"] == "change"} == {
        "error rate": "lower",
        "negative feedback": "no clear difference",
        "score: eval_score": "no clear difference",
        "failed: eval_score": "no clear difference",
        "cost per run": "higher",
        "latency": "no clear difference",
    }
    assert shop.sampled.json("report", "compare", "gpt-4o-mini", "gpt-4o")[1]["runs"] == 100


def test_compare_says_when_there_is_not_enough_data(shop):
    few = shop.whole.json(
        "report",
        "compare",
        "search",
        "chat",
        "--by",
        "app.feature",
        "--since",
        "2026-09-22",
        "--until",
        "2026-09-22T01:00",
    )
    assert {row["verdict"] for row in few[2::3]} == {"not enough data"}
    shown = shop.whole.ok("report", "compare", "v1", "v3")
    assert shown.count("not enough data") == 6
    assert "No run in this period has v3. The commonest values: v1, v2." in shown


def test_intervals_agree_with_worked_values():
    # Newcombe's 56/70 against 48/80, and Student's quantile of 2.0452 for 29 degrees of freedom.
    difference = compare.rate_difference(Sample(80, 48 / 80, 0), Sample(70, 56 / 70, 0))
    assert difference == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
    assert compare.mean(Sample(30, 0, 30)).high == pytest.approx(2.0452, abs=1e-3)
    assert compare.mean_difference(Sample(30, 0, 0), Sample(30, 1, 30)).high == pytest.approx(
        3.0452, abs=1e-3
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spnd"], "did you mean spend"),
        (["spend", "--by", "x'); DROP TABLE calls; --"], "choose from model"),
        (["compare", "v1"], "two different values"),
        (["--since", "yesterday"], "a time ago"),
        (["--period", "year"], "hour, day"),
    ],
)
def test_a_bad_request_gets_one_message(shop, arguments, message):
    assert message in shop.whole.fails("report", *arguments)


@pytest.fixture
def page(shop, tmp_path):
    shop.whole.ok("report", "--by", "app.feature", "--period", "day", "-o", tmp_path / "report.html")
    return tmp_path / "report.html"


def test_the_page_is_self_contained_and_escaped(page):
    html = page.read_text()
    assert html.count("<figure") == 3
    assert "&lt;script&gt;" in html
    assert not re.search(r"<script|<img|<link|href=|url\(", html)
    assert page.stat().st_mode & 0o077 == 0


def test_the_page_holds_its_style_sheet_as_it_was_written(page):
    style = re.search("<style>(.*)</style>", page.read_text(), re.S)[1]
    assert "\\n" not in style
    assert style == files("collector_svc.reports").joinpath("templates/page.css").read_text()


def in_a_browser(page):
    """The document, once it has loaded."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    offline = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--no-proxy-server",
    ]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    options = ["--headless", *offline, *as_root, f"--user-data-dir={page.parent}/profile", "--dump-dom"]
    return subprocess.run(
        [browser, *options, page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout


def test_the_page_looks_as_designed_in_a_browser(page):
    wanted = [
        ("main", "max-width", "1216px"),
        ("body", "font-size", "15px"),
        ("table", "border-collapse", "collapse"),
        ("td.text", "border-bottom-width", "1px"),
        ("td.number", "text-align", "right"),
        (".legend", "display", "flex"),
        (".columns", "height", "150px"),
    ]
    probe = f"""<script>document.title = {json.dumps(wanted)}.map(
        ([element, name]) => getComputedStyle(document.querySelector(element))[name]).join()</script>"""
    # The page's own policy stays, and lets only the probe run.
    page.write_text(page.read_text().replace("style-src", "script-src 'unsafe-inline'; style-src") + probe)
    assert re.search("<title>(.*?)</title>", in_a_browser(page))[1].split(",") == [each[2] for each in wanted]


def test_hostile_text_stays_text_in_a_browser(page):
    # Without its content security policy, so that escaping alone is on trial.
    page.write_text(re.sub(r"<meta http-equiv[^>]*>", "", page.read_text()))
    dom = in_a_browser(page)
    assert "<title>collector-svc report</title>" in dom
    assert "&lt;img src=x onerror=alert(1)&gt;&lt;script&gt;" in dom
    assert "<rect" in dom and "<img" not in dom and "<script" not in dom


def test_spend_counts_calls_logged_outside_a_trace_and_says_what_is_estimated(imported):
    counts = {"model": "claude-sonnet-4-5", "input_tokens": 5000, "output_tokens": 0}
    imported.add(
        log(None, counts | {"cache_read_tokens": 0}), log(None, counts | {"cache_read_tokens": 1000})
    )
    assert imported.sql("SELECT cost, estimated FROM calls ORDER BY 1") == [
        (0.0123, "cache_unclear"),
        (0.015, None),
    ]
    assert imported.sql("SELECT count(*), sum(estimated_calls), min(service) FROM runs") == [(2, 1, "shop")]
    assert "for 1 calls, is estimated" in " ".join(imported.ok("report", "spend").split())


def test_the_applications_own_bug_is_shown_apart_and_still_spends_the_error_budget(start_service):
    signature = {"category": "provider_error", "reason": "application", "types": ["KeyError"]}
    service = start_service(processors={"errors": {"signatures": [signature]}}, exporters={"archive": {}})
    bug = {"error.type": "KeyError", "error": "'order'"}
    in_handler = run({"error.type": "KeyError"}, error="'order'")
    service.send(request(*in_handler, *run(call=bug), *run(call={"error": "Error code: 500"}), *run()))
    service.wait_until_drained()
    commands = Commands(service.config_path)
    (day,) = commands.json("report", "errors")
    assert (day["provider_error"], day["application_error"], day["error_rate"]) == (1, 2, 0.75)
    assert [row["actual"] for row in commands.json("report", "slo") if row["slo"] == "errors"] == [0.75]
    status = commands.process("status")
    assert "2 application_error" in status and "1 provider_error" in status
    # The labels that ProviderOutage and the dashboard go by.
    assert service.metric("gen_ai_client_operation_duration_seconds_count", error_type="application") == 1
    assert service.metric("collector_errors_total", reason="application") == 2
    assert "application's own code" in commands.ok("explain", in_handler[0].trace_id.hex(), "--packet")
