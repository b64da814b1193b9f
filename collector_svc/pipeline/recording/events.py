"""Run summaries between instances: as signed OTLP log records, and the mark on spans that have one.

docs/archive.md describes the event.
"""

import hmac
import re
from itertools import chain

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, LogRecord

from collector_svc.genai.run import Run
from collector_svc.otlp.fragments import SECRETS_DIFFER, SUMMARISED, Received
from collector_svc.otlp.records import Origin, read_log, read_origin
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import TENANT, tenant_of
from collector_svc.otlp.values import decode_value
from collector_svc.record.batches import Redacted
from collector_svc.record.summary import EVALUATE, Summary, decode_lines, summary_batches
from collector_svc.settings.keys import Key, Keys

EVENT = "collector.run.summary"
VERSION = 2

_VERSION_KEY = "collector.summary.version"
_KEY_ID = "collector.summary.key_id"
_SIGNATURE = "collector.summary.signature"
_NAME = EVENT.encode()
_MARK_DIGITS = 16
_is_key_id = re.compile("[0-9a-f]{8}").fullmatch
_decode = msgspec.json.Decoder(Summary).decode


class _Rejected(Exception):
    """Its text is a key of `fragments.REJECTIONS`."""


def _signature(signing_key: bytes, version: int, body: bytes) -> str:
    return hmac.digest(signing_key, b"%d\n%b" % (version, body), "sha256").hex()


def _text(key: str, value: str) -> KeyValue:
    return KeyValue(key=key, value=AnyValue(string_value=value))


def _version_of(summary: Summary) -> int:
    """The oldest that can say all that it does."""
    is_judged = any(each.by_judge for each in summary.evaluations or ())
    evaluates = any(call.operation == EVALUATE for call in summary.calls or ())
    return 2 if is_judged or evaluates or summary.negative_feedback or summary.tenant else 1


def as_events(batch: Redacted, key: Key, sender: str) -> Redacted:
    """The body is one string, since a Collector may reorder or retype the members of a map."""
    signing_key, request = key.derive("summaries"), Signal.LOGS.request()
    resource = request.resource_logs.add()
    resource.resource.attributes.append(_text("service.name", "collector-svc"))
    scope = resource.scope_logs.add(scope={"name": "collector-svc"})
    shared = [
        _text("event.name", EVENT),  # an older Collector drops the record's own field for this
        _text(_KEY_ID, key.id),
    ]
    for summary in decode_lines(batch.data):
        summary.sender, summary.broken_at = summary.sender or sender, None
        body, version = msgspec.json.encode(summary), _version_of(summary)
        record = LogRecord(
            time_unix_nano=summary.decided_us * 1000,
            severity_number=SEVERITY_NUMBER_INFO,
            event_name=EVENT,
            trace_id=bytes.fromhex(summary.trace_id),
            body=AnyValue(string_value=body.decode()),
            attributes=[
                *shared,
                KeyValue(key=_VERSION_KEY, value=AnyValue(int_value=version)),
                _text(_SIGNATURE, _signature(signing_key, version, body)),
            ],
        )
        scope.log_records.append(record)
    return batch.rewritten(request.SerializeToString(), Signal.LOGS)


def _give_to(tenant: str, summary: Summary) -> None:
    summary.tenant, summary.attributes = tenant, (summary.attributes or {}) | {TENANT: tenant}
    for call in summary.calls or ():
        call.attributes = (call.attributes or {}) | {TENANT: tenant}


class EventReader:
    def __init__(self, keys: Keys, is_wanted: bool) -> None:
        """`is_wanted` says whether any exporter takes the summaries of other instances."""
        self.key_id = keys.current.id
        self._signing_keys = {key.id: key.derive("summaries") for key in keys.all}
        self._is_wanted = is_wanted
        self.mark = SummarisedMark(keys, sends_summaries=False)

    def take_from(self, received: Received) -> list[Redacted]:
        """Removes every summary event from a request. Those that are not returned are counted as rejected."""
        if received.signal is not Signal.LOGS:
            return []
        summaries: list[Summary] = []
        for fragment in received.fragments:
            for group in fragment.groups:
                group.items = [
                    item
                    for item in group.items
                    if _NAME not in item or not self._take(item, summaries, received)
                ]
            fragment.groups = [group for group in fragment.groups if group.items]
        received.fragments = [fragment for fragment in received.fragments if fragment.groups]
        if received.tenant:
            for summary in summaries:
                _give_to(received.tenant, summary)
        return list(summary_batches(summaries))

    def _take(self, item: bytes, summaries: list[Summary], received: Received) -> bool:
        log = read_log(item)
        if EVENT not in (log.event_name, log.attributes.get("event.name")):
            return False
        received.accepted -= 1
        version, key_id, signature = map(log.attributes.get, (_VERSION_KEY, _KEY_ID, _SIGNATURE))
        try:
            summaries.append(self._verified(decode_value(log.body), version, str(key_id), str(signature)))
        except _Rejected as rejected:
            received.rejected[str(rejected)] += 1
            if str(rejected) == SECRETS_DIFFER:
                received.foreign_key_id = str(key_id)
        return True

    def _verified(self, body: object, version: object, key_id: str, signature: str) -> Summary:
        if not (isinstance(body, str) and isinstance(version, int) and _is_key_id(key_id)):
            raise _Rejected("bad_signature")
        if key_id not in self._signing_keys:
            raise _Rejected(SECRETS_DIFFER)
        expected = _signature(self._signing_keys[key_id], version, body.encode())
        if not hmac.compare_digest(signature.encode(), expected.encode()):
            raise _Rejected("bad_signature")
        if not 1 <= version <= VERSION:
            raise _Rejected("newer_summary")
        if not self._is_wanted:
            raise _Rejected("summary_unwanted")
        try:
            return _decode(body)
        except msgspec.DecodeError:
            raise _Rejected("malformed") from None


class SummarisedMark:
    """It ends with a signature of the resource's tenant, so that a span keeps its tenant wherever its summary does."""

    def __init__(self, keys: Keys, sends_summaries: bool) -> None:
        # From the secret, so that the spans of another fleet, whose metrics are elsewhere, still count here.
        self._valid = [key.derive("summarised")[:8].hex() for key in keys.all]
        self._tenant_keys = [key.derive("tenants") for key in keys.all]
        self._sends_summaries = sends_summaries

    def is_on(self, run: Run) -> bool:
        """Marked and unmarked items of one trace are assembled apart, so a run has only one kind."""
        origins = chain((span.origin for span in run.spans), (log.origin for log in run.logs))
        return bool(run.spans or run.logs) and all(map(self._has, origins))

    def for_resource(self, origin: Origin, shows_tenant: bool) -> dict[str, str]:
        """The attribute that the resource leaves with, if any."""
        if not (self._sends_summaries or self._has(origin)):
            return {}
        tenant = origin.resource.get(TENANT) if shows_tenant else None
        signature = _tenant_signature(self._tenant_keys[0], tenant) if isinstance(tenant, str) else ""
        return {SUMMARISED: self._valid[0] + signature}

    def signed_tenant(self, resource: bytes) -> str:
        """The one that it names, if its mark has that one's signature."""
        tenant, mark = tenant_of(resource), str(read_origin(resource, b"").resource.get(SUMMARISED))
        expected = (_tenant_signature(key, tenant).encode() for key in self._tenant_keys)
        given = mark[_MARK_DIGITS:].encode(errors="replace")
        return tenant if any(hmac.compare_digest(given, each) for each in expected) else ""

    def _has(self, origin: Origin) -> bool:
        return str(origin.resource.get(SUMMARISED))[:_MARK_DIGITS] in self._valid


def _tenant_signature(key: bytes, tenant: str) -> str:
    return hmac.digest(key, tenant.encode(errors="replace"), "sha256")[:16].hex()
