import json
import time

import pytest

from tests.support.backend import Answer
from tests.support.certificates import Certificates
from tests.support.service import cli
from tests.support.spans import attributes, log, request, span, spans_in
from tests.support.waiting import wait_until

RETAIN_CONTENT = {"redaction": {"content": "retain"}}
each_transport = pytest.mark.parametrize("transport", ["grpc", "http"])


def test_headers_compression_json_and_mutual_tls_reach_the_backend(start_service, new_backend, tmp_path):
    certificates = Certificates(tmp_path / "pki")
    options = [
        ("grpc", {"compression": "gzip"}),
        *(("http", {"compression": name}) for name in ("gzip", "zstd", "deflate")),
        ("http", {"encoding": "json", "signals": "traces"}),
    ]
    backends, exporters = [new_backend(tls=certificates) for _ in options], {}
    for number, (backend, (transport, more)) in enumerate(zip(backends, options, strict=True)):
        common = {"headers": {"X-Api-Key": "hunter2"}, "tls": certificates.settings("ca_file")}
        exporters |= backend.exporter(transport, str(number), **common, **more)
    service = start_service(exporters=exporters)
    sent = span()
    service.send(request(sent))
    service.send(request(log("text")))
    service.wait_until_drained()
    assert [[each.span_id for each in backend.spans] for backend in backends] == [[sent.span_id]] * 5
    assert [len(backend.logs) for backend in backends] == [1, 1, 1, 1, 0]
    assert {backend.calls[0].headers["x-api-key"] for backend in backends} == {"hunter2"}
    assert [backend.calls[0].headers.get("content-encoding") for backend in backends[1:]] == [
        "gzip",
        "zstd",
        "deflate",
        None,
    ]
    assert "hunter2" not in service.log + service.metrics_text()


@each_transport
@pytest.mark.parametrize("cap", [4 * 2**20, 2**20], ids=["cap as configured", "cap lower than configured"])
def test_batches_split_by_bytes_and_an_oversized_span_is_cut_and_marked(
    start_service, new_backend, transport, cap
):
    backend = new_backend(max_bytes=cap)
    service = start_service(processors=RETAIN_CONTENT, exporters=backend.exporter(transport))
    root = span({"gen_ai.prompt": "é" * 2_500_000, "gen_ai.request.model": "gpt-4o"})
    service.send(request(root, *(span({"gen_ai.prompt": "x" * 100_000}, parent=root) for _ in range(150))))
    left = {each.span_id: attributes(each) for each in backend.wait_for_spans(151)}
    big = left.pop(root.span_id)
    assert big["collector.truncated"] and big["gen_ai.prompt"].endswith("é<TRUNCATED>")
    assert len(big["gen_ai.prompt"].encode()) > cap / 3 and big["gen_ai.request.model"] == "gpt-4o"
    assert [len(each["gen_ai.prompt"]) for each in left.values()] == [100_000] * 150


@each_transport
def test_passing_faults_are_retried_no_sooner_than_asked(start_service, backend, transport):
    script, times = [Answer(503), Answer(hang_up=True), Answer(429, retry_after=2)], []
    backend.answer = lambda _: times.append(time.monotonic()) or (script.pop(0) if script else Answer())
    service = start_service(exporters=backend.exporter(transport))
    service.send(request(span()))
    service.wait_for_metric("collector_spans_exported_total", 1)
    assert len(times) == 4 and times[3] - times[2] >= 1.9


def test_replies_are_read_whatever_their_form_and_partial_success_is_not_retried(start_service, backend):
    partial = json.dumps(
        {"partialSuccess": {"rejectedSpans": "1", "errorMessage": "jane@example.com"}}
    ).encode()
    script = [
        Answer(body=b'{"id": "job"}', headers={"Content-Type": "application/json"}),
        Answer(body=b"OK"),
        Answer(body=partial),
        Answer(rejected=1),
    ]
    backend.answer = lambda _: script.pop(0)
    service = start_service(exporters=backend.exporter())
    for _ in range(4):
        service.send(request(span(), span()))
        service.wait_until_drained()
    assert len(backend.calls) == 4
    assert service.metric("collector_spans_exported_total") == 6
    assert service.metric("collector_spans_dropped_total", reason="rejected_by_backend") == 2
    assert "jane" not in service.log


@each_transport
def test_a_wrong_credential_holds_the_data_until_its_file_is_fixed(
    start_service, backend, transport, tmp_path
):
    backend.answer = lambda call: Answer(200 if call.headers["authorization"] == "right" else 401)
    (tmp_path / "token").write_text("wrong")
    service = start_service(
        exporters=backend.exporter(transport, headers={"authorization": f"${{file:{tmp_path}/token}}"})
    )
    service.send(request(span()))
    service.wait_for_metric("collector_export_failures_total", 2, reason="unauthorized")
    assert "until the credential is fixed" in service.log
    (tmp_path / "token").write_text("right")
    assert len(backend.wait_for_spans(1)) == 1


@each_transport
def test_a_refused_batch_is_split_and_its_bad_span_can_be_listed_and_retried(
    start_service, backend, transport
):
    backend.answer = lambda call: Answer(
        400 if any(s.name == "bad" for s in spans_in(call.request)) else 200, body=b""
    )
    service = start_service(exporters=backend.exporter(transport))
    bad = span({"gen_ai.prompt": "private words"}, name="bad")
    service.send(request(*(span() for _ in range(20)), bad, *(span() for _ in range(20))))
    service.wait_until_drained()
    assert len(backend.spans) == 40
    assert (
        service.metric("collector_spans_dropped_total", reason="dead_letter")
        == service.metric("collector_dead_letters")
        == 1
    )
    config = ("--config", service.config_path)
    assert f"otlp_{transport}/backend" in cli("dead-letters", "list", *config).stdout
    shown = cli("dead-letters", "show", "1", *config).stdout
    assert bad.span_id.hex() in shown and "private" not in shown

    backend.answer = lambda _: Answer()
    assert cli("dead-letters", "retry", "--all", *config).returncode == 0
    assert backend.wait_for_spans(41)[-1].span_id == bad.span_id
    service.wait_until_drained()
    assert service.metric("collector_dead_letters") == service.imbalance(f"otlp_{transport}/backend") == 0


def test_a_redirect_is_not_followed(start_service, new_backend):
    backend, elsewhere = new_backend(), new_backend()
    backend.answer = lambda _: Answer(307, headers={"Location": elsewhere.urls["http"] + "/v1/traces"})
    service = start_service(exporters=backend.exporter())
    service.send(request(span()))
    service.wait_for_metric("collector_export_failures_total", 2, reason="unsupported")
    assert not elsewhere.calls and service.metric("collector_spans_pending") == 1


def send_until(service, condition):
    """Returns how many spans were acknowledged."""
    for sent in range(500):
        response = service.post(request(span({"gen_ai.prompt": "x" * 20_000})))
        if response.status != 200 or condition():
            return sent + (response.status == 200), response
        time.sleep(0.01)
    raise AssertionError("the outbox never filled")


def test_a_full_outbox_pushes_back_while_the_other_backend_gets_all_that_was_acknowledged(
    start_service, new_backend
):
    down, up = new_backend(), new_backend()
    down.answer = lambda _: Answer(503)
    service = start_service(
        processors=RETAIN_CONTENT,
        exporters=down.exporter(name="down", outbox_size="200KiB") | up.exporter(name="up"),
    )
    acknowledged, refusal = send_until(service, lambda: False)
    assert (refusal.status, refusal.getheader("Retry-After")) == (503, "1")
    assert [service.http("GET", path, port="health").status for path in ("/healthz", "/readyz")] == [200, 503]
    assert len(up.wait_for_spans(acknowledged)) == acknowledged
    down.answer = lambda _: Answer()
    assert len(down.wait_for_spans(acknowledged)) == acknowledged
    wait_until(lambda: service.post(request(span())).status == 200, "room again")


def test_drop_oldest_loses_counted_data_and_never_pushes_back(start_service, backend):
    backend.answer = lambda _: Answer(503)
    service = start_service(
        processors=RETAIN_CONTENT, exporters=backend.exporter(outbox_size="200KiB", on_full="drop_oldest")
    )
    acknowledged, last = send_until(
        service, lambda: service.metric("collector_spans_dropped_total", reason="outbox_full")
    )
    assert last.status == 200
    backend.answer = lambda _: Answer()
    service.wait_until_drained()
    assert (
        len(backend.spans) + service.metric("collector_spans_dropped_total", reason="outbox_full")
        == acknowledged
    )


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_what_waits_of_a_signal_that_is_removed_becomes_a_dead_letter(start_service, backend, how):
    def taking(*signals):
        return {"exporters": backend.exporter(signals=list(signals))}

    backend.answer = lambda call: Answer(200 if spans_in(call.request) else 503)
    service = start_service(**taking("traces", "logs"), service={"drain_timeout": "1s"})
    service.send(request(log("one"), log("two")))
    service.wait_for_metric("collector_export_failures_total", 1)
    if how == "reload":
        assert service.reload(taking("traces"))
    else:
        service.kill()
        service.configure(taking("traces"))
        service.start()
    service.wait_for_metric("collector_log_records_dropped_total", 2, reason="exporter_removed")
    assert service.imbalance("otlp_http/backend", "log_records") == 0

    backend.answer, retry = lambda _: Answer(), ("dead-letters", "retry", "--all", "-c", service.config_path)
    assert "no longer configured to take them" in cli(*retry).stderr
    assert service.reload(taking("traces", "logs")) and cli(*retry).returncode == 0
    wait_until(lambda: len(backend.logs) == 2, "the log records")
    assert service.stop() == 0
