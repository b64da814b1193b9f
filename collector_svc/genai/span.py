"""One span or log record, as processors see it."""

from collections.abc import Sequence

import msgspec

from collector_svc.genai.facts import Facts
from collector_svc.genai.layout import NO_LAYOUT, Layout
from collector_svc.genai.source import Source
from collector_svc.otlp.attributes import Attributes
from collector_svc.otlp.records import Event, Origin
from collector_svc.otlp.values import Value

STATUS_OK = 1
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
    layout: Layout = NO_LAYOUT
    source: Source = Source()
    # Its ids, name, kind, times and status code alone. Empty if it has any other text than attributes.
    frame: bytes = b""

    def read(self, field: str) -> Value:
        """A field of `dialects.KEYS`, under whichever key this span has for it."""
        return self.layout.read(self.attributes, field)

    def forget(self, prefix: str) -> None:
        """Removes what an earlier instance of this service wrote under `prefix`."""
        for key in self.layout.annotations:
            if key.startswith(prefix):
                self.added[key] = None


class Log(msgspec.Struct, gc=False):
    encoded: bytes
    origin: Origin
    span_id: bytes
    time: int
    event_name: str
    attributes: Attributes
    body: bytes  # an encoded value
    layout: Layout = NO_LAYOUT

    def read(self, field: str) -> Value:
        return self.layout.read(self.attributes, field)
