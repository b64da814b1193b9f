import re
import sqlite3
from pathlib import Path

import pytest

from collector_svc.settings.errors import UserError
from collector_svc.store import database
from tests.support.offline import config_from
from tests.support.service import SECRET
from tests.support.spans import chat, span, trace_id
from tests.support.world import World


def files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def stopped(tmp_path):
    """A store that holds one undecided span."""
    world = World(tmp_path, config_from({}))
    world.send(span())
    world.database.close()
    return tmp_path


def test_state_files_are_private_and_show_no_span_data(tmp_path):
    world = World(tmp_path / "state", config_from({"processors": {"redaction": {"content": "retain"}}}))
    sent = [chat({"gen_ai.prompt": "private words"}) for _ in range(2)]
    world.send(sent[0])
    world.decide(6)
    world.send(sent[1])
    stored = b"".join(files(world.directory).values())
    assert not any(
        mark in stored
        for mark in (b"private", b"gpt-4o", b"shop", SECRET.encode(), *(each.trace_id for each in sent))
    )
    assert {path.stat().st_mode & 0o077 for path in (world.directory, *world.directory.iterdir())} == {0}


def test_a_wrong_secret_stops_start_up_and_changes_nothing(stopped):
    before = files(stopped)
    with pytest.raises(UserError, match=r"another secret.*previous_secrets"):
        World(stopped, config_from({"service": {"secret": "another"}}))
    assert files(stopped)["store.db"] == before["store.db"]


def test_a_rotated_secret_opens_the_store_and_the_old_one_can_then_go(stopped):
    World(stopped, config_from({"service": {"secret": "new", "previous_secrets": [SECRET]}})).database.close()
    world = World(stopped, config_from({"service": {"secret": "new"}}))
    world.wait(6)
    assert len(world.spans) == 1


def test_a_newer_format_stops_start_up_and_changes_nothing(stopped):
    connection = sqlite3.connect(stopped / "store.db")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    before = files(stopped)
    with pytest.raises(UserError, match="has format 99"):
        World(stopped, config_from({}))
    assert files(stopped)["store.db"] == before["store.db"]


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    (tmp_path / "store.db").write_text("something else entirely " * 100)
    with pytest.raises(UserError, match="Nothing was deleted"):
        World(tmp_path, config_from({}))
    assert (tmp_path / "store.db").read_text().startswith("something else")


def test_a_damaged_row_costs_its_own_run_only_and_is_counted(stopped):
    world = World(stopped, config_from({}))
    with world.database.transaction():
        world.database.writer.execute("UPDATE intake SET data = zeroblob(length(data))")
    world.send(span())
    world.wait(6)
    assert len(world.spans) == world.metric("collector_spans_dropped_total", reason="store_damaged") == 1


def test_deleted_raw_data_leaves_the_file(tmp_path):
    world = World(tmp_path, config_from({}))
    world.send(*(span({"gen_ai.prompt": "x" * 50_000}) for _ in range(40)))
    sealed = [data[-2000:-1000] for (data,) in world.database.writer.execute("SELECT data FROM intake")]
    assert any(part in b"".join(files(tmp_path).values()) for part in sealed)
    world.wait(6)
    while world.database.give_back_space():
        pass
    assert not any(part in b"".join(files(tmp_path).values()) for part in sealed)


def test_parked_runs_go_first_when_space_is_short(tmp_path):
    sampling = {"probability": 0.5, "first_per_deployment": 0}
    world = World(
        tmp_path, config_from({"processors": {"sampling": sampling}, "service": {"limits": {"disk": "1MiB"}}})
    )
    for _ in range(50):
        assert world.send(span({"gen_ai.prompt": "x" * 50_000}, trace=trace_id(0.1)))
        world.wait(6)
    assert 0 < world.store.intake.parked_sizes.total() <= world.store.limits.intake


def test_data_for_an_exporter_that_is_gone_becomes_dead_letters(tmp_path):
    world = World(tmp_path, config_from({"exporters": {"file/old": {}}}))
    world.send(span())
    world.decide(6)
    world.config = config_from({"exporters": {"file/new": {}}})
    world.restart()
    with world.database.transaction():
        world.store.make_dead_letters(at_start=True)
    assert [(each.exporter, each.count, each.reason) for each in world.store.dead_letters.all()] == [
        ("file/old", 1, "exporter_removed")
    ]


def test_raw_data_that_back_pressure_holds_up_expires_and_is_counted(tmp_path):
    world = World(
        tmp_path,
        config_from(
            {"processors": {"redaction": {"content": "retain"}}, "service": {"limits": {"disk": "1MiB"}}}
        ),
    )
    world.send(span({"gen_ai.prompt": "x" * 100}, parent=span()), span({"gen_ai.prompt": "x" * 900_000}))
    world.decide(6)
    world.store.advance(world.now + 300)
    assert not world.store.room.may_decide() and not world.store.take_expired(world.now + 2 * 86400)
    with world.database.transaction():
        world.store.abandon(world.store.take_expired(world.now + 4 * 86400), "expired")
    assert world.metric("collector_spans_dropped_total", reason="expired") == 1
    assert world.database.one("SELECT count(*) FROM intake") == 0


def test_one_huge_request_still_reaches_a_worker_in_bounded_parts(tmp_path):
    world = World(tmp_path, config_from({"service": {"runs": {"max_size": "4MiB"}}}))
    root = span()
    world.send(root, *(span({"gen_ai.prompt": "x" * 10_000}, parent=root) for _ in range(2500)))
    world.wait(6)
    assert len(world.spans) == 2501 and world.largest_job < 9 * 2**20


def test_drop_oldest_takes_all_of_a_run_that_lies_in_several_rows(tmp_path):
    exporters = {"file": {"outbox_size": "2MiB", "on_full": "drop_oldest"}}
    world = World(
        tmp_path, config_from({"processors": {"redaction": {"content": "retain"}}, "exporters": exporters})
    )
    roots = [span(), span()]
    for root in roots:
        world.send(root, *(span({"gen_ai.prompt": "x" * 10_000}, parent=root) for _ in range(149)))
        world.decide(6)
    world.wait(0)
    assert [len(world.of(root)) for root in roots] == [0, 150]


def test_an_exporter_that_is_down_uses_the_spare_disk_before_anyone_is_refused(tmp_path):
    exporters = {f"file/{name}": {"path": name} for name in ("down", "up")}
    limits, redaction = {"disk": "4MiB"}, {"content": "retain"}
    config = config_from(
        {"processors": {"redaction": redaction}, "exporters": exporters, "service": {"limits": limits}}
    )
    world, sent, delivered = World(tmp_path, config), 0, 0
    while world.send(span({"gen_ai.prompt": "x" * 20_000})):
        sent += 1
        world.decide(6)
        delivered += sum(batch.count for batch in world.core.take_output("file/up"))
    assert 0.58 < world.store.outboxes["file/down"].size / (4 * 2**20) < 0.62 and delivered == sent


@pytest.mark.parametrize(
    ("name", "value"), [("sqlite_version_info", (3, 22, 0)), ("IN_LIST", "IN no_json(?)")]
)
def test_an_sqlite_that_cannot_serve_is_named_at_start_up(tmp_path, monkeypatch, name, value):
    monkeypatch.setattr(sqlite3 if hasattr(sqlite3, name) else database, name, value)
    with pytest.raises(UserError, match=r"needs SQLite 3\.25 or newer"):
        World(tmp_path, config_from({}))


def test_the_stores_sql_has_nothing_that_came_after_its_oldest_sqlite():
    source = "".join(path.read_text() for path in Path(database.__file__).parent.glob("*.py"))
    assert not re.findall(
        r"RETURNING|CONFLICT DO|iif\(|sqlite_schema|DROP COLUMN|NULLS |STRICT|UPDATE \w+ SET [^\"]* FROM",
        source,
    )
