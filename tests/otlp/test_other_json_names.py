"""OTLP/JSON as Tempo exports it, and as senders wrote it before `scopeSpans`."""

import io
import json
from collections import Counter

import pytest

from collector_svc.otlp import json_reader
from collector_svc.otlp.files import read_requests
from collector_svc.otlp.json_writer import request_to_json
from collector_svc.otlp.limits import Sizes
from collector_svc.otlp.signals import Signal
from tests.support.service import signal_of
from tests.support.spans import chat, log, request

OLDER = {
    "resourceSpans": "batches",
    "scopeSpans": "instrumentationLibrarySpans",
    "scopeLogs": "instrumentationLibraryLogs",
    "scope": "instrumentationLibrary",
}


def renamed(message):
    text = request_to_json(signal_of(message), message.SerializeToString()).decode()
    for name, older in OLDER.items():
        text = text.replace(f'"{name}"', f'"{older}"')
    return text


def fragments(text):
    return [each.fragments for each in read_requests(io.BufferedReader(io.BytesIO(text.encode())), "file")]


@pytest.mark.parametrize("message", [request(chat()), request(log("hello"))], ids=["spans", "logs"])
def test_a_file_reads_the_same_under_the_other_names(message):
    usual = request_to_json(signal_of(message), message.SerializeToString()).decode()
    assert fragments(renamed(message)) == fragments(usual) != [[]]
    assert fragments(json.dumps({"trace": json.loads(usual), "metrics": {}})) == fragments(usual)


def test_a_large_request_does_too():
    message = request(chat({"padding": "x" * json_reader.PIECE_BYTES}))
    body = json_reader.json_to_protobuf(
        Signal.TRACES, renamed(message).encode(), Sizes.within(2**30), Counter()
    )
    assert Signal.TRACES.request.FromString(bytes(body)) == message
