"""A score as a log record, which is how it travels apart from the run that it is about."""

import re
import time
from collections.abc import Mapping

from collector_svc.otlp.envelope import Group, write_groups
from collector_svc.otlp.values import Pair, Value, encode_pair, encode_value
from collector_svc.otlp.views import LogView, ResourceGroupView, ResourceView

EVENT = "gen_ai.evaluation.result"
NAME, SCORE, LABEL, EXPLANATION = (
    f"gen_ai.evaluation.{part}" for part in ("name", "score.value", "score.label", "explanation")
)
RESPONSE_ID = "gen_ai.response.id"
FEEDBACK = "user_feedback"

BY_JUDGE = "collector.score.by_judge"
FORWARDED = "collector.score.forwarded"  # on a span whose scores have gone to their run as log records
FOUND_BY = "collector.score.found_by"  # on such a record, so that it is never sent on again
LINK, RESPONSE, NOTHING = "link", "response_id", "nothing"

RESPONSE_PREFIX = "(?:chatcmpl|cmpl|msg|resp|gen|req)[_-]"
# Two responses may share such an id: it is a small number, as in `chatcmpl-417`, a fixed word or a placeholder.
WEAK_RESPONSE_ID = f".{{0,11}}|{RESPONSE_PREFIX}.{{0,5}}|[^1-9A-Z]*|.*[ <*\\[].*"
is_response_id = re.compile(f"{RESPONSE_PREFIX}[A-Za-z0-9_-]{{1,90}}".encode()).fullmatch
is_weak = re.compile(WEAK_RESPONSE_ID.encode()).fullmatch


Response = tuple[bytes, str]  # its id, and the tenant


def response_key(response_id: bytes, tenant: str) -> int:
    return hash((int.from_bytes(response_id), int.from_bytes(tenant.encode()) if tenant else 0))


def pairs_of(attributes: Mapping[str, Value]) -> list[Pair]:
    return [encode_pair(key, encode_value(value)) for key, value in attributes.items() if value is not None]


def log_record(
    pairs: list[Pair], trace_id: bytes = b"", span_id: bytes = b"", at: int = 0, name: str = EVENT
) -> bytes:
    view = LogView(trace_id=trace_id, span_id=span_id, attributes=pairs, event_name=name)
    view.time_unix_nano = at or time.time_ns()
    return bytes(view.SerializeToString())


def addressed(record: bytes, trace_id: bytes, span_id: bytes, found_by: str) -> bytes:
    """Without a `trace_id` it stays where it was."""
    view = LogView.FromString(record)
    if trace_id:
        view.trace_id, view.span_id = trace_id, span_id
    view.attributes.extend(pairs_of({FOUND_BY: found_by}))
    return bytes(view.SerializeToString())


def logs_request(service: str, records: list[bytes]) -> bytes:
    resource = ResourceView(attributes=pairs_of({"service.name": service})).SerializeToString()
    return write_groups([Group(ResourceGroupView(resource=[resource]).SerializeToString(), b"", records)])
