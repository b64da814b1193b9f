"""Kafka in and out, with a real broker, and with a real Collector at the other end."""

import os
import uuid
from contextlib import contextmanager

import pytest
import yaml

from tests.archive.harness import Commands
from tests.interop.kafka_broker import PASSWORD, SIGNALS, USER, Broker
from tests.interop.programs import TOOLS, free_port, serving
from tests.support.backend import Answer
from tests.support.points import counter, metrics_request, points_in
from tests.support.service import RunningService, cli
from tests.support.spans import attributes, chat, log, request, span
from tests.support.waiting import wait_until


def reading(topics, **settings):
    return {"kafka": topics | {"group_id": uuid.uuid4().hex} | settings}


def send_traffic(client):
    """Returns the roots."""
    roots = [span({"user.id": "jane"}) for _ in range(30)]
    client.send(request(*roots, *(chat(parent=each) for each in roots)))
    client.send(request(*(log("x", of=each) for each in roots), log("outside any trace")))
    client.send(metrics_request(counter({"a": 1}, {"a": 2})))
    return roots


def assert_it_arrives(backend):
    def counts():
        return (
            len(backend.spans),
            len(backend.logs),
            len(points_in(*(call.request for call in backend.accepted))),
        )

    wait_until(lambda: counts() == (60, 31, 2), "all three signals")
    assert sum("gen_ai.usage.cost" in attributes(each) for each in backend.spans) == 30
    assert "jane" not in repr(backend.spans)


@contextmanager
def collector(directory, receivers, exporters):
    client = RunningService(directory / "client")  # never started
    client.ports = {"http": free_port()}
    otlp = {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{client.ports['http']}"}}}}
    pipelines = {name: {"receivers": ["otlp", *receivers], "exporters": list(exporters)} for name in SIGNALS}
    service = {"pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}}
    config = {"receivers": otlp | receivers, "exporters": exporters, "service": service}
    (directory / "otelcol.yaml").write_text(yaml.safe_dump(config))
    with serving([TOOLS / "otelcol-interop", "--config=otelcol.yaml"], client.ports["http"], directory):
        yield client


def encoded_as(topics, encoding):
    return topics | {name: topics[name] | {"encoding": encoding} for name in SIGNALS}


@pytest.mark.parametrize("encoding", ["otlp_proto", "otlp_json"])
def test_a_collector_writes_and_the_service_reads(broker, start_service, backend, tmp_path, encoding):
    topics = encoded_as(broker.new_topics(), encoding)
    with collector(tmp_path, {}, {"kafka": topics | {"partition_traces_by_id": True}}) as client:
        send_traffic(client)
    start_service(receivers=reading(topics), exporters=backend.exporter())
    assert_it_arrives(backend)


@pytest.mark.parametrize("encoding", ["otlp_proto", "otlp_json"])
def test_the_service_writes_and_a_collector_reads(broker, start_service, backend, tmp_path, encoding):
    topics = encoded_as(broker.new_topics(), encoding)
    send_traffic(start_service(exporters={"kafka": topics}))
    own = {name: {"topics": [topics[name]["topic"]], "encoding": encoding} for name in SIGNALS}
    receivers = reading(topics | own, initial_offset="earliest")
    with collector(tmp_path, receivers, {"otlp_http": {"endpoint": backend.urls["http"]}}):
        assert_it_arrives(backend)


def test_both_put_a_trace_in_the_same_partition(broker, start_service, tmp_path):
    topics = broker.new_topics(partitions=7)
    service = start_service(exporters={"kafka": topics})
    roots = send_traffic(service)
    service.wait_until_drained()
    by_id = {"partition_traces_by_id": True, "partition_logs_by_trace_id": True}
    with collector(tmp_path, {}, {"kafka": topics | by_id}) as client:
        client.send(request(*roots))
        client.send(request(*(log("x", of=each) for each in roots)))
    keys = {each.trace_id.hex().encode() for each in roots}
    found = [
        each for name in SIGNALS[:2] for each in broker.messages(topics[name]["topic"]) if each.key() in keys
    ]
    assert len(found) == 4 * len(roots)
    assert len({(each.key(), each.partition()) for each in found}) == len(roots)


def test_a_bad_message_is_counted_and_passed_over(broker, start_service, backend):
    receivers = reading(topics := broker.new_topics())
    topic, good = topics["traces"]["topic"], request(span(), span(trace=b"short")).SerializeToString()
    broker.put(topic, b"jane@example.com is no protobuf", None, good)
    service = start_service(receivers=receivers, exporters=backend.exporter())
    backend.wait_for_spans(1)
    wait_until(lambda: not broker.lag(topic, receivers["kafka"]["group_id"]), "the offsets")
    assert service.metric("collector_requests_refused_total", transport="kafka", reason="malformed") == 1
    assert service.metric("collector_spans_refused_total", transport="kafka") == 1
    assert f"offset 0 of partition 0 of {topic} was passed over" in service.log and "jane" not in service.log


def test_with_a_full_store_messages_stay_in_the_topic_and_the_group_goes_on(
    broker, start_service, new_backend
):
    receivers, down, up = reading(topics := broker.new_topics()), new_backend(), new_backend()
    down.answer = lambda call: Answer(503)
    topic, group = topics["traces"]["topic"], receivers["kafka"]["group_id"]
    settings = {"processors": {"redaction": {"fields": {"padding": "retain"}}}, "receivers": receivers}
    full = start_service(**settings, exporters=down.exporter(outbox_size="100KB"))
    sent = [span({"padding": os.urandom(10_000).hex()}) for _ in range(60)]
    broker.put(topic, *(request(each).SerializeToString() for each in sent[:20]))
    wait_until(lambda: full.http("GET", "/readyz", port="health").status == 503, "the outbox to fill")
    broker.put(topic, *(request(each).SerializeToString() for each in sent[20:]))
    other = start_service(**settings, exporters=up.exporter())
    other.send(request(span()))
    up.wait_for_spans(1)
    assert full.metric("collector_spans_received_total") <= 20
    other.stop()
    down.answer = lambda call: Answer()
    wait_until(
        lambda: {each.span_id for each in down.spans + up.spans} >= {each.span_id for each in sent}, "all"
    )
    wait_until(lambda: not broker.lag(topic, group), "the offsets")


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_tls_and_sasl_at_both_ends_and_a_password_that_is_corrected(
    broker, start_service, backend, mechanism
):
    sasl = {"username": USER, "password": "a-wrong-password", "mechanism": mechanism}
    secure = {
        "brokers": [broker.secure_address],
        "tls": {"ca_file": str(broker.certificates.ca)},
        "auth": {"sasl": sasl},
    }
    topics, right = broker.new_topics() | secure, {"kafka": {"auth": {"sasl": {"password": PASSWORD}}}}
    writer = start_service(exporters={"kafka": topics | {"timeout": "2s"}})
    reader = start_service(receivers=reading(topics), exporters=backend.exporter())
    send_traffic(writer)
    for each in (writer, reader):
        wait_until(lambda each=each: "refused the user or password" in each.log, "the fault in the log")
        assert "refused the user or password" in cli("doctor", "-c", each.config_path).stdout
    assert "No partition of Kafka" in cli("status", "-c", reader.config_path).stdout
    assert not reader.reload({"receivers": {"kafka": {"auth": {"sasl": {"password": ""}}}}})
    assert writer.reload({"exporters": right}) and reader.reload({"receivers": right})
    assert_it_arrives(backend)
    assert reader.metric("collector_kafka_partitions") == 18
    assert cli("doctor", "-c", reader.config_path).returncode == 0
    assert "wrong-password" not in writer.log + reader.log and PASSWORD not in writer.log + reader.log


def test_a_span_too_large_for_its_topic_is_cut_and_one_with_no_topic_waits(broker, start_service):
    topics = broker.new_topics(**{"max.message.bytes": "100000"})
    service = start_service(
        processors={"redaction": {"fields": {"padding": "retain"}}},
        exporters={
            "kafka": topics,
            "kafka/absent": topics | {"traces": {"topic": "absent"}, "timeout": "1s"},
        },
    )
    service.send(request(span({"padding": os.urandom(200_000).hex()}), span()))
    service.wait_for_metric("collector_spans_exported_total", 2, exporter="kafka")
    assert service.metric("collector_truncated_total", exporter="kafka") == 1
    wait_until(lambda: "a topic does not exist" in service.log, "the fault in the log")
    assert service.metric("collector_spans_pending", exporter="kafka/absent") == 2


def test_logs_wait_for_a_topic_that_the_config_names_and_doctor_misses_it(broker, start_service):
    usual = {name: each for name, each in broker.new_topics().items() if name != "logs"} | {"timeout": "3s"}
    service = start_service(
        exporters={"kafka": usual, "kafka/named": usual | {"logs": {"topic": "mistyped"}}}
    )
    service.send(request(log("x")))

    def is_skipped():
        """That takes traces which pass before and after."""
        service.send(request(span()))
        return service.metric("collector_log_records_dropped_total", exporter="kafka")

    wait_until(is_skipped, "the usual topic to be skipped")
    assert "kafka/named: a topic does not exist" in service.log
    assert service.metric("collector_log_records_pending", exporter="kafka/named") == 1
    said = cli("doctor", "-c", service.config_path).stdout
    assert "ok    kafka:" in said and "the topic mistyped does not exist" in said


def test_summaries_under_another_secret_count_once_when_the_topic_is_read_again(broker, start_service):
    topics, secret = broker.new_topics(), "the sender's own secret, long enough"
    sender = start_service(exporters={"kafka": topics | {"signals": ["runs"]}}, service={"secret": secret})
    sender.send(request(chat(), chat()))
    ledger = start_service(receivers=reading(topics), exporters={"archive": {}})
    ledger.wait_for_metric("collector_log_records_refused_total", 2, reason="secrets_differ")
    for times in (1, 2):
        assert ledger.reload({"receivers": reading(topics), "service": {"previous_secrets": [secret]}})
        ledger.wait_for_metric("collector_run_summaries_exported_total", 2 * times)
        assert Commands(ledger.config_path).sql("SELECT count(*) AS calls FROM calls") == [(2,)]


def test_both_ends_outlast_the_brokers_absence(start_service, backend, tmp_path):
    broker = Broker(tmp_path)
    with broker.running():
        topics = broker.new_topics()
        writer = start_service(exporters={"kafka": topics | {"timeout": "1s"}})
        reader = start_service(receivers=reading(topics), exporters=backend.exporter())
        idle = start_service(receivers=reading(topics))
    send_traffic(writer)
    wait_until(lambda: "no connection to a broker" in writer.log, "the fault in the log")
    assert not writer.metric("collector_spans_exported_total") and idle.stop() == 0
    with broker.running():
        assert_it_arrives(backend)
        assert reader.stop() == 0
