"""Real services and sockets. `test_blame.py` has the many cases that would take too long here."""

import base64
import os
from contextlib import closing

import pytest

from tests.support.backend import Answer
from tests.support.certificates import Certificates
from tests.support.proxy import HOST, Proxy
from tests.support.service import cli
from tests.support.spans import log, request, span, spans_in
from tests.support.waiting import wait_until

PAGE = Answer(body=b"<!DOCTYPE html><html><body>Sign in</body></html>", headers={"Content-Type": "text/html"})


def test_spells_of_any_answer_end_with_everything_delivered(start_service, new_backend):
    spells = [
        ("http", Answer(500)),
        ("http", Answer(404)),
        ("http", PAGE),
        ("grpc", Answer(500)),
        ("grpc", Answer(429)),
    ]
    backends, exporters = [new_backend() for _ in spells], {}
    for number, (backend, (transport, answer)) in enumerate(zip(backends, spells, strict=True)):
        backend.answer = lambda _, answer=answer: answer
        exporters |= backend.exporter(transport, str(number))
    service, root = start_service(exporters=exporters), span()
    service.send(request(root, *(span(parent=root) for _ in range(999))))
    wait_until(lambda: all(len(backend.calls) >= 3 for backend in backends), "retries")
    assert "sign-in page" in " ".join(cli("doctor", "--config", service.config_path).stdout.split())
    assert (
        not service.metric("collector_spans_exported_total")
        and max(len(each.calls) for each in backends) < 30
    )
    for backend in backends:
        backend.accepted.clear()
        backend.answer = lambda _: Answer()
    service.wait_until_drained()
    assert [len(backend.spans) for backend in backends] == [1000] * 5


@pytest.mark.parametrize(("transport", "status"), [("http", 405), ("grpc", 404)])
def test_logs_that_fill_the_outbox_of_a_backend_without_them_do_not_stop_traces(
    start_service, backend, transport, status
):
    backend.answer = lambda call: Answer(status if call.signal == "logs" else 200)
    service = start_service(exporters=backend.exporter(transport, outbox_size="20KiB"))
    wait_until(
        lambda: service.post(request(*(log("text") for _ in range(100)))).status == 503, "a full outbox"
    )
    wait_until(
        lambda: service.post(request(span())) and not service.metric("collector_log_records_pending"),
        "logs to be skipped",
    )
    received = service.metric("collector_log_records_received_total")
    assert service.metric("collector_log_records_dropped_total", reason="signal_unsupported") == received
    assert backend.spans and not service.metric("collector_dead_letters")


def test_what_waits_for_a_renamed_exporter_can_be_given_to_the_new_one(start_service, backend):
    backend.answer = lambda _: Answer(503)
    service = start_service(exporters=backend.exporter(name="old"), service={"drain_timeout": "100ms"})
    service.send(request(span(), span()))
    wait_until(lambda: backend.calls, "a try")
    service.stop()
    backend.answer = lambda _: Answer()
    del service.config["exporters"]
    service.configure({"exporters": backend.exporter(name="new")})
    retry = ("dead-letters", "retry", "--all", "--config", service.start().config_path)
    refused = cli(*retry)
    assert refused.returncode == 1 and "--to; there is otlp_http/new" in refused.stderr
    assert cli(*retry, "--to", "otlp_http/new").returncode == 0
    assert len(backend.wait_for_spans(2)) == 2


def test_deleting_a_dead_letter_is_counted_across_restarts(start_service, backend):
    backend.answer = lambda call: Answer(400 if any(s.name == "bad" for s in spans_in(call.request)) else 200)
    service = start_service(exporters=backend.exporter())
    service.send(request(span(name="bad"), span()))
    # An item is given up only while the backend takes others, and on a busy machine one success can grow too old.
    wait_until(
        lambda: service.post(request(span())).status == 200 and service.metric("collector_dead_letters"),
        "a dead letter",
    )
    cli("dead-letters", "delete", "--all", "--config", service.config_path)
    service.stop()
    assert service.start().metric("collector_spans_lifetime_total", outcome="dead_letter_deleted") == 1


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_a_proxy_is_used_and_its_password_is_not_shown(start_service, backend, transport):
    with closing(Proxy()) as proxy:
        settings = {"endpoint": backend.urls[transport].replace("127.0.0.1", HOST)}
        settings["proxy_url"] = f"http://me:hunter2@127.0.0.1:{proxy.port}"
        service = start_service(exporters={f"otlp_{transport}": settings})
        service.send(request(span()))
        assert backend.wait_for_spans(1) and base64.b64encode(b"me:hunter2") in proxy.heads[0]
        assert cli("doctor", "--config", service.config_path).returncode == 0
    fault = cli("doctor", "--config", service.config_path).stdout
    assert "proxy_url" in fault and "hunter2" not in fault + service.log


def test_grpc_trusts_the_authority_in_ssl_cert_file(start_service, new_backend, tmp_path):
    certificates = Certificates(tmp_path / "pki")
    backend, tls = new_backend(tls=certificates), certificates.settings("ca_file")
    env = os.environ | {"SSL_CERT_FILE": tls.pop("ca_file")}
    service = start_service(env=env, exporters=backend.exporter("grpc", tls=tls))
    service.send(request(span()))
    assert (
        backend.wait_for_spans(1) and cli("doctor", "--config", service.config_path, env=env).returncode == 0
    )
