"""Reads how long a streamed answer took to begin."""

from datetime import UTC, datetime

from collector_svc.genai.coerce import as_flag, as_name, as_number
from collector_svc.genai.span import Span

MAX_SECONDS = 86_400


def read_first_chunk(span: Span, event_names: frozenset[str]) -> float | None:
    # OpenLIT gives the whole duration as the time to the first token of a call that was not streamed.
    if "streaming" in span.fields and as_flag(span.fields.read("streaming")) is False:
        return None
    seconds = _seconds(span, event_names)
    if seconds is None or not 0 < seconds < MAX_SECONDS:
        return None
    # Strands writes milliseconds under a key that is defined in seconds.
    duration = (span.end - span.start) / 1e9
    return seconds / 1000 if seconds > 2 * duration + 1 and seconds / 1000 <= duration else seconds


def _seconds(span: Span, event_names: frozenset[str]) -> float | None:
    if (seconds := as_number(span.fields.read("first_chunk_seconds"))) is not None:
        return seconds
    if (milliseconds := as_number(span.fields.read("first_chunk_milliseconds"))) is not None:
        return milliseconds / 1000
    for event in span.events:
        if event.name in event_names:
            return (event.time - span.start) / 1e9
    try:
        moment = datetime.fromisoformat(as_name(span.fields.read("first_chunk_time")))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - span.start / 1e9
