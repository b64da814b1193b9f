import json
import resource
import signal
import socket

import grpc
import psutil
import pytest
from google.rpc import error_details_pb2, status_pb2

from tests.support.backend import Answer
from tests.support.service import SECRET, RunningService, cli
from tests.support.spans import attributes, chat, request, span, trace_id
from tests.support.waiting import wait_until


def rootless(count):
    return request(*(span(parent=span()) for _ in range(count)))


def test_sigterm_decides_open_runs_and_drains(start_service, backend):
    service = start_service(exporters=backend.exporter())
    service.send(rootless(20))
    workers = service.workers
    assert service.stop() == 0
    assert len(backend.spans) == 20 and not any(worker.is_running() for worker in workers)


def test_what_a_shutdown_cannot_deliver_goes_out_at_the_next_start(start_service, backend):
    backend.answer = lambda _: Answer(503)
    service = start_service(exporters=backend.exporter(), service={"drain_timeout": "500ms"})
    service.send(rootless(20))
    assert service.stop() == 3 and "20 items stay in the store" in service.log
    backend.answer = lambda _: Answer()
    service.start()
    assert len(backend.wait_for_spans(20)) == 20


def test_sigkill_loses_nothing_even_if_the_number_of_workers_changes(start_service, backend):
    service = start_service(exporters=backend.exporter(), service={"workers": 2})
    service.send(rootless(20))
    workers = service.workers
    service.kill()
    wait_until(
        lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in workers),
        "workers to end",
    )
    service.configure({"service": {"workers": 3}})
    service.start()
    assert service.metric("collector_spans_recovered_total") == 20
    assert service.stop() == 0 and len(backend.spans) == 20


def test_more_workers_give_the_same_results_and_a_dead_one_is_replaced(start_service, new_backend):
    tops = [span({"user.id": f"user-{n}"}, trace=trace_id()) for n in range(200)]
    traffic = request(*tops, *(chat(parent=top, tokens=(n + 1, 5)) for n, top in enumerate(tops)))
    results = []
    for workers in (1, 2):
        backend = new_backend()
        sampling = {"probability": 0.3, "first_per_deployment": 0}
        service = start_service(
            processors={"sampling": sampling}, exporters=backend.exporter(), service={"workers": workers}
        )
        service.workers[0].kill()
        service.send(traffic)
        service.wait_until_drained()
        assert len(service.workers) == workers and service.metric("collector_worker_restarts_total") == 1
        spans = sorted(each.SerializeToString() for each in backend.spans)
        results.append((spans, round(service.metric("collector_cost_usd_total"), 12)))
    assert results[0] == results[1] and 0 < len(results[0][0]) < 400


def test_a_changed_file_is_taken_on_and_a_bad_one_leaves_the_old_in_force(start_service, backend):
    service = start_service(exporters=backend.exporter(), service={"logs": {"format": "json"}})

    def note_leaves_as():
        count = len(backend.spans)
        service.send(request(span({"app.note": "text"})))
        return attributes(backend.wait_for_spans(count + 1)[-1])["app.note"]

    open_run = span()
    service.send(request(span(parent=open_run)))
    assert note_leaves_as() == note_leaves_as() == "<REDACTED>"
    assert (
        service.log.count("new key with no tag: app.note")
        == service.metric("collector_untagged_keys_total")
        == 1
    )
    assert service.reload({"processors": {"redaction": {"fields": {"app.note": "retain"}}}}, unasked=True)
    assert note_leaves_as() == "text"
    assert not service.reload({"processors": {"redaction": {"fields": {"app.note": "sometimes"}}}})
    assert not service.reload(
        {"processors": {"redaction": {"fields": {"app.note": "drop"}}}, "service": {"workers": 2}}
    )
    assert note_leaves_as() == "text"
    service.send(request(open_run))
    assert len(backend.wait_for_spans(6)) == 6
    errors = [
        line["message"] for line in map(json.loads, service.log.splitlines()) if line["level"] == "error"
    ]
    assert len(errors) == 2 and "app.note" in errors[0] and "service.workers needs a restart" in errors[1]


def test_a_config_map_swap_and_sighup_both_reload(start_service, backend, tmp_path):
    for name, price in (("one", 1), ("two", 2)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "prices.yaml").write_text(f"models: [{{match: [m], input: {price}, output: 0}}]")
    (tmp_path / "..data").symlink_to("one")
    (tmp_path / "prices.yaml").symlink_to("..data/prices.yaml")
    service = start_service(
        processors={"cost": {"prices": str(tmp_path / "prices.yaml")}}, exporters=backend.exporter()
    )
    (tmp_path / "..next").symlink_to("two")
    (tmp_path / "..next").replace(tmp_path / "..data")
    service.wait_for_metric("collector_config_reloads_total", 1, result="success")
    service.send(request(chat(model="m", tokens=(10**6, 0))))
    assert attributes(backend.wait_for_spans(1)[0])["gen_ai.usage.cost"] == 2
    service.process.send_signal(signal.SIGHUP)
    service.wait_for_metric("collector_config_reloads_total", 2, result="success")


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_a_disk_that_takes_no_writes_gives_retryable_refusals_until_it_does(start_service, backend):
    service = start_service(exporters=backend.exporter())
    service.send(request(span()))
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert service.post(request(span())).status == 503
    with pytest.raises(grpc.RpcError) as raised:
        service.send(request(span()), "grpc")
    status = status_pb2.Status.FromString(dict(raised.value.trailing_metadata())["grpc-status-details-bin"])
    assert raised.value.code() == grpc.StatusCode.UNAVAILABLE and status.details[0].Is(
        error_details_pb2.RetryInfo.DESCRIPTOR
    )
    assert service.metric("collector_spans_refused_total", reason="disk_full") == 2
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: service.post(request(span())).status == 200, "the service to recover")
    service.wait_until_drained()
    assert len(backend.spans) == 2


def test_the_start_up_summary_names_what_matters_and_no_secret(start_service, backend):
    service = start_service(exporters=backend.exporter(headers={"authorization": "hunter2"}))
    key_id = cli("hash", "x", "--config", service.config_path).stdout.split(":")[1]
    for fact in (backend.urls["http"], "content: redact", "schema 4", f"hash key id: {key_id}", "cost: "):
        assert fact in service.log
    assert "hunter2" not in service.log and SECRET not in service.log

    second = cli("run", "--config", service.config_path)
    assert (second.returncode, second.stderr.count("\n")) == (
        1,
        1,
    ) and "another collector-svc is using" in second.stderr


@pytest.mark.parametrize("part", ["grpc", "http", "metrics", "state_dir", "file"])
def test_what_cannot_be_opened_gets_one_line_that_names_it(tmp_path, part):
    (tmp_path / "taken").touch()
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        endpoint = {"endpoint": f"127.0.0.1:{occupant.getsockname()[1]}"}
        config, said = {
            "metrics": ({"service": {"metrics": endpoint}}, "for metrics: Address already in use"),
            "state_dir": ({"service": {"state_dir": "taken/state"}}, "taken/state: Not a directory"),
            "file": ({"exporters": {"file": {"path": "taken/out.jsonl"}}}, "cannot write"),
        }.get(
            part,
            (
                {"receivers": {"otlp": {"protocols": {part: endpoint}}}},
                f"{endpoint['endpoint']} for OTLP over",
            ),
        )
        result = cli("run", "--config", RunningService(tmp_path, config).config_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and said in result.stderr


def test_a_failed_reload_leaves_the_store_under_the_old_secret_and_a_good_one_rotates_it(start_service):
    service = start_service(exporters={"file": {"path": "out.jsonl"}})
    assert not service.reload({"service": {"secret": "new"}, "exporters": {"file": {"path": "out.jsonl/x"}}})
    service.kill()
    service.configure({"service": {"secret": SECRET}, "exporters": {"file": {"path": "out.jsonl"}}})
    assert service.start().reload({"service": {"secret": "new"}})
    service.kill()
    service.start().send(request(span({"user.id": "zx81fan", "cart.zx81fan.total": 1})))
    assert service.stop() == 0 and "no tag: cart.<IDENTITY:" in service.log
