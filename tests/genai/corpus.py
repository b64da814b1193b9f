"""The recorded traffic, run by run, with what the mock provider's own ledger says of each."""

import functools
import json

from collector_svc.genai.reader import DialectSettings, Reader
from collector_svc.otlp.envelope import Signal, read_groups
from collector_svc.otlp.json_reader import from_json, parse_json
from collector_svc.otlp.records import read_origin
from collector_svc.otlp.views import SpanView
from tests.support.corpus import CORPUS


@functools.cache
def recorded_runs():
    """For each run: its file, its expectation, and its encoded spans with their origins."""
    runs = []
    for name, file in json.loads((CORPUS / "expected.json").read_text()).items():
        spans = {}
        for line in (CORPUS / name).read_bytes().splitlines():
            for group in read_groups(from_json(Signal.TRACES, parse_json(line))):
                origin = read_origin(group.resource, group.scope)
                for item in group.items:
                    spans.setdefault(SpanView.FromString(item).trace_id.hex(), []).append((item, origin))
        runs += [(name, expected, spans[trace_id]) for trace_id, expected in file["traces"].items()]
    return runs


_reader = Reader(DialectSettings())


def read_spans(encoded):
    return [_reader.span(*each) for each in encoded]
