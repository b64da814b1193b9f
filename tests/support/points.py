"""Builds metrics for tests, and reads them, with stock protobuf only."""

from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from collector_svc.otlp.signals import Signal
from tests.support.spans import START, pairs


def counter(*labels, name="shop.orders", time=START, **fields):
    """A delta sum with one point for each set of labels."""
    points = [
        {"attributes": pairs(each), "as_int": number, "time_unix_nano": time}
        for number, each in enumerate(labels, 1)
    ]
    return Metric(name=name, sum={"data_points": points, "aggregation_temporality": 1}, **fields)


def metrics_request(*metrics, resource=None, scope=None):
    scopes = [{"scope": scope or {"name": "shop"}, "metrics": metrics}]
    return Signal.METRICS.request(
        resource_metrics=[{"resource": {"attributes": pairs(resource)}, "scope_metrics": scopes}]
    )


def metrics_in(*requests):
    resources = (each for request in requests for each in getattr(request, "resource_metrics", ()))
    return [metric for each in resources for scope in each.scope_metrics for metric in scope.metrics]


def points_of(metric):
    return getattr(metric, metric.WhichOneof("data")).data_points


def points_in(*requests):
    return [point for metric in metrics_in(*requests) for point in points_of(metric)]
