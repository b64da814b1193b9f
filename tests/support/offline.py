"""The whole pipeline in this process, as the `process` command runs it."""

import tempfile
from pathlib import Path

import yaml

from collector_svc.config.loading import load_config
from collector_svc.inspect.offline import Offline
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from tests.support.metric_names import reader_of
from tests.support.service import SECRET, merged, signal_of
from tests.support.spans import attributes, logs_in, request, spans_in


def config_from(data):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "collector.yaml")
        path.write_text(yaml.safe_dump(merged({"service": {"secret": SECRET}}, data or {}), sort_keys=False))
        return load_config(path)


class Processed:
    def __init__(self, requests, config=None):
        loaded = config_from(config)
        with Offline(loaded, loaded.exporter_name(None)) as offline:
            batches = list(
                offline.process(split_request(signal_of(r), r.SerializeToString()) for r in requests)
            )
        self.metric = reader_of(offline.registry)
        self.registry = offline.registry
        self.bytes = b"".join(batch.data for batch in batches)
        parsed = {s: [s.request.FromString(b.data) for b in batches if b.payload == s] for s in Signal}
        self.requests = parsed[Signal.TRACES]
        self.sent_on = [each for signal in Signal for each in parsed[signal]]
        self.spans, self.logs = spans_in(*parsed[Signal.TRACES]), logs_in(*parsed[Signal.LOGS])

    def of(self, span):
        """The attributes that this span left with."""
        return attributes(self.span(span))

    def span(self, sent):
        (found,) = [span for span in self.spans if span.span_id == sent.span_id]
        return found


def processed(*spans, **processors):
    return Processed([request(*spans)], {"processors": processors})
