"""Checks a request and cuts it into one fragment a trace."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import msgspec
from google.protobuf.message import DecodeError

from collector_svc.otlp.envelope import Group, Signal, count_items, read_groups, write_groups
from collector_svc.otlp.messages import NESTING, REQUEST, BadRequest, TooLarge

MAX_ORIGIN_BYTES = 256 * 1024
# Each fragment repeats its resource and scope.
MAX_REPEATED_BYTES = 64 * 1024 * 1024
MAX_ITEMS = 200_000
_TOO_MANY = f"more than {MAX_ITEMS:,} items in one request; send smaller batches"

REMOTE_PARENT = 0x300
_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)

REJECTIONS = {
    "malformed": "not decodable: a wrong type, invalid UTF-8 or nesting too deep",
    "invalid_trace_id": "a trace id must be 16 bytes and not all zeros",
    "invalid_span_id": "a span id must be 8 bytes and not all zeros",
    "invalid_parent_id": "a parent span id must be 8 bytes or absent",
    "resource_too_large": f"resource and scope are over {MAX_ORIGIN_BYTES >> 10} KiB",
}


class Root(IntEnum):
    """The best candidate for the run's root that a fragment holds."""

    NONE = 0
    REMOTE = 1
    TRUE = 2


class Fragment(msgspec.Struct, array_like=True, gc=False):
    """What one request held of one trace, in protobuf's own encoding and with no unknown fields."""

    signal: Signal
    trace_id: bytes  # empty for log records outside any trace
    groups: list[Group]
    root: Root = Root.NONE


@dataclass
class Received:
    signal: Signal
    fragments: list[Fragment] = field(default_factory=list)
    size: int = 0
    accepted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)

    def rejection_message(self) -> str:
        return "; ".join(f"{count} rejected: {REJECTIONS[reason]}" for reason, count in self.rejected.items())


def split_request(signal: Signal, request: bytes) -> Received:
    received = Received(signal, size=len(request))
    try:
        message = REQUEST[signal].FromString(request)
    except DecodeError:
        message = _without_malformed(received, request)
    message.DiscardUnknownFields()

    by_trace: dict[bytes, Fragment] = {}
    sort = _sort_spans if signal is Signal.TRACES else _sort_logs
    repeated = 0
    for resource, scope, items in _scopes(signal, message):
        if len(resource) + len(scope) > MAX_ORIGIN_BYTES:
            received.rejected["resource_too_large"] += len(items)
            continue
        if received.accepted + len(items) > MAX_ITEMS:
            raise TooLarge(_TOO_MANY)
        for trace_id, (encoded, root) in sort(items, received.rejected).items():
            fragment = by_trace.get(trace_id)
            if fragment is None:
                fragment = by_trace[trace_id] = Fragment(signal, trace_id, [])
            fragment.groups.append(Group(resource, scope, encoded))
            fragment.root = max(fragment.root, root)
            received.accepted += len(encoded)
            repeated += len(resource) + len(scope)
    if repeated > MAX_REPEATED_BYTES:
        raise TooLarge("too many traces for a resource this large; send smaller batches")
    received.fragments = list(by_trace.values())
    return received


def _scopes(signal: Signal, message: Any) -> Iterator[tuple[bytes, bytes, list[Any]]]:
    resources, scopes, items = NESTING[signal]
    for resource in getattr(message, resources):
        resource_head = _head(resource, "resource")
        for scope in getattr(resource, scopes):
            if found := getattr(scope, items)[:]:
                yield resource_head, _head(scope, "scope"), found


def _head(group: Any, part: str) -> bytes:
    head: bytes = type(group)(schema_url=group.schema_url, **{part: getattr(group, part)}).SerializeToString()
    return head


def _sort_spans(spans: list[Any], rejected: Counter[str]) -> dict[bytes, tuple[list[bytes], Root]]:
    encoded: dict[bytes, list[bytes]] = {}
    roots: dict[bytes, Root] = {}
    for span in spans:
        trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
        if len(trace_id) != 16 or trace_id == _NO_TRACE:
            rejected["invalid_trace_id"] += 1
        elif len(span_id) != 8 or span_id == _NO_SPAN:
            rejected["invalid_span_id"] += 1
        elif parent_id and len(parent_id) != 8:
            rejected["invalid_parent_id"] += 1
        else:
            if not parent_id or parent_id == _NO_SPAN:
                span.parent_span_id = b""
                roots[trace_id] = Root.TRUE
            elif span.flags & REMOTE_PARENT == REMOTE_PARENT:
                roots.setdefault(trace_id, Root.REMOTE)
            encoded.setdefault(trace_id, []).append(span.SerializeToString())
    return {trace_id: (items, roots.get(trace_id, Root.NONE)) for trace_id, items in encoded.items()}


def _sort_logs(logs: list[Any], rejected: Counter[str]) -> dict[bytes, tuple[list[bytes], Root]]:
    encoded: dict[bytes, list[bytes]] = {}
    for log in logs:
        # The spec keeps a record with a bad id, and takes it to be outside any trace.
        if len(log.trace_id) != 16 or log.trace_id == _NO_TRACE:
            log.trace_id = b""
        if len(log.span_id) != 8 or log.span_id == _NO_SPAN:
            log.span_id = b""
        encoded.setdefault(log.trace_id, []).append(log.SerializeToString())
    return {trace_id: (items, Root.NONE) for trace_id, items in encoded.items()}


def _without_malformed(received: Received, request: bytes) -> Any:
    parse = REQUEST[received.signal].FromString

    def decodes(item: bytes) -> bool:
        try:
            parse(write_groups([Group(b"", b"", [item])]))  # at its real depth
        except DecodeError:
            received.rejected["malformed"] += 1
            return False
        return True

    try:
        groups = list(read_groups(request))
        if count_items(groups) > MAX_ITEMS:
            raise TooLarge(_TOO_MANY)
        for group in groups:
            group.items = list(filter(decodes, group.items))
        return parse(write_groups(groups))
    except DecodeError:
        raise BadRequest(f"not an OTLP {received.signal} request in protobuf") from None
