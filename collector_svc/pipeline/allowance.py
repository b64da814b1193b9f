"""Bounds the parts of a large run that grow thirtyfold when they are read: events, links and new keys."""

from collector_svc.dialects.reader import Reader
from collector_svc.genai.run import Span
from collector_svc.metrics.meter import FAMILIES, Meter
from collector_svc.otlp.records import Origin
from collector_svc.otlp.trimming import keep_attributes, keep_last_events

OVERSIZED = FAMILIES["collector_oversized_total"]

SMALL_RUN_BYTES = 256 * 1024  # needs no allowance
MAX_EVENTS = 100_000  # and links
MAX_KEYS = 60_000  # different ones
FEW_EVENTS = 8  # what each span keeps after that


class Allowance:
    """Reads the spans of one pass."""

    def __init__(self, reader: Reader, meter: Meter) -> None:
        self._reader = reader
        self._meter = meter
        self._events_left = MAX_EVENTS
        self._keys: set[str] = set()

    def span(self, encoded: bytes, origin: Origin) -> Span:
        span = self._reader.span(encoded, origin)
        smaller = self._within_keys(span, self._within_events(span, encoded))
        if smaller is encoded:
            return span
        kept = self._reader.span(smaller, origin)
        self._meter.add(OVERSIZED, ("entry",), _entries(span) - _entries(kept))
        return kept

    def _within_events(self, span: Span, encoded: bytes) -> bytes:
        if len(span.events) <= FEW_EVENTS and len(span.links) <= FEW_EVENTS:
            return encoded
        if len(span.events) + len(span.links) > self._events_left:
            return keep_last_events(encoded, FEW_EVENTS)
        self._events_left -= len(span.events) + len(span.links)
        return encoded

    def _within_keys(self, span: Span, encoded: bytes) -> bytes:
        keys = span.attributes.shape.keys
        if len(self._keys) < MAX_KEYS:
            self._keys.update(keys)
            return encoded
        # What the stages read stays, so that costs and identities are still known.
        locations = span.fields.layout.locations.values()
        self._keys.update(location.key for each in locations for location in each)
        if self._keys.issuperset(keys):
            return encoded
        pairs = zip(keys, span.attributes.pairs, strict=True)
        return keep_attributes(encoded, [pair for key, pair in pairs if key in self._keys])


def _entries(span: Span) -> int:
    return len(span.attributes.pairs) + len(span.events) + len(span.links)
