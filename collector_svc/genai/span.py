"""One span or log record, as processors see it."""

from collections.abc import Sequence

import msgspec

from collector_svc.genai.facts import Facts
from collector_svc.otlp.attributes import Attributes
from collector_svc.otlp.records import Event, Origin
from collector_svc.otlp.values import Value

STATUS_ERROR = 2


class Span(msgspec.Struct, gc=False):
    encoded: bytes  # as it came; only redaction turns this into output
    origin: Origin
    name: str
    kind: int
    remote_parent: bool
    trace_state: str
    status_code: int
    status_message: str
    attributes: Attributes
    events: Sequence[Event]
    facts: Facts
    # Attributes to write. Each replaces one of the same key, None removes it, and all pass redaction.
    added: dict[str, Value]


class Log(msgspec.Struct, gc=False):
    encoded: bytes
    origin: Origin
    span_id: bytes
    time: int
    event_name: str
    attributes: Attributes
    body: bytes  # an encoded value
