"""OTLP requests as groups of encoded spans or log records, and back."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec

from collector_svc.otlp.views import RequestView, ResourceGroupView, ScopeGroupView


class Signal(StrEnum):
    TRACES = "traces"
    LOGS = "logs"


class Group(msgspec.Struct, array_like=True, gc=False):
    """Items that share a resource and a scope."""

    resource: bytes  # a ResourceSpans or ResourceLogs without its scopes
    scope: bytes  # a ScopeSpans or ScopeLogs without its items
    items: list[bytes]


def read_groups(request: bytes) -> Iterator[Group]:
    """Raises DecodeError for a broken envelope; the items are not looked into."""
    for encoded_resource in RequestView.FromString(request).resources:
        resource = ResourceGroupView.FromString(encoded_resource)
        encoded_scopes = resource.scopes[:]
        resource.ClearField("scopes")
        resource_head = resource.SerializeToString()
        for encoded_scope in encoded_scopes:
            scope = ScopeGroupView.FromString(encoded_scope)
            items = scope.items[:]
            scope.ClearField("items")
            if items:
                yield Group(resource_head, scope.SerializeToString(), items)


def write_groups(groups: Iterable[Group]) -> bytes:
    merged: dict[bytes, dict[bytes, list[bytes]]] = {}
    for group in groups:
        merged.setdefault(group.resource, {}).setdefault(group.scope, []).extend(group.items)
    resources = []
    for resource, scopes in merged.items():
        encoded = [head + ScopeGroupView(items=items).SerializeToString() for head, items in scopes.items()]
        resources.append(resource + ResourceGroupView(scopes=encoded).SerializeToString())
    request: bytes = RequestView(resources=resources).SerializeToString()
    return request


def split_groups(groups: Iterable[Group], max_bytes: int) -> Iterator[list[Group]]:
    """Batches that each encode to at most `max_bytes`, unless one item alone is larger."""
    framing = 6  # a tag and the longest length
    batch: list[Group] = []
    heads: set[tuple[bytes, bytes]] = set()
    size = 0
    for group in groups:
        head = (group.resource, group.scope)
        head_size = len(group.resource) + len(group.scope) + 2 * framing
        whole = sum(map(len, group.items)) + framing * len(group.items)
        if size + head_size + whole <= max_bytes:
            pieces = [(group, whole)]
        else:
            pieces = [(Group(*head, [item]), len(item) + framing) for item in group.items]
        for piece, piece_size in pieces:
            if batch and size + piece_size + (0 if head in heads else head_size) > max_bytes:
                yield batch
                batch, heads, size = [], set(), 0
            size += piece_size + (0 if head in heads else head_size)
            heads.add(head)
            batch.append(piece)
    if batch:
        yield batch


def count_items(groups: Iterable[Group]) -> int:
    return sum(len(group.items) for group in groups)
