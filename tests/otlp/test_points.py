"""Metrics from a request to a backend."""

import gzip
import io
import json
from collections import Counter
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from collector_svc.config.description import pipeline_lines
from collector_svc.otlp.envelope import Group, write_groups
from collector_svc.otlp.files import read_requests
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.json_reader import from_json
from collector_svc.otlp.json_writer import request_to_json
from collector_svc.otlp.limits import Sizes, TooLarge
from collector_svc.otlp.points import join_points
from collector_svc.otlp.signals import Signal
from collector_svc.settings.errors import UserError
from collector_svc.store.repair import open_store
from tests.support.offline import Processed, config_from
from tests.support.points import counter, metrics_in, metrics_request, points_in
from tests.support.spans import START, log, pairs, request, span
from tests.support.world import World

GET, POST = {"http.request.method": "GET"}, {"http.request.method": "POST"}
SMALL = Sizes.within(64 * 2**20)


def every_kind():
    exemplar = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "as_int": -3, "filtered_attributes": pairs(GET)}
    times = {"start_time_unix_nano": 1, "time_unix_nano": START, "flags": 1}

    def points(**fields):
        return [times | fields | {"attributes": pairs(labels)} for labels in (GET, POST)]

    buckets = {"offset": -7, "bucket_counts": [0, 2**63 + 1]}
    kinds = {
        "gauge": {"data_points": points(as_double=float("-inf"))},
        "sum": {
            "data_points": points(as_int=-(2**63), exemplars=[exemplar]),
            "aggregation_temporality": 1,
            "is_monotonic": True,
        },
        "histogram": {
            "data_points": points(
                count=3, min=0, bucket_counts=[1, 2], explicit_bounds=[0.5], exemplars=[exemplar]
            ),
            "aggregation_temporality": 2,
        },
        "exponential_histogram": {
            "data_points": points(
                scale=-2, zero_count=1, positive=buckets, negative=buckets, exemplars=[exemplar]
            ),
            "aggregation_temporality": 1,
        },
        "summary": {"data_points": points(count=2, sum=1.5, quantile_values=[{"quantile": 0.5, "value": 1}])},
    }
    head = {"description": "Request duration", "unit": "%", "metadata": pairs({"prometheus.type": "gauge"})}
    return [Metric(name=f"shop.{kind}", **head, **{kind: data}) for kind, data in kinds.items()]


def split(*metrics, sizes=SMALL):
    return split_request(Signal.METRICS, metrics_request(*metrics).SerializeToString(), sizes)


def test_every_kind_passes_intact_and_unsampled_on_both_transports(start_service, new_backend):
    backends = {"http": new_backend(), "grpc": new_backend()}
    exporters = backends["http"].exporter(encoding="json") | backends["grpc"].exporter("grpc")
    service = start_service(processors={"sampling": {"probability": 0}}, exporters=exporters)
    for transport in backends:
        sent = metrics_request(*every_kind(), resource={"service.name": transport})
        assert not service.send(sent, transport).HasField("partial_success")
    service.wait_until_drained()
    for transport, backend in backends.items():
        assert metrics_in(*(call.request for call in backend.accepted)) == every_kind() * 2
        assert service.imbalance(f"otlp_{transport}/backend", "data_points") == 0
    assert service.metric("collector_data_points_received_total") == 20


def test_json_agrees_with_the_stock_printer():
    sent = metrics_request(*every_kind())
    printed = MessageToDict(sent)
    assert Signal.METRICS.request.FromString(from_json(Signal.METRICS, printed)) == sent
    (point, _) = json.loads(request_to_json(Signal.METRICS, sent.SerializeToString()))["resourceMetrics"][0][
        "scopeMetrics"
    ][0]["metrics"][1]["sum"]["dataPoints"]
    assert (point["asInt"], point["exemplars"][0]["spanId"]) == (str(-(2**63)), "73" * 8)


def test_metrics_of_one_name_but_another_temporality_are_not_joined():
    delta, cumulative = counter(GET), counter(GET)
    cumulative.sum.aggregation_temporality = 2
    sent = metrics_request(delta, cumulative)
    assert Signal.METRICS.request.FromString(join_points(sent.SerializeToString())) == sent


@pytest.mark.parametrize(
    ("sent", "signal"),
    [(metrics_request(counter(GET)), "metrics"), (request(span()), "traces"), (request(log("a")), "logs")],
)
def test_a_protobuf_file_is_told_from_the_others(sent, signal):
    (received,) = read_requests(io.BufferedReader(io.BytesIO(sent.SerializeToString())), "file")
    assert (received.signal, received.accepted) == (signal, 1)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 1), (1, 2, 1)])
def test_a_metric_given_in_several_parts_is_read_as_the_stock_parser_reads_it(order):
    item = b"".join(every_kind()[each].SerializeToString() for each in order)
    (fragment,) = split_request(Signal.METRICS, write_groups([Group(b"", b"", [item])])).fragments
    joined = Signal.METRICS.request.FromString(join_points(write_groups(fragment.groups)))
    assert metrics_in(joined) == [Metric.FromString(item)]


def test_a_point_that_is_too_large_is_rejected_alone():
    received = split(counter(GET, {"note": "x" * SMALL.item}, POST))
    assert (received.accepted, received.rejected) == (2, {"point_too_large": 1})


def test_a_point_that_cannot_be_decoded_is_rejected_alone():
    encoded = metrics_request(counter(GET, POST)).SerializeToString().replace(b"POST", b"\xff" * 4)
    received = split_request(Signal.METRICS, encoded)
    assert (received.accepted, received.rejected) == (1, {"malformed": 1})


def test_a_metric_larger_than_an_item_may_be_loses_no_point():
    metric = counter(*({"note": f"{number:02000}"} for number in range(3000)))
    received = split(metric)
    assert metric.ByteSize() > SMALL.item
    assert (received.accepted, received.rejected, len(received.fragments)) == (3000, {}, 2)


def test_a_description_cannot_be_multiplied_past_the_memory_limit():
    with pytest.raises(TooLarge, match="smaller batches"):
        split(counter(*[{}] * 1000, description="x" * 20_000))


def test_a_resent_request_counts_once_and_nothing_is_billed(tmp_path):
    world = World(tmp_path, config_from({}))
    labels = {"gen_ai.request.model": "gpt-4o-mini", "gen_ai.token.type": "input"}
    for time in (START, START, START + 1):
        world.accept(metrics_request(counter(labels, name="gen_ai.client.token.usage", time=time)))
        world.wait(6)
    assert [point.time_unix_nano for point in world.points] == [START, START + 1]
    assert world.metric("collector_data_points_dropped_total", reason="duplicate") == 1
    assert not any(world.metric(f"collector_{each}_total") for each in ("tokens", "cost_usd", "runs"))


def test_a_repair_saves_rows_of_both_formats(tmp_path):
    old = Path(__file__).parents[1] / "store/format-1.db.gz"
    (tmp_path / "store.db").write_bytes(gzip.decompress(old.read_bytes()))
    world = World(tmp_path, config_from({}))
    world.accept(metrics_request(counter(GET, POST)))
    world.database.close()
    open_store(tmp_path, world.config.service.keys, "said to be").close()
    world.restart()
    assert world.store.assembler.items == Counter(traces=1, metrics=2)
    world.wait(6)
    assert [point.as_int for point in world.points] == [1, 2]


def test_metrics_that_no_exporter_takes_are_counted_and_the_summary_says_so():
    only_traces = {"exporters": {"file": {"signals": "traces"}}}
    done = Processed([metrics_request(counter(GET, POST))], only_traces)
    assert (points_in(*done.sent_on), done.metric("collector_data_points_unwanted_total")) == ([], 2)
    for config, says in ((only_traces, True), ({"exporters": {"archive": {}}}, True), ({}, False)):
        assert ("no exporter takes metrics" in pipeline_lines(config_from(config))[-1]) == says


def test_an_archive_cannot_be_given_metrics():
    with pytest.raises(UserError, match="not metrics"):
        config_from({"exporters": {"archive": {"signals": ["traces", "metrics"]}}})
