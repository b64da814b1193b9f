"""What the worker concluded about one span or log record. Its strings have passed redaction.

It travels inside the item's encoding, as a field that OTLP does not have, so it survives any splitting of a batch.
It waits in outboxes across upgrades, so a new member goes last, with a default.
"""

import zlib
from collections.abc import Iterable

import msgspec

from collector_svc.otlp.envelope import Group, read_groups
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.views import EXTRA_TAG, ExtraView
from collector_svc.otlp.wire import delimited
from collector_svc.record.batches import Redacted

_DIGEST_BYTES = 4


class SpanFacts(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    kind: str
    is_call: bool
    service: str | None
    actor: str | None
    prompt_version: str | None
    operation: str | None = None
    agent: str | None = None
    provider: str | None = None
    model: str | None = None
    request_model: str | None = None
    tool_name: str | None = None
    policy_decision: str | None = None
    policy_rule: str | None = None
    cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class ItemRecord(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    # Of the item, its events, its links and its resource. They are `key_digests`, since a key may itself be data.
    content_keys: bytes
    identity_keys: bytes
    facts: SpanFacts | None = None  # None for a log record
    # If a name is content: what may stand in the clear for the item's own name, and then for each event's.
    names: list[str] | None = None
    # Likewise for the other columns that are copied from the item, by their names.
    columns: dict[str, str | None] | None = None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(ItemRecord).decode


def key_digests(keys: Iterable[str]) -> bytes:
    return b"".join(zlib.crc32(key.encode()).to_bytes(_DIGEST_BYTES) for key in keys)


def keys_among(digests: bytes, keys: Iterable[str]) -> list[str]:
    wanted = {digests[at : at + _DIGEST_BYTES] for at in range(0, len(digests), _DIGEST_BYTES)}
    return [key for key in keys if key_digests([key]) in wanted]


def with_record(item: bytes, record: ItemRecord) -> bytes:
    return item + delimited(EXTRA_TAG, _encode(record))


def record_in(item: bytes) -> ItemRecord | None:
    encoded = ExtraView.FromString(item).extra
    return _decode(encoded) if encoded else None


def without_record(item: bytes) -> bytes:
    encoded = ExtraView.FromString(item).extra
    return item.removesuffix(delimited(EXTRA_TAG, encoded))


def without_records(batch: Redacted) -> Redacted:
    """For an exporter that is no archive."""
    if batch.payload not in (Signal.TRACES, Signal.LOGS):
        return batch
    groups = [
        Group(each.resource, each.scope, list(map(without_record, each.items)))
        for each in read_groups(batch.data)
    ]
    return batch.regrouped(groups)
