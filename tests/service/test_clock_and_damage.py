import os
import sqlite3
import time
from contextlib import closing

import pytest

from collector_svc.store.database import PAGE_SIZE
from tests.support.backend import Answer
from tests.support.clock import WallClock
from tests.support.spans import request, span
from tests.support.waiting import wait_until

DAY = 86400


def test_steps_of_the_wall_clock_delay_nothing_and_delete_nothing(start_service, backend, tmp_path):
    clock = WallClock(tmp_path)
    service = start_service(
        env=clock.env,
        exporters=backend.exporter(),
        processors={"sampling": {"probability": 0, "first_per_deployment": 0}},
        service={"runs": {"root_grace": "300ms"}},
    )
    dropped = span()
    service.send(request(dropped, span(error="x")))
    clock.step_to(-3600)
    backend.wait_for_spans(1)
    clock.step_to(40 * DAY)
    time.sleep(1.5)  # the store cleans up each second
    service.kill()
    service.start()
    time.sleep(1.5)
    service.send(request(dropped, span(parent=dropped, error="x")))
    assert dropped.span_id in {each.span_id for each in backend.wait_for_spans(3)}
    assert service.metric("collector_spans_dropped_total", reason="duplicate") == 1


def test_a_store_that_is_damaged_while_the_service_runs_is_repaired_without_a_restart(start_service, backend):
    backend.answer = lambda _: Answer(503)
    service = start_service(
        exporters=backend.exporter(),
        processors={"redaction": {"content": "retain"}},
        service={"drain_timeout": "100ms"},
    )
    for _ in range(40):
        service.send(request(span({"gen_ai.prompt": os.urandom(400_000).hex()})))
    wait_until(lambda: not service.metric("collector_open_runs"), "the runs to be decided")
    service.stop()
    service.start()
    with (service.state_dir / "store.db").open("r+b") as file:
        pages = os.fstat(file.fileno()).st_size // PAGE_SIZE
        for page in range(pages // 2, pages // 2 + 60):
            os.pwrite(file.fileno(), bytes(PAGE_SIZE), page * PAGE_SIZE)
    backend.answer = lambda _: Answer()
    wait_until(lambda: service.log.count(" ready") == 3, "the repair")
    service.read_ports()
    service.wait_until_drained()
    lost = service.metric("collector_spans_lifetime_total", outcome="store_damaged")
    assert len({each.span_id for each in backend.spans}) + lost == 40 and 0 < lost < 15


@pytest.mark.parametrize("cut", ["store.db-wal", "store.db*"])
def test_a_store_that_has_lost_its_latest_part_says_so_and_counts_it(start_service, backend, cut):
    service = start_service(exporters=backend.exporter(), service={"runs": {"root_grace": "1h"}})
    service.send(request(*(span() for _ in range(100))))
    service.kill()
    for path in service.state_dir.glob(cut):
        os.truncate(path, 0)
    for _ in range(2):
        assert service.start().metric("collector_spans_lifetime_total", outcome="store_damaged") == 100
        service.kill()
    assert service.log.count("lost its latest transactions") == 1


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE settings SET value = x'c1' WHERE name IN ('clock', 'deployments')",
        "UPDATE intake SET root = 9",
    ],
)
def test_a_row_that_cannot_be_read_does_not_stop_the_service(start_service, backend, change):
    service = start_service(exporters=backend.exporter())
    service.send(request(span()))
    backend.wait_for_spans(1)
    service.send(request(span(parent_span_id=b"12345678")))
    service.kill()
    with closing(sqlite3.connect(service.state_dir / "store.db")) as store, store:
        store.execute(change)
    service.start()
    lost = service.metric("collector_spans_lifetime_total", outcome="store_damaged")
    assert service.metric("collector_open_runs") + lost == 1
