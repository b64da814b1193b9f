import pytest

from collector_svc.otlp.signals import Signal
from tests.support.corpus import canaries_in, corpus_lines, parse_line
from tests.support.service import signal_of
from tests.support.spans import logs_in, spans_in


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_recorded_traffic_arrives_whole_and_no_canary_leaves(start_service, new_backend, transport):
    default, masked = new_backend(), new_backend()
    service = start_service(
        processors={"redaction/debug": {"content": "mask"}},
        exporters=default.exporter(transport)
        | masked.exporter(transport, "masked", redaction="redaction/debug"),
        service={"logs": {"level": "debug"}, "runs": {"root_grace": "1h"}},
    )
    requests = [parse_line(line) for line in corpus_lines()]
    assert len(canaries_in(b"".join(request.SerializeToString() for request in requests))) > 15
    for request in requests:
        assert not service.send(request, transport).HasField("partial_success")
    assert canaries_in(service.state_bytes()) == []
    assert service.reload({"service": {"runs": {"root_grace": "50ms", "idle_timeout": "50ms"}}})
    service.wait_until_drained()

    sent_spans = spans_in(*(each for each in requests if signal_of(each) is Signal.TRACES))
    sent_logs = logs_in(*(each for each in requests if signal_of(each) is Signal.LOGS))
    for backend in (default, masked):
        assert sorted((s.trace_id, s.span_id) for s in backend.spans) == sorted(
            (s.trace_id, s.span_id) for s in sent_spans
        )
        assert len(backend.logs) == len(sent_logs)
        assert canaries_in(b"".join(call.request.SerializeToString() for call in backend.calls)) == []
    assert service.imbalance(f"otlp_{transport}/backend") == 0
    assert canaries_in(service.metrics_text().encode()) == []
    assert service.stop() == 0
    assert canaries_in(service.log.encode() + service.state_bytes()) == []


def test_recorded_lines_are_taken_as_json_too(start_service, backend):
    service = start_service(exporters=backend.exporter())
    lines = corpus_lines("*.traces.jsonl")
    for line in lines:
        assert service.http("POST", "/v1/traces", line, {"Content-Type": "application/json"}).body == b"{}"
    assert service.stop() == 0
    assert len(backend.spans) == len(spans_in(*map(parse_line, lines)))
