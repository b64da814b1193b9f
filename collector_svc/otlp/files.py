"""Streams requests from OTLP files: JSON, a list of it, JSON Lines or protobuf, gzipped or not."""

import codecs
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from google.protobuf.message import DecodeError

from collector_svc.otlp.envelope import view_groups
from collector_svc.otlp.fragments import Received, split_request
from collector_svc.otlp.json_reader import as_request, from_json, is_json, parse_any_json, signal_of
from collector_svc.otlp.limits import BadJson, BadRequest
from collector_svc.otlp.points import is_metric
from collector_svc.otlp.signals import Signal
from collector_svc.settings.errors import UserError

MAX_REQUEST_BYTES = 256 * 1024 * 1024
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_TOO_LARGE = f"one request is over {MAX_REQUEST_BYTES >> 20} MiB; write one request a line"


def read_requests(stream: io.BufferedReader, name: str) -> Iterator[Received]:
    try:
        source: Any = gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
        start = source.peek(4096)[:4096]
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise UserError(f"{name}: saved as UTF-16; save it as UTF-8")
        # Protobuf starts with the byte of a line feed, but JSON never holds other control bytes.
        is_protobuf = start.startswith(b"\n") and any(byte < 9 or 13 < byte < 32 for byte in start)
        yield from _protobuf(source, name) if is_protobuf else _json(source, name)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "broken gzip data"
        raise UserError(f"cannot read {name}: {reason}") from None


def _protobuf(source: IO[bytes], name: str) -> Iterator[Received]:
    body = source.read(MAX_REQUEST_BYTES + 1)
    if len(body) > MAX_REQUEST_BYTES:
        raise UserError(f"{name}: {_TOO_LARGE}")
    try:
        if _holds_metrics(body):
            yield split_request(Signal.METRICS, body)
            return
        received = split_request(Signal.TRACES, body)
        # Nothing in the bytes names the signal, but a log record never passes for a span.
        if not received.accepted and "invalid_span_id" not in received.rejected:
            logs = split_request(Signal.LOGS, body)
            if logs.accepted and all(all(group.items) for each in logs.fragments for group in each.groups):
                received = logs
    except BadRequest as error:
        raise UserError(f"{name}: {error}") from None
    yield received


def _holds_metrics(body: bytes) -> bool:
    try:
        _, _, items = next(view_groups(memoryview(body), len(body)))
        return is_metric(items[0])
    except (DecodeError, StopIteration):
        return False


def _json(source: IO[bytes], name: str) -> Iterator[Received]:
    for number, text in _documents(source, name):
        try:
            data = parse_any_json(text)
            for document in map(as_request, data if isinstance(data, list) else [data]):
                if isinstance(document.get("trace"), dict):  # as Tempo's newer API wraps one
                    document = document["trace"]
                if signal := signal_of(document):
                    yield split_request(signal, from_json(signal, document))
                elif document:
                    keys = " or ".join(each.request.DESCRIPTOR.fields[0].json_name for each in Signal)
                    raise BadRequest(f"not OTLP {' or '.join(Signal)}: expected {keys}")
        except BadRequest as error:
            line = number + (error.lines_before if isinstance(error, BadJson) else 0)
            raise UserError(f"{name}:{line}: {error}") from None


def _documents(source: IO[bytes], name: str) -> Iterator[tuple[int, bytes]]:
    """Each document with its first line's number: one a line, or pretty-printed over many."""
    lines: list[bytes] = []
    size = first = depth = 0
    for number in itertools.count(1):
        line = source.readline(MAX_REQUEST_BYTES + 1).removeprefix(codecs.BOM_UTF8)
        if not line:
            break
        size += len(line)
        if size > MAX_REQUEST_BYTES:
            raise UserError(f"{name}:{number}: {_TOO_LARGE}")
        if not lines:
            first = number
        if (line := line.strip()) or lines:
            lines.append(line)
            structure = b"" if not depth and is_json(line) else _JSON_STRING.sub(b"", line)
            depth += sum(map(structure.count, b"{[")) - sum(map(structure.count, b"}]"))
            if depth <= 0:
                yield first, b"\n".join(lines)
                lines, size, depth = [], 0, 0
    if lines:
        yield first, b"\n".join(lines)
