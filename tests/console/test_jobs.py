"""Each page's job, done in Chromium from the front page of the demo."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from tests.console.running import running


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running(tmp_path_factory.mktemp("demo"), "demo", "--console") as console:
        yield console


@pytest.fixture(autouse=True)
def front_page(page, demo):
    expect.set_options(timeout=30_000)
    page.goto(demo.link)
    assert "token" not in page.url


def go(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()


def dollars(text):
    return float(text.strip("$").replace(",", ""))


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path().read_text()


def test_the_overview_leads_to_the_prompt_that_made_answers_worse(page):
    expect(page.locator(".columns").first.locator("text")).to_have_text(
        [re.compile("^v8"), re.compile("^v9")]
    )
    correctness = page.get_by_role("row").filter(has_text="answers that the judge failed").get_by_role("cell")
    expect(correctness.last).to_have_text("missed")
    expect(page.get_by_role("link", name="Wrong answers")).to_contain_text(correctness.nth(3).inner_text())
    page.get_by_role("link", name="Compare v8 with v7").click()
    expect(page.get_by_role("heading", name="v8 is clearly worse than v7")).to_be_visible()
    expect(page.get_by_text("It is worse in")).to_contain_text(
        re.compile("failed: correctness.*cost per run")
    )
    expect(page.get_by_text(re.compile(r"Its runs cost \$[5-7]\.\d\d"))).to_contain_text("more in all")
    page.get_by_role("combobox", name="To", exact=True).select_option("v9")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("heading", name="v9 is not clearly worse than v7")).to_be_visible()


def test_spend_adds_up_and_drills_down_to_a_call(page):
    total = dollars(page.get_by_role("link", name="Spend $").locator("strong").inner_text())
    go(page, "Spend")
    page.get_by_label("Group by").select_option("app.team")
    page.get_by_role("button", name="Show", exact=True).click()
    for heading in ("Spend by app.team", "Why spend changed", "Budgets for"):
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    rows = list(csv.DictReader(download(page, "Download as CSV").splitlines()))
    assert round(sum(float(row["cost"]) for row in rows), 2) == total
    page.get_by_role("link", name="sales").click()
    page.get_by_role("link", name="invoke_agent").first.click()
    expect(page.get_by_role("row").filter(has_text="chat claude-sonnet-4-5")).to_contain_text("$0.")


def test_a_customers_failed_run_is_found_and_their_id_is_in_no_url(page, demo):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    go(page, "Runs")
    page.get_by_label("User id").fill("customer-7")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_text("Only the runs of the user")).to_be_visible()
    assert 0 < page.get_by_role("link", name="invoke_agent").count() < 40
    page.get_by_role("link", name="Show every user's").click()
    page.get_by_label("Error", exact=True).fill("rate_limit")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url(re.compile("error=rate_limit"))
    page.get_by_role("link", name="invoke_agent").first.click()
    expect(page.get_by_text("provider_error began here: rate_limit")).to_be_visible()
    expect(page.locator(".facts")).to_contain_text(re.compile(r"Kept by the rule\s*errors"))
    trace = page.url.rpartition("/")[2]
    go(page, "Runs")
    page.get_by_label("Trace id").fill(trace[:10].upper())
    page.keyboard.press("Enter")
    page.wait_for_url(demo.url(f"/runs/{trace}"))
    assert "customer-7" not in " ".join(asked) + demo.log


def test_the_queue_is_worked_by_keyboard_and_exported(page):
    go(page, "Review")
    page.get_by_label("Reason").fill("evaluation")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url(re.compile("reason="))
    page.get_by_role("link", name="Start with the oldest").click()
    for text in (
        "When will order",
        "<EMAIL_ADDRESS>",
        "Your order will arrive",
        "The tool says",
        "has shipped",
    ):
        expect(page.get_by_text(text).first).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.press("e")
    page.keyboard.type("cars arrive on Friday")
    for key in ("Control+Enter", "s", "c", "r"):
        with page.expect_navigation():
            page.keyboard.press(key)
    go(page, "Review")
    examples = [json.loads(line) for line in download(page, "Export the dataset").splitlines()]
    assert [each["verdict"] for each in examples] == ["corrected", "confirmed", "rejected"]
    assert examples[0]["expected"] == "cars arrive on Friday" and examples[0]["reviewer"]


def test_the_policy_prints_on_one_page(page):
    go(page, "Policy")
    for destination, outcome in (
        ("To archive", "without the personal data"),
        ("To otlp_http/backend", "Is hidden"),
    ):
        terms = page.locator("section").filter(has_text=destination).locator("dt")
        expect(terms.filter(has_text=outcome).locator("+ dd")).to_contain_text("gen_ai.input.messages")
    expect(page.get_by_text("Approved by")).to_be_visible()
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1


def test_each_page_fits_a_phone_and_names_its_controls(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for name in ("Overview", "Spend", "Review", "Compare", "Policy", "Runs", None):
        go(page, name) if name else page.get_by_role("link", name="invoke_agent").first.click()
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
        assert not re.search(
            r"- (textbox|combobox|button|link|img):?$", page.locator("body").aria_snapshot(), re.M
        ), name
