import asyncio
import contextlib
import os
import signal
import tomllib
from pathlib import Path

import msgspec
import psutil
import pytest
import yaml

from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.work import Job, Task
from collector_svc.service import supervisor
from collector_svc.store.dispatcher import WorkerDied
from tests.support.offline import config_from
from tests.support.plugins import environment_with
from tests.support.service import cli
from tests.support.spans import attributes, request, span

EXAMPLE = Path(__file__).parents[2] / "examples" / "tenant_tier"


def test_the_example_processor_is_found_by_its_entry_point(start_service, backend, tmp_path):
    points = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"][
        "collector_svc.processors"
    ]
    config = yaml.safe_load((EXAMPLE / "collector.yaml").read_text())
    service = start_service(
        environment_with(tmp_path / "site", points, EXAMPLE), exporters=backend.exporter(), **config
    )
    service.send(request(span({"app.tenant": "acme"}), span({"app.tenant": "other"})))
    assert [attributes(each)["app.tier"] for each in backend.wait_for_spans(2)] == ["premium", "standard"]
    assert "invariants, tenant_tier, sampling" in service.log


def test_a_span_that_breaks_a_processor_or_a_worker_stops_nothing_and_never_leaves_raw(
    start_service, backend, tmp_path
):
    env = environment_with(tmp_path / "site", {"faulty": "faulty_processor:Faulty"}, Path(__file__).parent)
    service = start_service(env, processors={"faulty": {}}, exporters=backend.exporter())
    names = ["fine", "raises", "kills_worker", "kills_redaction"]
    service.send(request(*(span({"gen_ai.prompt": "private words"}, name=name) for name in names)))
    service.wait_until_drained()
    left = {each.name: attributes(each) for each in backend.spans}
    assert {name: each["collector.sampling.rule"] for name, each in left.items()} == {
        "fine": "first_per_deployment",
        "raises": "processor_failure",
        "kills_worker": "processor_failure",
    }
    assert {each["gen_ai.prompt"] for each in left.values()} == {"<REDACTED>"}
    assert service.metric("collector_spans_dropped_total", reason="crashes_worker") == 1
    assert service.metric("collector_processor_failures_total", processor="faulty") == 1
    assert "ValueError" in service.log and "private" not in service.log


def test_a_run_that_kills_the_whole_service_is_set_aside_and_can_be_retried(start_service, backend, tmp_path):
    env = environment_with(tmp_path / "site", {"faulty": "faulty_processor:Faulty"}, Path(__file__).parent)
    service = start_service(env, processors={"faulty": {}}, exporters=backend.exporter())
    names = ["before", "kills_redaction_and_service", "after"]
    service.send(request(*(span({"gen_ai.prompt": "private words"}, name=name) for name in names)))
    for _ in range(4):
        assert service.process.wait(30) == -signal.SIGKILL
        with contextlib.suppress(AssertionError):  # it may be dead again before it is seen to be ready
            service.start()
    service.wait_until_drained()
    rules = {each.name: attributes(each)["collector.sampling.rule"] for each in backend.spans}
    assert rules == dict.fromkeys(["before", "after"], "first_per_deployment")
    assert service.metric("collector_spans_lifetime_total", outcome="crashes_worker") == 1
    config = ("--all", "--config", service.config_path)
    shown = cli("dead-letters", "show", *config, env=env)
    assert (
        "not been redacted" in shown.stderr and not shown.stdout and b"private" not in service.state_bytes()
    )
    service.stop()
    service.env = env | {"IS_MENDED": "1"}
    assert cli("dead-letters", "retry", *config, env=env).returncode == 0
    backend.accepted.clear()
    service.start()
    (retried,) = backend.wait_for_spans(1)
    assert (retried.name, attributes(retried)["gen_ai.prompt"]) == (names[1], "<REDACTED>")
    service.wait_until_drained()
    assert service.imbalance("otlp_http/backend") == 0


@pytest.mark.skipif(not psutil.LINUX, reason="reads a process's CPU time from /proc")
@pytest.mark.parametrize("how", ["stopped", "spins"])
def test_a_worker_that_hangs_is_killed(how, tmp_path, monkeypatch):
    env = environment_with(tmp_path / "site", {"faulty": "faulty_processor:Faulty"}, Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", env["PYTHONPATH"])
    for path in env["PYTHONPATH"].split(os.pathsep):
        monkeypatch.syspath_prepend(path)
    config = config_from({"processors": {"faulty": {}}})
    received = split_request(Signal.TRACES, request(span({"a": "x" * 2**21}, name=how)).SerializeToString())
    limits = {
        "_WATCH_SECONDS": 0.1,
        "IDLE_SECONDS": 0.5 if how == "stopped" else 99,
        "JOB_SECONDS_PER_MIB": 0,
    }
    for name, value in (limits | {"JOB_SECONDS": 0.5 if how == "spins" else 99}).items():
        monkeypatch.setattr(supervisor, name, value)

    async def hang():
        worker = supervisor.Worker()
        await worker.prepare(config)
        if how == "stopped":
            os.kill(worker.pid, signal.SIGSTOP)
        with pytest.raises(WorkerDied):
            await asyncio.wait_for(
                worker.process(Job([Task([msgspec.msgpack.encode(received.fragments[0])])], 0)), 30
            )
        assert not worker.alive

    asyncio.run(hang())
