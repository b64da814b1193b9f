"""What leaves of metrics."""

from collections import Counter
from pathlib import Path

import pytest
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from collector_svc.inspect.untagged_keys import find_untagged
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from collector_svc.record.pseudonyms import Hasher
from collector_svc.redaction import series
from collector_svc.redaction.settings import RedactionSettings
from tests.support.corpus import FULL_CORPUS, canaries_in, parse_line
from tests.support.offline import Processed, config_from
from tests.support.points import counter, metrics_in, metrics_request, points_in, points_of
from tests.support.spans import attributes, pairs

JANE, JOHN = "jane.canary@example.com", "john.canary@example.com"
WIDE = FULL_CORPUS.with_name("corpus-wide")
SAMPLE = Path(__file__).parents[1] / "recordings/metrics"


def labels_leaving(*labels, name="shop.orders", **policy):
    done = Processed([metrics_request(counter(*labels, name=name))], {"processors": {"redaction": policy}})
    return [attributes(point) for point in points_in(*done.sent_on)]


def numbers_in(requests):
    """Each point with its metric's name and type, and without its attributes."""
    found = Counter()
    for metric in metrics_in(*requests):
        for point in points_of(metric):
            bare = type(point).FromString(point.SerializeToString())
            bare.ClearField("attributes")
            for exemplar in getattr(bare, "exemplars", ()):
                exemplar.ClearField("filtered_attributes")
            found[metric.name, metric.unit, metric.WhichOneof("data"), bare.SerializeToString()] += 1
    return found


def series_in(requests):
    return {
        (
            str(attributes(each.resource)),
            scope.scope.name,
            metric.name,
            str(sorted(attributes(point).items())),
        )
        for request in requests
        for each in request.resource_metrics
        for scope in each.scope_metrics
        for metric in scope.metrics
        for point in points_of(metric)
    }


@pytest.mark.parametrize("folder", [SAMPLE, WIDE], ids=["sample", "corpus-wide"])
def test_recorded_metrics_keep_each_point_and_series_and_lose_every_canary(folder):
    if not folder.is_dir():
        pytest.skip("the wide corpus is not beside the checkout")
    lines = [line for path in folder.glob("*.metrics.jsonl") for line in path.read_bytes().splitlines()]
    sent = list(map(parse_line, lines))
    done = Processed(sent)
    assert numbers_in(done.sent_on) == numbers_in(sent)
    assert len(series_in(done.sent_on)) == len(series_in(sent))
    assert canaries_in(b"".join(lines)) and not canaries_in(done.bytes)


def test_no_place_for_text_is_missed():
    def fill(message):
        for field in message.DESCRIPTOR.fields:
            value, is_other_kind = getattr(message, field.name), field.name in kinds and field.name != kind
            if field.name == "value" and field.message_type:
                value.string_value = JANE
            elif field.message_type and not is_other_kind:
                fill(value.add() if field.is_repeated else value)
            elif field.type == field.TYPE_STRING and field.is_repeated:
                value.append(JANE)
            elif field.type in (field.TYPE_STRING, field.TYPE_BYTES):
                setattr(message, field.name, JANE if field.type == field.TYPE_STRING else JANE.encode())
        message.MergeFromString(b"\xfa\x07\x04jane")  # a field that this version does not know

    kinds, sent = [each.name for each in Metric.DESCRIPTOR.oneofs_by_name["data"].fields], []
    for kind in kinds:  # noqa: B007
        sent.append(Signal.METRICS.request())
        fill(sent[-1])
    done = Processed(sent)
    assert len(points_in(*done.sent_on)) == len(kinds)
    assert b"jane" not in done.bytes
    assert not done.metric("collector_redactions_total", entity="DETECTOR_FAILURE")


@pytest.mark.parametrize("tag", ["redact", "mask", "drop", "outline", "content", "hash"])
def test_hidden_labels_stay_apart(tag):
    values = [
        JANE,
        JOHN,
        JANE.upper(),
        f" {JANE}",
        [JANE],
        [JOHN],
        {"to": JANE},
        JANE.encode(),
        7,
        "7",
        7.0,
        True,
    ]
    left = labels_leaving(*({"buyer": each} for each in values), fields={"buyer": tag})
    assert len(set(map(repr, left))) == len(values)
    assert "canary" not in repr(left).lower()


def test_hidden_resources_scopes_names_and_keys_stay_apart():
    sent = [
        request
        for who in (JANE, JOHN)
        for request in (
            metrics_request(counter({}), resource={"owner": who}),
            metrics_request(counter({}), scope={"name": who}),
            metrics_request(counter({}, name=f"orders.{who}")),
            metrics_request(counter({who: 1})),
        )
    ]
    done = Processed(sent)
    assert len(series_in(done.sent_on)) == len(sent)
    assert b"canary" not in done.bytes


def test_a_token_is_steady_and_is_not_a_pseudonym():
    (alone,) = labels_leaving({"buyer": JANE, "seller": JANE, "user.id": JANE})
    pseudonym = Hasher(config_from({}).service.keys.current).identity(JANE)
    assert alone["user.id"] == pseudonym
    assert alone["buyer"].startswith("opaque_") and alone["buyer"][-32:] not in pseudonym + alone["seller"]
    assert labels_leaving({"buyer": JOHN}, {"buyer": JANE})[1]["buyer"] == alone["buyer"]


def test_an_identity_is_hidden_in_its_own_point_and_renames_no_other_series():
    agent = {"gen_ai.request.model": "ft-zorblax77"}
    own, other = labels_leaving(agent | {"user.id": "zorblax77"}, agent)
    assert own["gen_ai.request.model"].startswith("opaque_")
    assert other == agent


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("system.cpu.time", {"state": "idle", "cpu": 1, "cpu.mode": "user", "cpu.logical_number": 3}),
        ("system.network.io", {"device": "eth0", "direction": "receive"}),
        ("jvm.memory.used", {"jvm.memory.type": "heap", "jvm.memory.pool.name": "G1 Eden Space"}),
        ("http.server.duration", {"http.target": "/people/{name}", "http.status_code": 200}),
        ("http.server.request.duration", {"http.route": "/orders/{id}", "error.type": "500"}),
        ("gen_ai.client.token.usage", {"gen_ai.token.type": "input", "gen_ai.request.model": "gpt-4o"}),
    ],
)
def test_standard_labels_stay_readable(name, labels):
    assert labels_leaving(labels, name=name) == [labels]


def test_a_general_key_is_standard_only_in_its_own_metrics_and_obeys_a_policy():
    assert labels_leaving({"state": "Texas"})[0]["state"].startswith("opaque_")
    (left,) = labels_leaving({"state": "idle"}, name="system.cpu.time", fields={"state": "redact"})
    assert left["state"].startswith("opaque_")


def test_schema_lists_the_untagged_keys_of_metrics():
    metrics = (
        counter({"plan": "pro"}, metadata=pairs({"team": "a"})),
        counter({"cpu": 1}, name="system.cpu.time"),
    )
    received = split_request(Signal.METRICS, metrics_request(*metrics).SerializeToString())
    assert find_untagged(RedactionSettings(), [received]).uses == {"plan": 1, "team": 1}


def test_points_whose_redaction_fails_leave_apart_and_with_no_text(monkeypatch):
    monkeypatch.setattr(series._SeriesWalk, "head", None)
    done = Processed([metrics_request(counter({"buyer": JANE}, {"buyer": JOHN}, name=JANE))])
    assert len(series_in(done.sent_on)) == 2
    assert b"canary" not in done.bytes
    assert done.metric("collector_redactions_total", entity="DETECTOR_FAILURE") == 2
