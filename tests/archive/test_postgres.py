"""What is particular to an archive in a database. The other tests of this folder run on it too."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from collector_svc.archive.views import VIEWS
from collector_svc.settings.errors import UserError
from tests.archive.harness import DAY, HOUR, Commands, Imported, Machine, run
from tests.support.offline import config_from
from tests.support.postgres import PASSWORD, Postgres, execute
from tests.support.service import cli
from tests.support.spans import START, chat, request, span
from tests.support.waiting import wait_until

SHOWN = {"fields": {"app.team": "retain", "app.feature": "retain"}}
TEAMS = {"cost": {"group_by": ["app.team"]}, "redaction": SHOWN, "redaction/archive": SHOWN}
FIRST_DAY = datetime.fromtimestamp(START // 10**9, UTC).replace(hour=0, minute=0, second=0, tzinfo=None)


@pytest.fixture
def store(postgres):
    return lambda: {"database": postgres.new_url()}


def made_up_run(chance):
    """Some cross midnight, have no price, or share a response with others."""
    start = chance.choice([0, 5 * HOUR, DAY, 2 * DAY])
    root = span(
        {"user.id": f"u-{chance.randrange(6)}", "app.team": chance.choice("ab")}, start=start, end=start + 1
    )
    calls = []
    for _ in range(chance.randint(1, 3)):
        response, at = chance.randrange(60), start + chance.choice([0, 0, 0, 20 * HOUR])
        attributes = {
            "gen_ai.response.id": f"chatcmpl-Ab3dE5fG{response}",
            "gen_ai.usage.cache_read.input_tokens": 8,
        }
        model = ("gpt-4o", "gpt-4o-mini", "unlisted")[response % 3]
        calls.append(
            chat(attributes, parent=root, model=model, tokens=(100 + response, 10), start=at, end=at + 1)
        )
    return [root, *calls]


def spend_reports(archive):
    periods = [(), ("--since", FIRST_DAY + timedelta(days=1)), ("--until", FIRST_DAY + timedelta(hours=60))]
    return [
        archive.json("report", "spend", "--by", by, *each)
        for by in ("provider", "model,app.team,day")
        for each in periods
    ]


@pytest.mark.parametrize("seed", range(2))
def test_the_roll_ups_stay_what_the_files_would_add_up(imported, tmp_path, seed):
    chance, files = random.Random(seed), Imported(tmp_path / "files")
    for each in (imported, files):
        each.configure({"processors": TEAMS})
    for number in range(5):
        runs = [made_up_run(chance) for _ in range(10)]
        late = [each.pop() for each in runs if len(each) > 2]
        batches = files.passes([item for each in runs for item in each], late)
        for each in (imported, files):
            each.write(batches + batches[:1])
            if number % 2:
                each.ok("subject", "erase", f"u-{number}")
    assert imported.sql("SELECT count(*) < (SELECT count(*) FROM spans WHERE kind = 'model') FROM calls") == [
        (True,)
    ]
    assert spend_reports(imported) == spend_reports(files)
    assert imported.sql("FROM spend ORDER BY ALL") == files.sql("FROM spend ORDER BY ALL")


def test_a_months_spend_reads_no_summary(imported):
    imported.add(*run())
    before = imported.json("report", "spend", "--month", f"{FIRST_DAY:%Y-%m}")
    execute(imported.url, "UPDATE archive_runs SET data = 'unreadable'")
    assert imported.json("report", "spend", "--month", f"{FIRST_DAY:%Y-%m}") == before != []


def test_a_key_that_spend_was_not_rolled_up_by_is_still_right(imported):
    imported.add(*run({"app.feature": "search"}))
    imported.configure({"processors": {"cost": {"group_by": ["app.feature"]}, "redaction": SHOWN}})
    imported.add(*run({"app.feature": "search"}))
    assert [
        (row["app.feature"], row["calls"]) for row in imported.json("report", "spend", "--by", "app.feature")
    ] == [("search", 2)]


def test_writers_that_start_together_and_overlap_count_each_call_once(imported):
    groups = [imported.passes([each for _ in range(10) for each in run()]) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: imported.write(groups[at] + groups[at - 1]), range(4)))
    assert imported.sql(
        "SELECT (SELECT count(*) FROM spans), (SELECT sum(calls) FROM spend), count(*) FROM calls"
    ) == [(80, 40, 40)]


def test_data_waits_in_the_outbox_while_the_database_is_down(start_service):
    with closing(Postgres()) as server:
        url = server.new_url()
        server.stop()
        service = start_service(exporters={"archive": {"database": url}})
        service.send(request(*run()))
        wait_until(lambda: "no connection" in service.log, "the fault in the log")
        assert "no connection" in cli("doctor", "-c", service.config_path).stdout
        server.start()
        service.wait_until_drained()
        assert Commands(service.config_path).sql("SELECT count(*) FROM calls") == [(1,)]
        assert PASSWORD not in service.log and not service.metric("collector_spans_dropped_total")


def test_the_parts_of_a_run_that_two_instances_write_are_joined(start_service, store):
    config = {"exporters": {"archive": store()}, "service": {"runs": {"idle_timeout": "200ms"}}}
    root = span({"user.id": "u-1"}, name="POST /ask")
    for part in ([root], [chat(parent=root), chat(parent=root)]):
        service = start_service(**config)
        service.send(request(*part))
        service.wait_until_drained()
    archive = Commands(service.config_path)
    assert archive.sql("SELECT name, spans, model_calls FROM runs") == [("POST /ask", 3, 2)]
    assert archive.sql("SELECT count(actor) FROM calls") == [(2,)]


def test_a_user_who_may_only_read_can_report_and_cannot_erase(imported):
    imported.add(*run({"user.id": "u-1"}))
    url, schema = imported.url, imported.url.rpartition("%3D")[2]
    execute(url, f"CREATE USER reader_{schema} PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    Machine(url).wait(31 * DAY)
    imported.configure({"exporters": {"archive": {"database": url.replace("tests:", f"reader_{schema}:")}}})
    assert imported.sql("SELECT count(*) FROM runs") == [(1,)]
    assert "lacks a privilege" in imported.fails("subject", "erase", "u-1")


@pytest.mark.parametrize(
    ("change", "said"),
    [((PASSWORD, "wrong-pass"), "password was refused"), (("/postgres?", "/absent?"), "no such database")],
)
def test_a_fault_is_named_without_the_password(imported, change, said):
    imported.configure({"exporters": {"archive": {"database": imported.url.replace(*change)}}})
    message = imported.fails("query", "SELECT 1")
    assert said in message and "-pass" not in message and "pass-" not in message


@pytest.mark.parametrize(
    "url", ["host=db password=hunter2", "postgres://a:hunter2@x@db/l", "postgres://a:hunter2/x@db/l"]
)
def test_a_url_that_could_show_its_password_is_refused(url):
    with pytest.raises(UserError, match="takes a URL") as raised:
        config_from({"exporters": {"archive": {"database": url}}})
    assert "hunter2" not in str(raised.value)


def test_a_newer_format_is_left_alone(imported):
    imported.add(*run())
    execute(imported.url, "UPDATE archive_format SET format = 99")
    assert "has format 99" in imported.fails("report")


def everything_in(archive):
    views = {view: sorted(map(json.dumps, archive.json("query", f"FROM {view}"))) for view in VIEWS}
    reports = archive.json("report", "spend", "--by", "model,day"), archive.json("review", "list", "--all")
    return views, reports, archive.ok("review", "export")


@pytest.mark.parametrize("released", [1, 2])
def test_a_released_archive_moves_in_whole(imported, tmp_path, released):
    forever = {"retention": "36500d", "content_retention": "36500d"}
    files = Imported(tmp_path / "files", {"exporters": {"archive": forever}})
    shutil.copytree(Path(__file__).parent / f"released/format-{released}/archive", files.directory)
    imported.configure({"exporters": {"archive": forever}})
    for _ in range(2):
        assert "verdicts" in imported.ok("migrate", "--from", files.directory)
    assert everything_in(imported) == everything_in(files)
    assert imported.sql("SELECT count(*) > 0 FROM content WHERE content IS NOT NULL") == [(True,)]


def test_daily_totals_and_erasures_move_in_too(imported, tmp_path, monkeypatch):
    machine, files = Machine(), Imported(tmp_path / "files")
    monkeypatch.setattr("collector_svc.store.clock.read_machine", machine.read)
    machine.wall -= 35 * DAY
    files.add(*(expired := run()), *run(call={"model": "gpt-4o"}))
    machine.wait(35 * DAY)
    files.add(*(theirs := run({"user.id": "u-1"})), *run())
    files.ok("subject", "erase", "u-1")
    imported.ok("migrate", "--from", files.directory)
    assert everything_in(imported) == everything_in(files)
    imported.add(*expired, *theirs, *run({"user.id": "u-1"}))
    assert imported.sql("SELECT sum(calls), (SELECT count(actor) FROM runs) FROM spend") == [(5, 0)]


def test_a_second_move_counts_nothing_twice_and_brings_the_erasures_since(imported, tmp_path, monkeypatch):
    machine, files = Machine(), Imported(tmp_path / "files")
    monkeypatch.setattr("collector_svc.store.clock.read_machine", machine.read)
    files.add(*run())
    machine.wait(20 * DAY)
    files.add(*run({"user.id": "u-1"}, call={"model": "gpt-4o"}))
    imported.ok("migrate", "--from", files.directory)
    imported.add(*run({"user.id": "u-1"}, call={"model": "unlisted"}))
    machine.wait(15 * DAY)
    files.ok("subject", "erase", "u-1")
    assert files.sql("SELECT count(*) FROM calls") == [(1,)]
    imported.ok("migrate", "--from", files.directory)
    assert sum(row["calls"] for row in imported.json("report", "spend", "--since", FIRST_DAY)) == 3
    assert imported.sql("SELECT count(actor), (SELECT count(actor) FROM spans) FROM calls") == [(0, 0)]


def test_a_move_that_would_count_a_part_of_a_total_twice_is_refused(imported, tmp_path, monkeypatch):
    machine, files = Machine(), Imported(tmp_path / "files")
    monkeypatch.setattr("collector_svc.store.clock.read_machine", machine.read)
    files.add(*(both := run()), *run())
    imported.add(*both)
    machine.wait(35 * DAY)
    files.clean_up()
    assert "count twice" in imported.fails("migrate", "--from", files.directory)


def test_erasure_takes_a_run_out_of_the_roll_ups_of_an_earlier_config(imported):
    imported.configure({"processors": TEAMS})
    imported.add(*run({"app.team": "janecorp", "user.id": "u-1"}), *run({"app.team": "others"}))
    hashed = {"fields": {"app.team": "hash"}}
    imported.configure({"processors": {"cost": {"group_by": ["service.name"]}, "redaction/archive": hashed}})
    assert b"janecorp" in imported.everything()
    imported.ok("subject", "erase", "u-1")
    assert b"janecorp" not in imported.everything()
    assert sum(row["calls"] for row in imported.json("report", "spend", "--since", FIRST_DAY)) == 2


def test_erasing_from_a_database_with_no_archive_fails(imported):
    assert "there is no archive" in imported.fails("subject", "erase", "u-1")
    assert "search_path" in Imported(
        imported.config_path.parent / "other",
        {"exporters": {"archive": {"database": imported.url + "absent"}}},
    ).fails("migrate")


def test_an_import_with_another_config_expires_nothing(imported):
    imported.configure({"exporters": {"archive": {"retention": "365d", "content_retention": "365d"}}})
    imported.add(*run())
    Machine(imported.url).wait(40 * DAY)
    imported.configure({"exporters": {"archive": {"retention": "30d", "content_retention": "7d"}}})
    imported.add(*run())
    counts = [
        imported.sql(f"SELECT count(DISTINCT trace_id) FROM {view}") for view in ("runs", "spans", "content")
    ]
    assert counts == [[(2,)]] * 3


def test_a_move_says_what_it_cannot_find_or_open(imported, tmp_path):
    (tmp_path / "old").mkdir()
    old = Imported(tmp_path / "old", {"service": {"secret": "the files' own secret"}})
    old.add(*run({"user.id": "u-1"}))
    assert "nowhere is not a directory" in imported.fails("migrate", "--from", tmp_path / "nowhere")
    result = imported.call(["migrate", "--from", old.directory])
    assert "had 0 daily totals, 1 summaries" in result.out and "under another secret" in result.err
