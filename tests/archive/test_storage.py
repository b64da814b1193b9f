import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from collector_svc.archive.parquet.catalog import Catalog
from collector_svc.archive.parquet.formats import FORMAT
from collector_svc.settings.errors import UserError
from tests.archive.harness import ARCHIVE, DAY, PROCESSORS, Commands, run, trace_of
from tests.support.spans import chat, log, request, span
from tests.support.waiting import wait_until

pytestmark = pytest.mark.files_only


def test_files_are_private_and_partitioned_by_day(shop):
    paths = [shop.whole.directory, *shop.whole.directory.rglob("*")]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    assert shop.whole.files("spans")


def test_importing_a_file_twice_changes_nothing(shop, shop_copy, tmp_path):
    (tmp_path / "in.pb").write_bytes(request(*shop.runs["approved"], *run()).SerializeToString())
    counts = "SELECT (SELECT count(*) FROM spans), (SELECT count(*) FROM content), count(*), sum(model_calls) FROM runs"
    (before,) = shop_copy.sql(counts)
    assert shop_copy.process("process", "--archive", tmp_path / "in.pb") == ""
    shop_copy.ok("process", "--archive", tmp_path / "in.pb")
    assert [now - then for now, then in zip(*shop_copy.sql(counts), before, strict=True)] == [2, 1, 1, 1]


def test_sigkill_while_writing_loses_and_repeats_nothing(start_service):
    service = start_service(processors=PROCESSORS, exporters=ARCHIVE, service={"workers": 2})
    commands = Commands(service.config_path)
    service.send(request(*(each for _ in range(300) for each in run())))
    wait_until(lambda: commands.files("spans"), "the first file")
    service.stop(signal.SIGKILL)
    service.start().wait_until_drained()
    assert commands.sql("SELECT count(*), count(DISTINCT span_id) FROM spans") == [(600, 600)]
    assert commands.sql("SELECT count(*) FROM content") == [(300,)]
    assert commands.sql("SELECT count(*), sum(model_calls) FROM runs") == [(300, 300)]

    # A reload opens the archive anew, and with no more traffic the service still expires content.
    sealed = commands.sealed()
    assert service.reload({"exporters": {"archive": {"content_retention": "1s"}}})
    wait_until(lambda: not commands.files("content"), "content to expire")
    on_disk = commands.everything()
    assert not any(each in on_disk for each in [b"Where is my order?", *sealed])
    assert commands.sql("SELECT count(*) FROM spans") == [(600,)]


def test_a_crash_before_the_catalog_commits_leaves_nothing_in_view(imported, monkeypatch):
    for _ in range(8):
        imported.write(imported.passes(run())[:1])
    batches = imported.passes(run())
    with monkeypatch.context() as patch:
        patch.setattr(Catalog, "swap", lambda self, old, new: sys.exit() if new else None)
        for interrupted in (imported.clean_up, lambda: imported.write(batches)):
            with pytest.raises(SystemExit):
                interrupted()
    assert len(imported.files("spans")) > 8
    assert imported.sql("SELECT count(*) FROM spans") == [(16,)]
    assert len(imported.files("spans")) == 8


def test_compaction_merges_files_under_a_running_query(imported):
    batches = imported.passes(*(run() for _ in range(8)))
    imported.write(batches)
    with imported.archive.storage.read() as session:
        imported.clean_up()
        assert session.tuples("SELECT count(DISTINCT span_id) FROM spans") == [(16,)]
    imported.clean_up()
    imported.write(batches)
    assert [len(imported.files(table)) for table in ("spans", "runs", "content")] == [1, 1, 1]
    assert imported.sql("SELECT count(*) FROM spans") == [(16,)]


def test_retention_deletes_content_first(imported, machine):
    ancient, old, new = run(), run(), run()
    for spans, days in ((ancient, 23), (old, 2), (new, 6)):
        imported.write(imported.passes(spans))
        machine.wait(days * DAY)
    expired = imported.sealed(f"trace_id <> '{trace_of(new)}'")
    assert all(each in imported.everything() for each in expired)
    assert {row[0] for row in imported.sql("SELECT trace_id FROM runs")} == {trace_of(old), trace_of(new)}
    assert not any(each in imported.everything() for each in [trace_of(ancient).encode(), *expired])
    assert "content_retention" in imported.ok("review", "show", trace_of(old))
    assert "On its way." in imported.ok("review", "show", trace_of(new))


def test_a_command_with_another_config_does_not_cut_the_services_retention_short(imported, machine):
    imported.configure({"exporters": {"archive": {"retention": "365d"}}})
    imported.add(*run())
    with closing(imported.archive.storage.writer()) as writer:
        writer.write_for("the service")
        writer.clean_up()
    machine.wait(40 * DAY)
    imported.configure({"exporters": {"archive": {"retention": "30d"}}})
    assert imported.sql("SELECT count(*) FROM calls") == [(1,)]
    with closing(imported.archive.storage.writer()) as writer:
        writer.write_for("the service")
        writer.clean_up()
    assert imported.sql("SELECT count(*) FROM calls") == [(0,)]


def test_a_merged_file_loses_only_its_expired_rows(imported, machine):
    early, late = run(), run()
    imported.write(imported.passes(early))
    machine.wait(DAY - 120)
    imported.write(imported.passes(late))
    machine.wait(120)
    imported.clean_up()
    assert len(imported.files("content")) == 1
    machine.wait(6.5 * DAY)
    imported.clean_up()
    assert imported.sql("SELECT trace_id FROM content") == [(trace_of(late),)]
    assert len(imported.sealed()) == 1


def test_content_of_another_secret_is_out_of_reach(imported):
    imported.add(*(spans := run()))
    imported.configure({"service": {"secret": "another"}})
    assert imported.sql("SELECT content FROM content") == [(None,)]
    assert "previous_secrets" in imported.ok("review", "show", trace_of(spans))


def test_content_is_sealed_even_if_a_reload_has_changed_the_policy(imported):
    imported.configure(
        {"processors": {"redaction/archive": {"unknown": "retain", "fields": {"app.note": "mask"}}}}
    )
    text = "a private matter"
    batches = imported.passes(
        run({"app.note": text, "other": [text]}, question=text, error=text, events={"e": {"other": text}})
    )
    imported.configure({"exporters": {"archive": {"redaction": "redaction"}}})
    imported.write(batches)
    assert text.encode() not in imported.everything()
    assert imported.ok("query", "SELECT content FROM content", "--format", "json").count(text) == 5


def test_odd_values_and_clocks_are_stored_and_shown(imported):
    odd = {
        "nul": "a\0b",
        "nan": float("nan"),
        "bytes": b"\xff\0",
        "map": {"a": [1, None]},
        "": "x",
        "Nul": 2**63 - 1,
    }
    imported.configure({"processors": {"redaction/archive": {"fields": {"odd.*": "retain"}}}})
    attributes = {f"odd.{key}": value for key, value in odd.items()} | {"input.value": "x" * 3_000_000}
    far, never = chat(attributes | {"cost_units": 1e300}, tokens=(2**63 - 1, 1), error="x"), span(name="")
    far.start_time_unix_nano, far.end_time_unix_nano, never.start_time_unix_nano = 2**64 - 2, 2**64 - 1, 0
    imported.write(imported.passes([far, never], [log(b"\xff", attributes, of=far), log(0)]))
    assert imported.sql("SELECT attributes->>'odd.nul' FROM spans ORDER BY start_time") == [
        (None,),
        ("a\0b",),
    ]
    assert imported.sql("SELECT count(*) FROM logs") == [(2,)]
    assert imported.ok("explain").count("run 01") == 2
    assert "2554" in imported.ok("report", "--format", "html") and "2554" in imported.ok(
        "explain", "--packet"
    )


def test_a_full_archive_takes_no_more(imported):
    imported.configure({"exporters": {"archive": {"max_size": "1KiB"}}})
    with pytest.raises(UserError, match="reached its max_size"):
        imported.write(imported.passes(run(), run()))


def test_a_newer_format_deletes_nothing(imported):
    imported.add(*run())
    with closing(sqlite3.connect(imported.directory / "catalog.db")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    assert "run a newer collector-svc" in imported.fails("query", "SELECT 1")
    assert imported.files("spans")


def test_a_service_with_no_archive_loads_neither_it_nor_duckdb():
    script = (
        "import sys, collector_svc.cli.main, collector_svc.service.app, collector_svc.service.worker\n"
        "from collector_svc.config.loading import load_config\n"
        "from collector_svc.config.description import check_and_describe\n"
        "check_and_describe(load_config(None))\n"
        "print([name for name in sys.modules if name.startswith(('duckdb', 'collector_svc.archive'))])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_report_that_does_not_fit_in_memory_uses_the_disk_and_leaves_nothing_there(imported, monkeypatch):
    imported.add(*run())
    monkeypatch.setattr("collector_svc.archive.engine.READER_MEMORY", "48MiB")
    many = "SELECT count(*), {} FROM (SELECT md5(range::VARCHAR) AS id FROM range(1500000))"
    with imported.archive.storage.read() as session:
        session.tuples("CREATE TEMP TABLE large AS SELECT md5(range::VARCHAR) FROM range(1500000)")
        (spilled,) = imported.directory.glob("spill/*")
        assert spilled.parent.stat().st_mode & 0o777 == 0o700
        shutil.copytree(spilled, spilled.with_name("of-a-killed-reader"))
        assert session.tuples(many.format("len(list(id))")) == [(1_500_000, 1_500_000)]  # which cannot spill
    assert not spilled.exists()
    assert imported.sql("SELECT current_setting('temp_directory')") == [("",)]
    assert not list(imported.directory.glob("spill/*"))
