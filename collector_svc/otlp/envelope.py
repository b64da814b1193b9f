"""OTLP requests as groups of encoded spans or log records, and back."""

from collections.abc import Iterable, Iterator

import msgspec

from collector_svc.otlp.limits import TooLarge
from collector_svc.otlp.views import EnvelopeView, ResourceGroupView, ScopeGroupView
from collector_svc.otlp.wire import fields_of, varint

FRAMING = 6  # bytes: a tag and the longest length


class Group(msgspec.Struct, array_like=True, gc=False):
    """Items that share a resource and a scope."""

    resource: bytes  # a ResourceSpans or ResourceLogs without its scopes
    scope: bytes  # a ScopeSpans or ScopeLogs without its items
    items: list[bytes]


def read_groups(request: bytes) -> Iterator[Group]:
    """Raises DecodeError for a broken envelope; the items are not looked into."""
    for resource in EnvelopeView.FromString(request).resources:
        resource_head = ResourceGroupView(resource=resource.resource[:], schema_url=resource.schema_url)
        encoded = resource_head.SerializeToString()
        for scope in resource.scopes:
            if items := scope.items[:]:
                scope_head = ScopeGroupView(scope=scope.scope[:], schema_url=scope.schema_url)
                yield Group(encoded, scope_head.SerializeToString(), items)


def view_groups(
    request: memoryview, most_fields: int
) -> Iterator[tuple[list[memoryview], list[memoryview], list[memoryview]]]:
    """As `read_groups`, for a request too large to copy: the fields of the resource and of the scope, and the items."""

    def parted(message: memoryview, inner: int) -> tuple[list[memoryview], list[memoryview]]:
        nonlocal most_fields
        head, children = [], []
        for number, whole, content in fields_of(message):
            most_fields -= 1
            if most_fields < 0:
                raise TooLarge("too many items, scopes and resources in one request; send smaller batches")
            if content is not None and number == inner:
                children.append(content)
            elif content is not None and number in (1, 3):
                head.append(whole)
        return head, children

    for resource in parted(request, 1)[1]:
        resource_head, scopes = parted(resource, 2)
        for scope in scopes:
            scope_head, items = parted(scope, 2)
            if items:
                yield resource_head, scope_head, items


def group_of(resource: list[memoryview], scope: list[memoryview], items: list[bytes]) -> Group:
    """Of what `view_groups` gives, written as `read_groups` would."""
    return Group(
        ResourceGroupView.FromString(b"".join(resource)).SerializeToString(),
        ScopeGroupView.FromString(b"".join(scope)).SerializeToString(),
        items,
    )


def write_groups(groups: Iterable[Group]) -> bytes:
    merged: dict[bytes, dict[bytes, list[bytes]]] = {}
    for group in groups:
        parts = merged.setdefault(group.resource, {}).setdefault(group.scope, [group.scope])
        for item in group.items:
            parts += (b"\x12" + varint(len(item)), item)
    # Sizes are added up rather than measured, so that the items are copied only once.
    request: list[bytes] = []
    for resource, scopes in merged.items():
        inner = [resource]
        for parts in scopes.values():
            inner += (b"\x12" + varint(sum(map(len, parts))), *parts)
        request += (b"\x0a" + varint(sum(map(len, inner))), *inner)
    return b"".join(request)


def split_groups(groups: Iterable[Group], max_bytes: int) -> Iterator[list[Group]]:
    """Batches that each encode to at most `max_bytes`, unless one item alone is larger."""
    batch: list[Group] = []
    heads: set[tuple[bytes, bytes]] = set()
    size = 0
    for group in groups:
        head = (group.resource, group.scope)
        head_size = len(group.resource) + len(group.scope) + 2 * FRAMING
        whole = sum(map(len, group.items)) + FRAMING * len(group.items)
        if size + head_size + whole <= max_bytes:
            pieces = [(group, whole)]
        else:
            pieces = [(Group(*head, [item]), len(item) + FRAMING) for item in group.items]
        for piece, piece_size in pieces:
            if batch and size + piece_size + (0 if head in heads else head_size) > max_bytes:
                yield batch
                batch, heads, size = [], set(), 0
            size += piece_size + (0 if head in heads else head_size)
            heads.add(head)
            batch.append(piece)
    if batch:
        yield batch


def merge_groups(groups: Iterable[Group]) -> list[Group]:
    merged: dict[tuple[bytes, bytes], list[bytes]] = {}
    for group in groups:
        merged.setdefault((group.resource, group.scope), []).extend(group.items)
    return [Group(*head, items) for head, items in merged.items()]


def count_items(groups: Iterable[Group]) -> int:
    return sum(len(group.items) for group in groups)
