"""Archives that commits 721cc1a and d081cb4 wrote, against their own answers. `released/write.py` made them."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from collector_svc.archive.parquet.formats import FORMAT
from collector_svc.archive.views import VIEWS
from tests.archive.harness import DAY, HOUR, run
from tests.support.spans import span, trace_id

pytestmark = pytest.mark.files_only

TABLES_OF_FORMAT_1 = ("spans", "logs", "content", "runs")


@pytest.fixture(params=[1, 2])
def old(imported, machine, request):
    """A day after it was written, on another boot."""
    written = Path(__file__).parent / "released" / f"format-{request.param}"
    shutil.copytree(written / "archive", imported.directory)
    imported.format, imported.answers = request.param, json.loads((written / "answers.json").read_text())
    for row in imported.answers["runs"]:
        if row["error_category"]:  # those releases showed the rule of a log record that came after the run
            row["sampling_rule"] = "errors"
    with closing(sqlite3.connect(imported.directory / "catalog.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (request.param,)
        machine.wall = db.execute("SELECT max(newest) FROM parts").fetchone()[0] / 1e6 + DAY
    return imported


def formats(archive):
    query = f"SELECT DISTINCT decode(value) FROM parquet_kv_metadata('{archive.directory}/*/*/*.parquet')"
    return duckdb.execute(query).fetchall()


def stored(archive, table):
    """Every stored value but the nulls, since later formats have more columns."""
    query = (
        f"SELECT to_json(t) FROM read_parquet('{archive.directory}/{table}/*/*', hive_partitioning = false) t"
    )
    return sorted(re.sub(r',"\w+":null', "", row) for (row,) in duckdb.execute(query).fetchall())


def assert_same_answers(archive):
    found = {
        view: archive.json("query", f"FROM {view}") for view in VIEWS.keys() & archive.answers.keys()
    } | {
        "queue": archive.json("review", "list", "--all"),
        "dataset": [json.loads(line) for line in archive.ok("review", "export").splitlines()],
    }
    for name, rows in found.items():
        columns = archive.answers[name][0].keys()
        now, then = (
            sorted(json.dumps([row[key] for key in columns]) for row in each)
            for each in (rows, archive.answers[name])
        )
        assert now == then, name


def test_every_table_and_view_is_the_same_before_and_after_compaction(old):
    rows = {table: stored(old, table) for table in TABLES_OF_FORMAT_1}
    assert_same_answers(old)
    assert formats(old) == [(str(old.format),)]
    old.clean_up()
    assert formats(old) == [(str(FORMAT),)]
    assert_same_answers(old)
    assert {table: stored(old, table) for table in TABLES_OF_FORMAT_1} == rows
    assert not (old.directory / "damaged").exists()
    assert old.call(["query", "FROM logs"]).err == ""


def test_its_erasures_still_turn_runs_away_and_new_rows_join_the_old(old):
    late = span()
    late.trace_id = bytes.fromhex(old.answers["erased_run"])
    for _ in range(100):
        trace_id()  # the first seeded ids are those that the archive was written with
    old.add(late, *run({"user.id": "customer-4"}), *run())
    assert old.sql("SELECT count(*) FROM spans") == [(len(old.answers["spans"]) + 2,)]
    assert old.json("subject", "erase", "customer-1")["review_items"] == 1


def test_its_rows_outlast_a_wrong_clock_and_then_expire(old, machine):
    machine.step(40 * DAY)
    old.clean_up()
    machine.step(-40 * DAY)
    old.clean_up()
    machine.wait(HOUR)
    assert old.sql("SELECT count(*) FROM content") == [(len(old.answers["content"]),)]
    spend = old.json("report", "spend")
    machine.wait(29 * DAY)
    assert old.sql("SELECT count(*) FROM runs") == [(0,)]
    assert old.json("report", "spend") == spend
    assert sum(row["cost"] or 0 for row in spend) == pytest.approx(
        sum(row["cost"] or 0 for row in old.answers["calls"])
    )


def test_a_damaged_file_of_it_is_set_aside(old):
    path = old.files("logs")[0]
    path.write_bytes(b"PAR1" + bytes(100) + path.read_bytes()[104:])
    assert "collector-svc migrate" in old.fails("query", "FROM logs")
    old.ok("migrate")
    assert "rows, which started from" in old.call(["query", "FROM logs"]).err
    assert 0 < len(old.sql("FROM logs")) < len(old.answers["logs"])


def contents(archive):
    files = (path for path in archive.directory.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}


def test_commands_that_read_change_nothing_in_either_format(old, machine):
    reading = (
        ["query", "FROM runs"],
        ["report", "spend"],
        ["review", "list"],
        ["explain"],
        ["subject", "export", "customer-1"],
        ["subject", "erase", "customer-1", "--dry-run"],
    )
    before = contents(old)
    for arguments in reading:
        old.ok(*arguments)
    assert contents(old) == before
    assert old.json("subject", "erase", "customer-1")["review_items"] == 1
    with closing(sqlite3.connect(old.directory / "catalog.db")) as db, db:
        db.execute("DELETE FROM damage")  # while such a record lasts, every command moves the archive's clock
    machine.wait(HOUR)
    old.clean_up()
    before = contents(old)
    for arguments in reading[:4]:
        machine.wait(60)
        old.ok(*arguments)
    assert contents(old) == before
