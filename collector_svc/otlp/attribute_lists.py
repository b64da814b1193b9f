"""Changes the attributes of an encoded resource or item, and nothing else of it."""

from collections.abc import Callable
from typing import Any

from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from collector_svc.otlp.points import point_of
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import Pair
from collector_svc.otlp.views import LogView, ResourceGroupView, ResourceView, SpanView

Change = Callable[[list[Pair]], list[Pair]]


def change_resource(resource: bytes, change: Change) -> bytes:
    """`resource` is the first part of a `Group`."""
    outer = ResourceGroupView.FromString(resource)
    outer.resource[:] = [_changed(ResourceView, b"".join(outer.resource), change)]
    return bytes(outer.SerializeToString())


def change_item(signal: Signal, item: bytes, change: Change) -> bytes:
    if signal is not Signal.METRICS:
        return _changed(SpanView if signal is Signal.TRACES else LogView, item, change)
    metric = Metric.FromString(item)
    labels = point_of(metric).attributes
    pairs = change([each.SerializeToString() for each in labels])
    del labels[:]
    for pair in pairs:
        labels.add().ParseFromString(pair)
    return metric.SerializeToString()


def _changed(view: Any, encoded: bytes, change: Change) -> bytes:
    message = view.FromString(encoded)
    pairs = message.attributes[:]
    if (changed := change(pairs)) == pairs:
        return encoded
    message.attributes[:] = changed
    return bytes(message.SerializeToString())
