"""The text that a policy hides of a run, and which the run's errors and names must therefore not repeat."""

import math
import re
from collections.abc import Collection, Iterator

from collector_svc.cache import Cache
from collector_svc.genai.run import Run
from collector_svc.genai.tags import CONTENT_KINDS, Tag
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES, Attributes, Shape, value_of
from collector_svc.otlp.records import STATUS_ERROR
from collector_svc.otlp.values import Pair, decode_value
from collector_svc.redaction.schema import EVENT_BODY, Schema
from collector_svc.redaction.walk import TEMPLATE_KEYS, is_genai_event
from collector_svc.redaction.wording.echoes import Echoes, find_echoes
from collector_svc.redaction.wording.keys import could_hold_content, holds_output

_MOST_ERRORS = 4  # of a run; the later ones are compared with all of its content
_says_error = re.compile("error", re.IGNORECASE).search


class HiddenContent:
    def __init__(self, schema: Schema, for_labels: bool = False) -> None:
        """A label repeats no content, even if the policy shows that elsewhere."""
        self._for_labels = for_labels
        self._schema = schema
        self._keys = Cache(self._hidden_keys, MAX_CACHED_KEY_BYTES, lambda shape, _: shape.size)

    def echoes(self, run: Run, phrases: Collection[str]) -> Echoes:
        """Where these repeat the run's hidden content. An error that a prompt repeats later is no echo of it."""
        found = find_echoes(phrases, self._texts(run))
        failed = (
            sorted(
                (span for span in run.spans if span.status_code == STATUS_ERROR), key=lambda span: span.end
            )
            if found
            else []
        )
        judged: set[tuple[str, str, str]] = set()
        for span in failed[:_MOST_ERRORS]:
            said = [
                span.status_message,
                *(str(event.attributes.get("exception.message")) for event in span.events),
            ]
            if own := found.intersection(find_echoes(phrases, said)) - judged:
                judged |= own
                found -= own - find_echoes(phrases, self._texts(run, until=span.end))
        return found

    def _texts(self, run: Run, until: float = math.inf) -> Iterator[str]:
        """One at a time, since decoded text can be four times the size."""
        events = (event for span in run.spans for event in span.events if event.time <= until)
        logs = [log for log in run.logs if log.time <= until]
        # Each turn of a chat repeats those before it, and a parent span its children.
        pairs = {
            pair for records in (events, logs) for each in records for _, pair in self._in(each.attributes)
        }
        for span in run.spans:
            failed = span.status_code == STATUS_ERROR
            for key, pair in self._in(span.attributes):
                is_output = (failed or span.end > until) and holds_output(key)
                # Some libraries copy a span's error into its output.
                is_the_error = is_output and failed and _says_error(str(value_of(pair)))
                if not is_the_error and (span.end if is_output and not failed else span.start) <= until:
                    pairs.add(pair)
        yield from (str(value_of(pair)) for pair in sorted(pairs))
        if self._is_hidden(EVENT_BODY):
            yield from (str(decode_value(log.body)) for log in logs if is_genai_event(log))

    def _in(self, attributes: Attributes) -> Iterator[tuple[str, Pair]]:
        positions = attributes.shape.positions
        return ((key, attributes.pairs[positions[key]]) for key in self._keys[attributes.shape])

    def _hidden_keys(self, shape: Shape) -> list[str]:
        return [key for key in shape.positions if self._is_hidden(key) and could_hold_content(key)]

    def _is_hidden(self, key: str) -> bool:
        tagged = self._schema.tag_of(key)
        if self._for_labels and tagged.tag in CONTENT_KINDS:
            return True
        is_untagged = tagged.tag is Tag.UNTAGGED and key not in TEMPLATE_KEYS
        is_text = is_untagged or tagged.hidden_by_user or tagged.tag in CONTENT_KINDS
        return is_text and self._schema.outcome(tagged.tag) in (Tag.HASH, Tag.REDACT, Tag.DROP)
