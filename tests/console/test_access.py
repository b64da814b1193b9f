"""Who is let in, what each role sees, and what becomes of text that looks like HTML."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from collector_svc.console.access import Person
from collector_svc.console.visit import TooSlow, Visit
from collector_svc.reports.page import money
from collector_svc.settings.errors import UserError
from tests.archive.harness import Imported, run, tool, trace_of
from tests.console.running import CONFIG, TOKENS, console_of
from tests.support.offline import config_from
from tests.support.spans import log

HTML = "\"'><img/src=x/onerror=alert(1)><script>alert(1)</script>{{7*7}}"
LABEL = "x\"'><b/onerror=x>"  # a label that repeats a piece of its run's content would lose it
SECRETS = ("my diagnosis", "your diagnosis", "the record", "it is wrong", "she told me that she had lost it")
ALL_RETAINED = dict.fromkeys(
    ("span:name", "service.name", "prompt.version", "gen_ai.request.model"), "retain"
)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, store):
    processors = {"redaction/archive": {"fields": ALL_RETAINED}}
    archive = Imported(tmp_path_factory.mktemp("shop"), CONFIG | {"processors": processors})
    archive.configure({"exporters": {"archive": store()}})
    archive.add(*run({"prompt.version": "v1"}))
    labels = (
        dict.fromkeys(("prompt.version", "app.feature", "eval_name"), LABEL)
        | {"user.id": HTML}
        | {"eval_score": 0}
    )
    question, answer, found, why, error = (f"{each} {HTML}" for each in SECRETS)
    spans = run(
        labels,
        name=LABEL,
        question=question,
        answer=answer,
        call={"model": LABEL},
        error=error,
        start=5,
        end=6,
    )
    spans.append(step := tool(LABEL, spans[0], 5.1))
    step.attributes.add(key="gen_ai.tool.call.result").value.string_value = found
    archive.add(*spans, resource={"service.name": "shop"})
    archive.add(log(None, {"eval_score": 0, "gen_ai.evaluation.explanation": why}, of=spans[1]))
    archive.ok(
        "review", "correct", trace_of(spans), "--answer", answer, "--note", question, "--reviewer", HTML
    )
    with console_of(archive) as console:
        console.archive, console.trace = archive, trace_of(spans)
        yield console


def paths(console):
    hostile = quote(HTML, safe="")
    pages = ["/", "/runs", "/compare", "/compare?by=model", "/policy", "/review", f"/runs?person={hostile}"]
    pages += [f"/spend?by={by}" for by in ("model", "app.feature", "actor", hostile)]
    pages += [f"/runs?{key}={hostile}" for key in ("tool", "error", "min_cost", "page", "by=model&value")]
    pages += [f"/compare?a=v1&b={hostile}", f"/review?saved={hostile}&reason={hostile}", f"/runs/{hostile}"]
    pages += [f"/runs/{console.trace}", f"/review/{console.trace}", f"/?month={hostile}", "/runs/%20"]
    return [f"{each}{'&' if '?' in each else '?'}since=all" for each in pages]


def test_text_that_looks_like_html_stays_text(shop, page):
    page.goto(shop.url("/policy"))
    page.get_by_label("Token").fill(TOKENS["reviewer"])
    page.keyboard.press("Enter")
    page.get_by_role("heading", name="What leaves the service").wait_for()
    showing = []
    for path in paths(shop):
        assert page.goto(shop.url(path)).status in (200, 400, 404), path
        assert page.locator("img, body script, [onerror]").count() == 0, path
        showing += [path.removesuffix("since=all")[:-1]] * (LABEL in page.locator("main").inner_text())
    assert {"/", "/spend?by=model", "/runs", "/compare", "/review", f"/runs/{shop.trace}"} <= set(showing)
    page.goto(shop.url(f"/review/{shop.trace}"))
    assert page.locator("main").inner_text().count(HTML) >= 5
    assert page.get_by_label("The right answer").input_value() == f"your diagnosis {HTML}"


def test_a_viewer_sees_no_content_anywhere_and_a_reviewers_look_is_logged(shop):
    everything = [*paths(shop), "/review/golden.jsonl", "/spend?format=csv&since=all"]
    seen = {role: " ".join(shop.ask(path, role).text for path in everything) for role in TOKENS}
    assert [each for each in SECRETS if each in seen["viewer"]] == []
    assert all(each in seen["reviewer"] for each in SECRETS[:4])
    assert f"the reviewer viewed the content of the run {shop.trace}" in shop.log
    assert "the viewer viewed" not in shop.log and "diagnosis" not in shop.log
    verdict = {"verdict": "confirmed", "form_key": shop.form_key("viewer")}
    assert shop.ask(f"/review/{shop.trace}", "viewer", verdict).status == 403
    visit = Visit(shop.archive.archive, Person("x", False, ""), "/", {})
    with visit.read() as session:
        assert "diagnosis" not in repr((session.load_run(shop.trace), session.reviews()))


def test_no_one_gets_in_without_a_token(shop):
    signed_in = shop.ask("/sign-in", None, {"token": TOKENS["viewer"], "to": "//elsewhere.example"})
    cookie = signed_in.headers["Set-Cookie"]
    assert signed_in.headers["Location"] == "/" and "HttpOnly" in cookie and "SameSite=Lax" in cookie
    cookie = cookie.partition(";")[0]
    assert shop.ask("/", None, headers={"Cookie": cookie}).status == 200
    wrong = [
        {},
        {"Authorization": "Bearer x"},
        {"Cookie": f"{cookie}x"},
        {"X-User": "the viewer"},
    ]
    assert {shop.ask(path, None, headers=each).status for path in paths(shop) for each in wrong} == {401}
    assert shop.ask("/sign-in?token=x", None).status == 401
    shop.ask("/sign-out", None, {"now": 1}, {"Cookie": cookie})
    assert shop.ask("/", None, headers={"Cookie": cookie}).status == 401
    assert "default-src 'none'" in shop.ask("/").headers["Content-Security-Policy"]


def test_a_forged_verdict_is_refused_and_a_true_one_has_its_reviewer(shop):
    other = shop.archive.sql("SELECT trace_id FROM runs WHERE prompt_version = 'v1'")[0][0]
    path, form = f"/review/{other}", {"verdict": "rejected", "form_key": shop.form_key()}
    assert shop.ask(path, form=form | {"form_key": shop.form_key("viewer")}).status == 403
    assert shop.ask(path, form=form, headers={"Sec-Fetch-Site": "same-site"}).status == 403
    assert other not in shop.archive.ok("review", "export")
    assert shop.ask(path, form=form).status == 303
    assert other in shop.archive.ok("review", "export", "--reviewed-by", "the reviewer")


def test_a_user_whose_id_is_retained_is_found_by_a_pseudonym_too(shop):
    to = shop.ask("/runs", form={"user": HTML, "since": "all", "form_key": shop.form_key()}).headers[
        "Location"
    ]
    assert not re.search(r'href="[^"]*alert', shop.ask("/spend?by=actor&since=all").text)
    assert "alert" not in to and re.findall(r'href="/runs/(\w+)"', shop.ask(to).text) == [shop.trace]


@pytest.mark.parametrize(
    ("addresses", "statuses"), [("127.0.0.0/8", [200, 403, 401]), ("192.0.2.1", [401] * 3)]
)
def test_a_proxy_is_believed_only_from_its_addresses(tmp_path, addresses, statuses):
    proxy = {"header": "X-User", "addresses": addresses, "role": "viewer"}
    console = {"endpoint": "127.0.0.1:0", "proxy": proxy, "users": [{"name": "Lead", "role": "reviewer"}]}
    (archive := Imported(tmp_path, {"console": console})).add(*run())
    with console_of(archive) as running:
        assert "token" not in running.link
        names = ("lead", "anyone", "")
        assert [running.ask("/review", None, headers={"X-User": name}).status for name in names] == statuses


def test_empty_pages_say_what_to_do(tmp_path):
    with console_of(archive := Imported(tmp_path, CONFIG)) as console:
        assert "no archive" in console.ask("/").text.lower()
        archive.write([])
        for path in ("/", "/spend", "/runs", "/review", "/compare"):
            assert 'class="empty"' in console.ask(path).text, path


def test_a_slow_query_is_cut_off_and_is_not_taken_for_damage(shop, monkeypatch):
    monkeypatch.setattr("collector_svc.archive.parquet.repair.repair", None)
    visit = Visit(shop.archive.archive, Person("x", True, ""), "/", {})

    def endless():
        with visit.read() as session:
            session.tuples("SELECT sum(hash(range)) FROM range(200_000_000_000)")

    with ThreadPoolExecutor() as pool:
        made = pool.submit(endless)
        while not made.done():
            time.sleep(0.05)
            visit.stop()
    assert isinstance(made.exception(), TooSlow)


def test_a_page_past_its_timeout_says_so(tmp_path):
    (archive := Imported(tmp_path, {"console": CONFIG["console"] | {"timeout": "1ms"}})).add(*run())
    with console_of(archive) as console:
        reply = console.ask("/?since=all")
        assert reply.status == 503 and "shorter period" in reply.text


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ([{"name": "a", "token": "short"}], "16 characters"),
        ([{"name": "a"}], "needs a token"),
        ([{"name": name, "token": "x" * 16} for name in "ab"], "same token"),
    ],
)
def test_weak_settings_are_refused(users, message):
    with pytest.raises(UserError, match=message):
        config_from({"console": {"users": users}})


def test_money_is_shown_as_people_read_it():
    amounts = (1234.567, 12, 0.5, 0.0412, 0.000213, -3.2, 0, -1e-9)
    assert " ".join(map(money, amounts)) == "$1,234.57 $12.00 $0.50 $0.041 $0.00021 -$3.20 $0.00 $0.00"
