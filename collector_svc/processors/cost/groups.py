"""Finds each span's values for the `group_by` keys."""

from collector_svc.cache import Cache
from collector_svc.dialects.standard_keys import KEY_OF
from collector_svc.genai.coerce import as_name, spelled
from collector_svc.genai.members import attribute_or_member, holder_of
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.tree import Tree
from collector_svc.otlp.records import MAX_CACHED_ORIGIN_BYTES, Origin
from collector_svc.otlp.values import Value

Inherited = dict[bytes, dict[str, str]]


class Groups:
    def __init__(self, keys: tuple[str, ...]) -> None:
        self._keys = keys
        self._holders = {*keys, *map(holder_of, keys)}
        self._by_agent = KEY_OF["agent"] in keys
        self._of_resource = Cache[Origin, tuple[str, ...]](
            lambda origin: tuple(_text(attribute_or_member(origin.resource, key)) for key in keys),
            MAX_CACHED_ORIGIN_BYTES,
            lambda origin, _: origin.size,
        )

    def inherit(self, run: Run, tree: Tree) -> Inherited:
        """By span id, the values that a span or its ancestors give. Notes its own in its facts."""
        keys, any_found = self._keys, bool(run.earlier)
        for span in run.records:
            if self._by_agent or not span.attributes.shape.positions.keys().isdisjoint(self._holders):
                own = {
                    key: text for key in keys if (text := _text(attribute_or_member(span.attributes, key)))
                }
                if self._by_agent and span.facts.agent:
                    own[KEY_OF["agent"]] = span.facts.agent
                span.facts.groups = own or None
                any_found = True
        inherited: Inherited = {}
        for facts, parent in tree.links if any_found else ():
            above = inherited.get(parent.span_id) if parent else None
            if values := (above | facts.groups if above and facts.groups else above or facts.groups):
                inherited[facts.span_id] = values
        return inherited

    def values(self, span: Span, inherited: Inherited) -> tuple[str, ...]:
        defaults = self._of_resource[span.origin]
        found = inherited.get(span.facts.span_id)
        return tuple(map(found.get, self._keys, defaults)) if found else defaults


def _text(value: Value) -> str:
    return as_name(spelled(value))
