"""Damaged Parquet files and catalogs."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest

from tests.archive.harness import ARCHIVE, DAY, PROCESSORS, Commands, run, trace_of
from tests.support.spans import request
from tests.support.waiting import wait_until

pytestmark = pytest.mark.files_only

PERSON = {"user.id": "jane"}


def zero(path, start, length):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(length))


def zero_column(path, column, row_group=0):
    query = """SELECT coalesce(dictionary_page_offset, data_page_offset), total_compressed_size
               FROM parquet_metadata(?) WHERE path_in_schema = ? AND row_group_id = ?"""
    start, size = duckdb.execute(query, [str(path), column, row_group]).fetchall()[0]
    zero(path, start + size // 2, 16)


def rot(path, column="trace_id"):
    """As a disk does it, with no change to the file's size or time."""
    status = path.stat()
    zero_column(path, column)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


HARMS = {
    "cut short": lambda path: os.truncate(path, 40),
    "no footer": lambda path: os.truncate(path, path.stat().st_size - 500),
    "emptied": lambda path: os.truncate(path, 0),
    "zeroed": lambda path: zero(path, 0, path.stat().st_size),
    "missing": lambda path: path.unlink(),
    "a page": lambda path: zero_column(path, "trace_id"),
}


def set_aside(archive):
    return [path for path in archive.directory.glob("damaged/**/*") if path.is_file()]


def count(archive, view="spans"):
    return archive.sql(f"SELECT count(*) FROM {view}")[0][0]


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_file_is_set_aside_and_the_rest_works(imported, machine, harm):
    imported.add(*run())
    (path,) = imported.files("spans")
    imported.add(*run(PERSON))
    HARMS[harm](path)
    left = [path.read_bytes()] if path.exists() else []
    imported.add(*run())
    machine.wait(DAY)
    imported.clean_up()
    assert len(imported.files("spans")) == 1
    assert [each.read_bytes() for each in set_aside(imported)] == left
    answer = imported.call(["query", "SELECT count(*) FROM spans", "--format", "csv"])
    assert answer.out.split()[-1] == "4" and "2 of its 2 rows" in answer.err
    assert json.loads(imported.call(["subject", "erase", "jane", "--format", "json"]).out)["spans"] == 2
    assert count(imported) == 2


def test_importing_again_restores_lost_rows_and_repeats_no_content(imported):
    imported.add(*(spans := run()))
    HARMS["missing"](*imported.files("spans"))
    imported.add(*spans)
    assert (count(imported), count(imported, "content")) == (2, 1)


def test_rot_is_found_by_a_merge_and_by_the_daily_check(imported, machine):
    imported.add(*run())
    (content,), (spans,) = imported.files("content"), imported.files("spans")
    imported.write(imported.passes(run()))
    rot(content, "sealed")  # DuckDB reads this without complaint
    with closing(imported.archive.storage.writer()) as writer:
        for _ in range(7):
            writer.verify_next_file()
        assert writer.damaged_files == 1 and not content.exists()
        rot(spans)
        machine.wait(DAY)
        writer.clean_up()
        assert writer.damaged_files == 2 and not spans.exists()
    assert (count(imported), count(imported, "content")) == (2, 1)


def test_a_query_that_fails_on_rot_works_the_next_time(imported):
    imported.add(*run())
    (path,) = imported.files("spans")
    status = path.stat()
    zero(path, status.st_size - 8, 8)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "run this again" in imported.fails("query", "FROM spans")
    assert (count(imported), count(imported, "runs")) == (0, 1)


def test_only_reports_of_the_damaged_period_say_so(imported):
    imported.add(*run())
    HARMS["zeroed"](*imported.files("runs"))
    assert "may be incomplete" in imported.ok("report", "--format", "html")
    assert "may be incomplete" in imported.call(["report", "spend", "--format", "json"]).err
    for option, day in (("--since", "2026-10-01"), ("--until", "2026-09-01")):
        assert "damaged" not in imported.call(["report", option, day]).err


def test_an_erasure_is_not_complete_until_retention_takes_the_damaged_file(imported, machine):
    imported.add(*run(PERSON))
    rot(*imported.files("content"), "sealed")
    erased = imported.call(["subject", "erase", "jane"])
    (kept,) = set_aside(imported)
    assert "not complete" in erased.code and f"rm {kept}" in erased.out and "Erased:" not in erased.out
    machine.wait(7 * DAY - 60)
    imported.clean_up()
    assert kept.exists()
    machine.wait(120)
    assert imported.call(["query", "FROM content"]).err == "" and not kept.exists()
    assert imported.json("subject", "erase", "jane")["damaged_files"] == []


def zero_table(path, table):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    zero(path, (page - 1) * 4096, 4096)


@pytest.mark.parametrize("harm", ["cut short", "emptied", "zeroed", "missing", "parts", "erased_people"])
def test_a_damaged_catalog_is_rebuilt_with_its_erasures(imported, harm):
    theirs, other = run(PERSON), run()
    imported.add(*theirs, *other)
    imported.ok("subject", "erase", "jane")
    imported.ok("review", "confirm", trace_of(other))
    path = imported.directory / "catalog.db"
    with closing(imported.archive.storage.writer()) as writer:
        HARMS[harm](path) if harm in HARMS else zero_table(path, harm)
        left = path.exists()
        for batch in imported.passes(theirs, run(PERSON), run()):
            writer.write(batch)
    assert imported.sql("SELECT count(*), count(*) FILTER (erased) FROM runs") == [(4, 2)]
    assert count(imported) == 4
    assert len(set_aside(imported)) == left
    exported = imported.call(["review", "export"])
    assert exported.out.count("confirmed") == (harm not in HARMS)
    assert ("any others are lost" if harm in HARMS else "no review verdict was lost") in exported.err


def test_a_rebuilt_catalog_does_not_bring_back_merged_or_erased_rows(imported, machine, tmp_path):
    imported.write(imported.passes(theirs := run(PERSON), run()))
    shutil.copytree(imported.directory, tmp_path / "before", ignore=shutil.ignore_patterns("*.db", "*.copy"))
    machine.wait(DAY)
    imported.clean_up()
    imported.ok("subject", "erase", "jane")
    shutil.copytree(tmp_path / "before", imported.directory, dirs_exist_ok=True)  # as if no sweep had come
    (imported.directory / "catalog.db").unlink()
    assert [count(imported, view) for view in ("spans", "content", "runs")] == [2, 1, 2]
    assert trace_of(theirs).encode() not in imported.everything()


def test_with_no_record_of_erasures_earlier_runs_that_name_anyone_are_turned_away(imported):
    theirs, other = run(PERSON), run({"user.id": "john"})
    imported.add(*theirs, *other)
    imported.ok("subject", "erase", "jane")
    for name in ("catalog.db", "erasures.copy"):
        os.truncate(imported.directory / name, 0)
    imported.add(*theirs, *other, *(nameless := run()))
    assert set(imported.sql("SELECT trace_id FROM spans")) == {(trace_of(other),), (trace_of(nameless),)}
    assert count(imported, "runs") == 3


def test_files_that_were_set_aside_still_expire_after_the_catalog_is_lost(imported, machine):
    imported.add(*run())
    HARMS["zeroed"](*imported.files("spans"))
    imported.clean_up()
    HARMS["zeroed"](*imported.files("runs"))
    HARMS["zeroed"](imported.directory / "catalog.db")
    with imported.archive.storage.read() as session:
        assert len(session.warnings) == 2 and len(set_aside(imported)) == 3
    machine.wait(32 * DAY)
    imported.clean_up()
    assert set_aside(imported) == imported.files("content") == []


def test_the_service_starts_and_writes_over_a_damaged_catalog_and_file(imported, start_service):
    imported.add(*run())
    HARMS["cut short"](*imported.files("spans"))
    HARMS["emptied"](imported.directory / "catalog.db")
    exporters = {"archive": ARCHIVE["archive"] | {"path": str(imported.directory)}}
    service = start_service(processors=PROCESSORS, exporters=exporters)
    service.send(request(*run()))
    service.wait_until_drained()
    wait_until(lambda: "It is kept as" in service.log, "a word of the file")
    assert "catalog was damaged" in service.log
    assert [count(Commands(service.config_path), view) for view in ("spans", "runs")] == [2, 2]
    assert service.stop() == 0
    assert service.start().metric("collector_archive_damaged_files_total", exporter="archive") == 2
