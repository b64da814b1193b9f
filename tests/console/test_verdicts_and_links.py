"""A reviewer's words are never lost or changed, and a figure's link leads to the runs that it counts."""

import html
import json
import re
from datetime import UTC, datetime

import pytest

from tests.archive.harness import Imported, run, trace_of
from tests.console.running import CONFIG, TOKENS, console_of
from tests.support.spans import START, chat, span

MIDNIGHT = 86_400 - START // 10**9 % 86_400


@pytest.fixture(scope="module")
def shop(tmp_path_factory, store):
    archive = Imported(
        tmp_path_factory.mktemp("shop"),
        CONFIG | {"processors": {"redaction/archive": {"fields": {"user.id": "retain"}}}},
    )
    archive.configure({"exporters": {"archive": store()}})
    late = span({"app.feature": "chat ", "user.id": "u-1"}, start=MIDNIGHT - 5, end=MIDNIGHT + 5)
    spans = run({"eval_score": 0}, error="KeyError")
    archive.add(*spans, span(error="x"), late, chat(parent=late, start=MIDNIGHT + 1, end=MIDNIGHT + 2))
    with console_of(archive) as console:
        console.archive, console.case = archive, f"/review/{trace_of(spans)}"
        yield console


def test_a_correction_that_is_saved_again_is_the_same(shop, page):
    written = "5\xa0€ a\u200cb\tc\nd \u202e"
    page.goto(shop.url(f"/sign-in?token={TOKENS['reviewer']}&to={shop.case}"))
    page.get_by_label("The right answer").fill(written)
    for _ in range(2):
        with page.expect_navigation():
            page.get_by_role("button", name="Save the correction").click()
        assert json.loads(shop.archive.ok("review", "export"))["expected"] == written
        page.get_by_role("link", name="Change it").click()


@pytest.mark.parametrize(
    ("role", "form", "status"),
    [("reviewer", {"verdict": "confirmed"}, 400), (None, {}, 401), ("reviewer", {"form_key": "old"}, 403)],
)
def test_a_verdict_that_is_refused_shows_what_was_written(shop, role, form, status):
    given = {"verdict": "corrected", "answer": "It comes on Friday.", "form_key": shop.form_key()} | form
    before, reply = shop.archive.ok("review", "export"), shop.ask(shop.case, role, given)
    assert reply.status == status and "It comes on Friday." in reply.text
    assert shop.archive.ok("review", "export") == before


def runs_behind(shop, path, text):
    address = re.search(f'href="(/runs[^"]*)">{text}', shop.ask(path).text)[1]
    return shop.ask(html.unescape(address)).text.count('href="/runs/')


def test_a_link_lists_the_runs_that_its_figure_counts(shop):
    assert runs_behind(shop, "/?since=all", "Runs <strong>2<") == 2
    assert runs_behind(shop, "/?since=all", "Runs that failed <strong>50.0%") == 1
    day = datetime.fromtimestamp(START // 10**9 + MIDNIGHT, UTC).date()
    assert runs_behind(shop, f"/spend?by=app.feature&since={day}", "chat") == 1
    assert runs_behind(shop, f"/spend?by=actor&since={day}", "u-1") == 1


def test_a_list_tells_two_tenants_runs_apart(tmp_path):
    archive, spans = Imported(tmp_path, CONFIG), run({"eval_score": 0})
    for tenant in ("acme", "globex"):
        archive.add(*spans, resource={"collector.tenant": tenant})
    with console_of(archive) as console:
        for path in ("/runs?since=all", "/review?since=all"):
            shown = re.findall(r"<code>(\w{8}@\w+)</code>", console.ask(path).text)
            assert sorted(shown) == [f"{trace_of(spans)[:8]}@{each}" for each in ("acme", "globex")]
