"""What a real process does at SIGTERM and SIGHUP, and how it recovers from a backlog that is too old."""

import signal
import subprocess
import sys
import time
from collections import Counter

import psutil

from tests.support.backend import Answer
from tests.support.service import COMMAND, RunningService
from tests.support.spans import request, span, spans_in
from tests.support.waiting import wait_until

EU = 'run.all_attributes["tenant.region"] == "eu"'


def two_tenants(new_backend):
    eu, rest = new_backend(), new_backend()
    return eu, rest, eu.exporter(name="eu", when=EU) | rest.exporter(name="rest", when="otherwise")


def children_of(roots):
    return request(*(span(parent=root) for root in roots for _ in range(3)))


def test_runs_whose_tenant_is_on_the_root_wait_through_a_restart_and_settled_ones_leave(
    start_service, new_backend
):
    eu, rest, exporters = two_tenants(new_backend)
    service = start_service(exporters=exporters, service={"runs": {"root_grace": "1h"}})
    roots = [span({"tenant.region": "eu"}) for _ in range(20)]
    service.send(children_of(roots))
    service.send(request(span({"tenant.region": "eu"}), span({"tenant.region": "us"})))
    assert service.stop() == 0 and "20 runs stay open" in service.log
    assert (len(eu.spans), len(rest.spans)) == (1, 1)
    service.start().send(request(*roots))
    assert service.stop() == 0 and (len(eu.spans), len(rest.spans)) == (81, 1)


def test_a_restart_splits_no_session(start_service, backend):
    sampling = {"probability": 0.3, "unit": "session", "first_per_deployment": 0}
    service = start_service(processors={"sampling": sampling}, exporters=backend.exporter())
    roots = [span({"session.id": f"s{number // 2}"}) for number in range(600)]
    service.send(children_of(roots))
    service.stop()
    service.start().send(request(*roots))
    service.wait_until_drained()
    session_of = {root.trace_id: number // 2 for number, root in enumerate(roots)}
    sizes = Counter(session_of[each.trace_id] for each in backend.spans)
    assert set(sizes.values()) == {8} and 60 < len(sizes) < 120


def test_the_last_shutdown_decides_every_run_and_guesses_no_tenant(start_service, new_backend, backend):
    eu, rest, exporters = two_tenants(new_backend)
    runs = {"at_shutdown": "decide", "root_grace": "1h"}
    service = start_service(exporters=exporters | backend.exporter(), service={"runs": runs})
    service.send(children_of([span({"tenant.region": "eu"})]))
    service.send(request(span()))
    assert service.stop() == 0
    assert [len(each.spans) for each in (eu, rest, backend)] == [0, 1, 4]
    counted = {"exporter": "otlp_http/rest", "outcome": "not_routed"}
    assert service.start().metric("collector_spans_lifetime_total", **counted) == 3


def test_sighup_while_it_starts_does_not_end_it(tmp_path):
    service = RunningService(tmp_path)
    with (tmp_path / "service.log").open("wb") as log:
        service.process = subprocess.Popen([*COMMAND, "run", "--config", service.config_path], stderr=log)
    try:
        # Nothing can be done for the interpreter's own start, which is over once an extension of ours is loaded.
        maps = psutil.Process(service.process.pid).memory_maps
        wait_until(lambda: any("site-packages" in each.path for each in maps()), "a library to load")
        while "ready" not in service.log:
            assert service.process.poll() is None
            service.process.send_signal(signal.SIGHUP)
            time.sleep(0.05)
    finally:
        service.kill()


def test_a_full_outbox_of_spans_that_are_too_old_clears_by_itself(start_service, backend):
    backend.answer = lambda _: Answer(503)
    service = start_service(exporters=backend.exporter(outbox_size="8KiB"))
    wait_until(
        lambda: service.post(request(*(span(name="old") for _ in range(10)))).status == 503, "a full outbox"
    )
    old = service.metric("collector_spans_received_total")
    backend.answer = lambda call: Answer(400 if any(s.name == "old" for s in spans_in(call.request)) else 200)

    def is_clear():
        service.post(request(span()))
        time.sleep(0.1)
        return service.metric("collector_spans_dropped_total", reason="dead_letter") == old

    wait_until(is_clear, "the old spans to become dead letters")
    service.wait_until_drained()
    assert len(backend.spans) == service.metric("collector_spans_received_total") - old > 0


def test_a_shutdown_that_hangs_is_cut_short(tmp_path, monkeypatch):
    program = """
import asyncio
from collector_svc.__main__ import main
from collector_svc.service import app
app.CLOSING_SECONDS, app.Service._stop_receivers = 1, lambda _: asyncio.Event().wait()
main()
"""
    monkeypatch.setattr("tests.support.service.COMMAND", [sys.executable, "-c", program])
    service = RunningService(tmp_path, {"service": {"drain_timeout": "1s"}}, fresh=True).start()
    assert service.stop() == 1 and "Timeout" in service.log
