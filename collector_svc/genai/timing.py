"""Reads how long a streamed answer took to begin."""

from datetime import UTC, datetime

from collector_svc.genai.coerce import as_flag, as_name, as_number
from collector_svc.genai.dialects import FIRST_CHUNK_EVENTS
from collector_svc.genai.span import Span

MAX_SECONDS = 86_400


def read_first_chunk(span: Span) -> float | None:
    # OpenLIT gives the whole duration as the time to the first token of a call that was not streamed.
    if "streaming" in span.layout.fields and as_flag(span.read("streaming")) is False:
        return None
    seconds = _seconds(span)
    if seconds is None or not 0 < seconds < MAX_SECONDS:
        return None
    # Strands writes milliseconds under a key that is defined in seconds.
    duration = (span.facts.end - span.facts.start) / 1e9
    return seconds / 1000 if seconds > 2 * duration + 1 and seconds / 1000 <= duration else seconds


def _seconds(span: Span) -> float | None:
    if (seconds := as_number(span.read("first_chunk_seconds"))) is not None:
        return seconds
    if (milliseconds := as_number(span.read("first_chunk_milliseconds"))) is not None:
        return milliseconds / 1000
    for event in span.events:
        if event.name in FIRST_CHUNK_EVENTS:
            return (event.time - span.facts.start) / 1e9
    try:
        moment = datetime.fromisoformat(as_name(span.read("first_chunk_time")))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - span.facts.start / 1e9
