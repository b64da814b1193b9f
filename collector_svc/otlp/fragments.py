"""Checks a request and cuts it into one fragment a trace."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans

from collector_svc.otlp.envelope import (
    Group,
    count_items,
    group_of,
    merge_groups,
    read_groups,
    split_groups,
    view_groups,
    write_groups,
)
from collector_svc.otlp.limits import BadRequest, Sizes, TooLarge
from collector_svc.otlp.points import Splitter
from collector_svc.otlp.records import REMOTE_PARENT
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import TENANT_BYTES, split_run_id, tenant_of, with_tenant, without_tenant
from collector_svc.otlp.trimming import MOST_WEIGHT_A_BYTE, trim

MAX_ORIGIN_BYTES = 256 * 1024
# Each fragment repeats its resource and scope.
MAX_REPEATED_BYTES = 64 * 1024 * 1024
_REPEATED_ITEMS = 2  # the names and descriptions that data points repeat may weigh as much as this many items
MAX_ITEMS = 200_000
_CHUNK_BYTES = 4 * 1024 * 1024
_FRAGMENT_MEMORY = 1024  # beside its items, until it is stored
_FOR_FILES = Sizes.within(8 * 1024**3)

_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)

SUMMARISED = "collector.summarised"  # on a resource; see `SummarisedMark`
_SUMMARISED = SUMMARISED.encode()

SECRETS_DIFFER = "secrets_differ"
REASON_HEADER = "collector-refusal"  # of a reply, with the reason under which the request was counted
REJECTIONS = {
    "malformed": "not decodable: a wrong type, invalid UTF-8 or nesting too deep",
    "invalid_trace_id": "a trace id must be 16 bytes and not all zeros",
    "invalid_span_id": "a span id must be 8 bytes and not all zeros",
    "invalid_parent_id": "a parent span id must be 8 bytes or absent",
    "resource_too_large": f"resource and scope are over {MAX_ORIGIN_BYTES >> 10} KiB",
    "point_too_large": "a data point with its name and description is too large for the memory limit",
    "bad_signature": "a run summary is unsigned, or was changed on its way",
    SECRETS_DIFFER: "run summaries are signed under a secret that the receiver lacks; give both the same one",
    "newer_summary": "a run summary is of a newer version; upgrade the instance that receives it",
    "summary_unwanted": "no exporter here takes run summaries; add an archive that has no `when`",
}


class Root(IntEnum):
    """The best candidate for the run's root that a fragment holds."""

    NONE = 0
    REMOTE = 1
    TRUE = 2
    SOUGHT = 3  # it holds a score whose run is yet to be found


_Sorted = tuple[dict[bytes, list[bytes]], list[tuple[bytes, Root]]]  # items by trace, and roots


class Fragment(msgspec.Struct, array_like=True, gc=False):
    """What one request, or one part of a large one, held of one trace, or of one resource outside any."""

    signal: Signal
    trace_id: bytes  # empty for metrics, and for log records outside any trace
    groups: list[Group]
    root: Root = Root.NONE
    response_id: bytes = b""  # of a sought score
    # In place of items: the sampling policies that kept a run which links to this one.
    kept_by: tuple[str, ...] = ()
    tenant: str = ""  # as its resources say


@dataclass
class Received:
    signal: Signal
    fragments: list[Fragment] = field(default_factory=list)
    size: int = 0  # in bytes of memory
    accepted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    trimmed: Counter[str] = field(default_factory=Counter)  # values hidden and entries dropped
    foreign_key_id: str = ""  # of the secret behind `secrets_differ`
    tenant: str = ""  # whose token it came with

    def rejection_message(self) -> str:
        return "; ".join(f"{count} rejected: {REJECTIONS[reason]}" for reason, count in self.rejected.items())


def run_name(signal: Signal, trace_id: bytes, group: Group, tenant: str) -> bytes:
    """Items outside any trace go together by their resource, so that a resent one meets its history."""
    if not trace_id:
        return bytes(18 if signal is Signal.METRICS else 17) + group.resource
    # What has been counted upstream is assembled apart from any rest of its trace, which has not.
    name = trace_id + b"\x01" if _SUMMARISED in group.resource else trace_id
    return name + b"@" + tenant.encode() if tenant else name


def link_notices(run_id: str, policies: list[str]) -> list[Fragment]:
    """One for each name that the run may have."""
    trace_id, tenant = split_run_id(run_id)
    notice = Fragment(Signal.TRACES, bytes.fromhex(trace_id), [], kept_by=tuple(policies), tenant=tenant)
    return [msgspec.structs.replace(notice, groups=[Group(mark, b"", [])]) for mark in (b"", _SUMMARISED)]


def split_request(
    signal: Signal,
    request: bytes | bytearray,
    sizes: Sizes = _FOR_FILES,
    owner: str = "",
    tenant_in: Callable[[bytes], str] = tenant_of,
) -> Received:
    """`owner` is the tenant of all of it. With none, a resource has the one that `tenant_in` believes of it."""
    try:
        return _split(signal, request, sizes, owner, tenant_in)
    except DecodeError:
        raise BadRequest(f"not an OTLP {signal} request in protobuf") from None


def _split(
    signal: Signal,
    request: bytes | bytearray,
    sizes: Sizes,
    owner: str,
    tenant_in: Callable[[bytes], str],
) -> Received:
    received = Received(signal, tenant=owner)
    repeated, names_one = 0, TENANT_BYTES in request
    for chunk in _chunks(received, request, sizes.item):
        by_trace: dict[bytes, Fragment] = {}
        for group, parsed in _decodable(signal, *chunk, received.rejected):
            items, roots = _SORT_BY_TRACE[signal](parsed, group.items, received.rejected)
            tenant = ""
            if owner or TENANT_BYTES in group.resource:
                tenant = owner or tenant_in(group.resource)
                group = Group(with_tenant(group.resource, tenant), group.scope, [])
            if names_one:
                kind = GetMessageClass(signal.item)
                items = {id_: [without_tenant(kind, item) for item in each] for id_, each in items.items()}
                group = Group(group.resource, without_tenant(ScopeSpans, group.scope), [])
            repeated += (len(group.resource) + len(group.scope)) * len(items)
            for trace_id, encoded in items.items():
                key = run_name(signal, trace_id, group, tenant)
                fragment = by_trace.get(key)
                if fragment is None:
                    fragment = by_trace[key] = Fragment(signal, trace_id, [], tenant=tenant)
                fragment.groups.append(Group(group.resource, group.scope, encoded))
                received.accepted += len(encoded)
            if len(received.fragments) + len(by_trace) > sizes.traces:
                raise TooLarge(f"more than {sizes.traces:,} traces in one request; send smaller batches")
            for trace_id, root in roots:
                fragment = by_trace[run_name(signal, trace_id, group, tenant)]
                fragment.root = max(fragment.root, root)
        received.fragments += by_trace.values()
    if repeated > MAX_REPEATED_BYTES:
        raise TooLarge("too many traces for a resource this large; send smaller batches")
    received.size += repeated + _FRAGMENT_MEMORY * len(received.fragments)
    return received


def _chunks(
    received: Received, request: bytes | bytearray, heaviest: int
) -> Iterator[tuple[list[Group], bytes | None]]:
    """A large request is taken in parts, which bounds both the parser's memory and a fragment's size."""
    longest = heaviest // MOST_WEIGHT_A_BYTE  # an item that is surely light enough
    if len(request) <= _CHUNK_BYTES and received.signal is not Signal.METRICS:
        request = bytes(request)
        groups = list(read_groups(request))
        _check_count(count_items(groups))
        if len(request) <= min(longest, MAX_ORIGIN_BYTES) or all(
            len(group.resource) + len(group.scope) <= MAX_ORIGIN_BYTES
            and max(map(len, group.items)) <= longest
            for group in groups
        ):
            received.size = len(request)
            yield groups, request
            return
    groups = list(_trimmed_groups(received, memoryview(request), heaviest))
    received.size = sum(len(item) for group in groups for item in group.items)
    for chunk in split_groups(groups, _CHUNK_BYTES):
        yield merge_groups(chunk), None


def _trimmed_groups(received: Received, request: memoryview, heaviest: int) -> Iterator[Group]:
    longest, descriptor, count = heaviest // MOST_WEIGHT_A_BYTE, received.signal.item, 0
    splitter = Splitter(longest, min(_REPEATED_ITEMS * heaviest, MAX_REPEATED_BYTES), received.rejected)
    for resource, scope, views in view_groups(request, 2 * MAX_ITEMS):
        if received.signal is Signal.METRICS:
            views = [memoryview(item) for item in islice(splitter.items(views), MAX_ITEMS + 1 - count)]
        _check_count(count := count + len(views))
        if sum(map(len, resource + scope)) > MAX_ORIGIN_BYTES:
            received.rejected["resource_too_large"] += len(views)
            continue
        items = []
        for view in views:
            try:
                is_light = len(view) <= longest
                items.append(bytes(view) if is_light else trim(descriptor, view, heaviest, received.trimmed))
            except DecodeError:
                received.rejected["malformed"] += 1
        if items:
            yield group_of(resource, scope, items)


def _check_count(items: int) -> None:
    if items > MAX_ITEMS:
        raise TooLarge(f"more than {MAX_ITEMS:,} items in one request; send smaller batches")


def _decodable(
    signal: Signal, groups: list[Group], encoded: bytes | None, rejected: Counter[str]
) -> Iterator[tuple[Group, Any]]:
    """Each group as it came, beside stock protobuf's reading of its items, which checks every byte."""
    parse = signal.request.FromString

    def encode() -> bytes:
        return b"".join(write_groups([group]) for group in groups)

    def decodes(item: bytes) -> bool:
        try:
            parse(write_groups([Group(b"", b"", [item])]))  # at its real depth
        except DecodeError:
            rejected["malformed"] += 1
            return False
        return True

    try:
        message = parse(encode() if encoded is None else encoded)
    except DecodeError:
        filtered = (Group(each.resource, each.scope, list(filter(decodes, each.items))) for each in groups)
        groups = [each for each in filtered if each.items]
        message = parse(encode())
    resources, scopes, items = signal.nesting
    parsed = (
        getattr(scope, items)
        for resource in getattr(message, resources)
        for scope in getattr(resource, scopes)
    )
    return zip(groups, filter(None, parsed), strict=True)


def _sort_spans(spans: Any, encoded: list[bytes], rejected: Counter[str]) -> _Sorted:
    items, roots = defaultdict(list), []
    for span, item in zip(spans, encoded, strict=True):
        trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
        if len(trace_id) != 16 or trace_id == _NO_TRACE:
            rejected["invalid_trace_id"] += 1
        elif len(span_id) != 8 or span_id == _NO_SPAN:
            rejected["invalid_span_id"] += 1
        elif parent_id and len(parent_id) != 8:
            rejected["invalid_parent_id"] += 1
        else:
            if parent_id == _NO_SPAN:
                span.parent_span_id = parent_id = b""
                item = span.SerializeToString()
            if not parent_id:
                roots.append((trace_id, Root.TRUE))
            elif span.flags & REMOTE_PARENT == REMOTE_PARENT:
                roots.append((trace_id, Root.REMOTE))
            items[trace_id].append(item)
    return items, roots


def _sort_logs(logs: Any, encoded: list[bytes], rejected: Counter[str]) -> _Sorted:
    items = defaultdict(list)
    for log in logs:
        # The spec keeps a record with a bad id, and takes it to be outside any trace.
        if len(log.trace_id) != 16 or log.trace_id == _NO_TRACE:
            log.trace_id = b""
        if len(log.span_id) != 8 or log.span_id == _NO_SPAN:
            log.span_id = b""
        items[log.trace_id].append(log.SerializeToString())
    return items, []


def _sort_points(metrics: Any, encoded: list[bytes], rejected: Counter[str]) -> _Sorted:
    return {b"": encoded}, []


_SORT_BY_TRACE = {Signal.TRACES: _sort_spans, Signal.LOGS: _sort_logs, Signal.METRICS: _sort_points}
