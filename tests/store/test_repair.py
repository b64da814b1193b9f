import gzip
import random
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from collector_svc.metrics.registry import Registry
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.assembly import Assembler
from collector_svc.record.batches import Redacted
from collector_svc.store.database import FORMAT, PAGE_SIZE
from collector_svc.store.decisions import Responses
from collector_svc.store.repair import open_store
from collector_svc.store.store import Store
from tests.support.offline import config_from
from tests.support.spans import request, span

CONFIG = config_from({})
SPANS = 1200


def started(directory):
    """The store as the service opens it, with its registry."""
    database, registry = open_store(directory, CONFIG.service.keys), Registry()
    store = Store(
        database, Assembler(CONFIG.service.runs), CONFIG.service.limits, CONFIG.destinations(), registry
    )
    store.recover(0)
    with database.transaction():
        store.note_start()
    return store, registry


def held(store):
    return store.pending(store.routes[0], "traces")


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """Half the spans are open and half in the outbox, as a crash leaves them and as an orderly stop does."""
    stopped, crashed = tmp_path_factory.mktemp("stopped"), tmp_path_factory.mktemp("crashed")
    store, _ = started(stopped)
    for size in [10, 10, 10, 3000] * (SPANS // 80):
        encoded = request(*(span({"a": "x" * size}) for _ in range(10))).SerializeToString()
        with store.database.transaction():
            store.accept(split_request(Signal.TRACES, encoded), "http", 0)
            store.outboxes[store.routes[0].exporter].add([Redacted(Signal.TRACES, 10, encoded)], 0)
    shutil.copytree(stopped, crashed, dirs_exist_ok=True)
    store.database.close()
    return {"stopped": stopped, "crashed": crashed}


def after(damage, source, directory, name="store.db"):
    """How many spans are held and how many are counted as lost, once `damage` has changed a file's bytes."""
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(source, directory)
    (directory / name).write_bytes(damage(bytearray((directory / name).read_bytes())))
    store, registry = started(directory)
    with closing(store.database):
        return held(store), registry.total("collector_spans_lifetime_total", outcome="store_damaged")


def overwrite(start, filling):
    def damage(data):
        data[start : start + len(filling)] = filling
        return data

    return damage


def test_any_one_page_costs_only_its_own_spans_and_they_are_counted(states, tmp_path):
    pages = (states["stopped"] / "store.db").stat().st_size // PAGE_SIZE
    chance = random.Random(1)
    for page in [*range(22), *chance.sample(range(22, pages), 12)]:
        filling = chance.choice([bytes(PAGE_SIZE), chance.randbytes(PAGE_SIZE)])
        kept, lost = after(overwrite(page * PAGE_SIZE, filling), states["stopped"], tmp_path / "state")
        assert kept + lost == SPANS and lost <= 80, page


def test_the_damaged_file_is_kept_until_the_raw_age_and_the_loss_is_logged(states, tmp_path, caplog):
    kept, lost = after(lambda data: data[: len(data) // 2], states["stopped"], tmp_path / "state")
    assert kept + lost == SPANS and kept > SPANS / 4 and "not delivered: store_damaged" in caplog.text
    (aside,) = (tmp_path / "state").glob("damaged-*")
    assert aside.name in caplog.text
    store, registry = started(tmp_path / "state")
    assert registry.total("collector_spans_lifetime_total", outcome="store_damaged") == lost
    for days, is_kept in ((0, True), (2, True), (4, False)):
        with store.database.transaction():
            store.note_time(days * 86400)
        assert aside.exists() is is_kept


def test_a_store_cut_to_nothing_says_so(states, tmp_path, caplog):
    assert after(lambda _: b"", states["stopped"], tmp_path / "state") == (0, 0)
    assert "the file is empty or gone" in caplog.text and "a loss may be larger" in caplog.text


def test_after_a_crash_the_log_is_read_too(states, tmp_path, caplog):
    assert after(bytes, states["crashed"], tmp_path / "state") == (SPANS, 0) and not caplog.text
    assert after(lambda _: b"", states["crashed"], tmp_path / "state") == (SPANS, 0)


@pytest.mark.parametrize("start", [0, 40 * PAGE_SIZE + 5000, 200 * PAGE_SIZE])
def test_a_bad_frame_of_the_log_does_not_take_the_later_ones_with_it(states, tmp_path, start):
    kept, lost = after(
        overwrite(start, b"\0" * 20_000), states["crashed"], tmp_path / "state", "store.db-wal"
    )
    assert kept + lost == SPANS and lost <= 80


def flip(at, bit):
    def damage(data):
        data[at] ^= 1 << bit
        return data

    return damage


@pytest.mark.parametrize(("at", "bit"), [(63, 0), (63, 1), (63, 2), (63, 6), (61, 3), (60, 7)])
def test_a_flipped_bit_in_the_format_number_is_repaired(states, tmp_path, caplog, at, bit):
    assert after(flip(at, bit), states["stopped"], tmp_path / "state") == (SPANS, 0)
    assert "its format number is wrong" in caplog.text


@pytest.mark.parametrize("bit", [0, 1, 2])
@pytest.mark.parametrize("number", [1, 2])
def test_a_store_of_an_earlier_format_is_repaired_too(tmp_path, number, bit):
    (tmp_path / "old").mkdir()
    stored = gzip.decompress(Path(__file__).with_name(f"format-{number}.db.gz").read_bytes())
    (tmp_path / "old" / "store.db").write_bytes(stored)
    whole = after(bytes, tmp_path / "old", tmp_path / "state")
    assert after(flip(63, bit), tmp_path / "old", tmp_path / "state") == whole == (3, 0)


def rows_by_table(database):
    names = database.writer.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    tables = {name for (name,) in names} - {"settings", "sqlite_sequence"}
    return {name: set(database.writer.execute(f"SELECT * FROM {name}")) for name in tables}


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_repair_saves_every_row_of_every_table_whichever_format_wrote_it(tmp_path, number):
    stored = gzip.decompress(Path(__file__).with_name(f"format-{number}.db.gz").read_bytes())
    (tmp_path / "store.db").write_bytes(stored)
    with closing(open_store(tmp_path, CONFIG.service.keys)) as database:
        with database.transaction():
            Responses(database).save({1: 2}, {1: bytes(24)}, 0)
        before = rows_by_table(database)
    with closing(open_store(tmp_path, CONFIG.service.keys, "a page is not as it should be")) as database:
        assert rows_by_table(database) == before and before["responses"]
        assert Responses(database).conflicts({1: 3}) == {1: 2}
