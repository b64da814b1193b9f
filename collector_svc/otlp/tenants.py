"""Whose data it is. The tenant stands on the resource, and is part of the name of every run and queue."""

import re
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from collector_svc.cache import Cache
from collector_svc.otlp.attribute_lists import change_resource
from collector_svc.otlp.records import read_origin
from collector_svc.otlp.values import Pair, encode_pair, encode_value, split_pair

TENANT = "collector.tenant"
TENANT_BYTES = TENANT.encode()
NAME_FORM = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"  # safe in a header, a URL and a run's id
RUN_ID_FORM = f"[0-9a-f]{{1,32}}|[0-9a-f]{{32}}@{NAME_FORM}"  # or the start of one
MAX_TENANTS = 10_000

is_tenant_name = re.compile(NAME_FORM).fullmatch


def tenant_of(resource: bytes) -> str:
    """`resource` is the first part of a `Group`."""
    name = read_origin(resource, b"").resource.get(TENANT) if TENANT_BYTES in resource else None
    return name if isinstance(name, str) and is_tenant_name(name) else ""


def run_id(trace_id: str, tenant: str | None) -> str:
    """How the archive and the commands tell two tenants' runs with one trace id apart."""
    return f"{trace_id}@{tenant}" if tenant else trace_id


def split_run_id(id_: str) -> tuple[str, str]:
    """The trace id, and the tenant or nothing."""
    trace_id, _, tenant = id_.partition("@")
    return trace_id, tenant


def with_tenant(resource: bytes, tenant: str) -> bytes:
    """In place of any that it names."""
    return _resources[resource, tenant] if tenant or TENANT_BYTES in resource else resource


def without_tenant(message_class: Any, encoded: bytes) -> bytes:
    """At any depth. Rules and costs would read an item's own value before its resource's, and so might a backend."""
    if TENANT_BYTES not in encoded:
        return encoded
    holders = [message := message_class.FromString(encoded)]
    for holder in holders:
        for field, value in holder.ListFields():
            if field.message_type is KeyValue.DESCRIPTOR:
                others = [each for each in value if each.key != TENANT]
                del value[:]
                value.extend(others)
            elif field.message_type:
                holders += value if field.is_repeated else [value]
    return bytes(message.SerializeToString())


def _other_pairs(pairs: list[Pair]) -> list[Pair]:
    return [pair for pair in pairs if split_pair(pair)[0] != TENANT]


def _named(given: tuple[bytes, str]) -> bytes:
    resource, tenant = given
    own = [encode_pair(TENANT, encode_value(tenant))] if tenant else []
    return change_resource(resource, lambda pairs: _other_pairs(pairs) + own)


_resources = Cache(_named, 4 * 1024 * 1024, lambda _, changed: 2 * len(changed) + 300)
