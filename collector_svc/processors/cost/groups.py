"""Finds each span's values for the `group_by` keys."""

import sys
from typing import Any

from collector_svc.genai.coerce import as_name
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.tree import Tree
from collector_svc.otlp.attributes import Attributes
from collector_svc.otlp.values import Value, decode_value

_AGENT_NAME = "gen_ai.agent.name"

Inherited = dict[bytes, dict[str, str]]


class Groups:
    def __init__(self, keys: tuple[str, ...]) -> None:
        self._keys = keys
        self._by_agent = _AGENT_NAME in keys
        self._plan_key = sys.intern(f"group_by {keys}")

    def inherit(self, run: Run, tree: Tree) -> Inherited:
        """By span id, the values that a span or its ancestors give. Notes its own in its facts."""
        plan_key = self._plan_key
        any_found = run.late
        for span in run.spans:
            positions = span.attributes.shape.plans.get(plan_key)
            if positions is None:
                positions = self._plan(span.attributes)
            if positions or self._by_agent:
                own = _read(span.attributes, positions)
                if self._by_agent and span.facts.agent:
                    own[_AGENT_NAME] = span.facts.agent
                span.facts.groups = own or None
                any_found = True
        inherited: Inherited = {}
        for facts, parent in tree.links if any_found else ():
            above = inherited.get(parent.span_id) if parent else None
            if values := (above | facts.groups if above and facts.groups else above or facts.groups):
                inherited[facts.span_id] = values
        return inherited

    def values(self, span: Span, inherited: Inherited) -> tuple[str, ...]:
        plans: dict[object, Any] = span.origin.plans
        defaults: tuple[str, ...] | None = plans.get(self._plan_key)
        if defaults is None:
            defaults = plans[self._plan_key] = tuple(
                _text(span.origin.resource.get(key)) for key in self._keys
            )
        found = inherited.get(span.facts.span_id)
        return tuple(map(found.get, self._keys, defaults)) if found else defaults

    def _plan(self, attributes: Attributes) -> list[tuple[str, int]]:
        shape = attributes.shape
        positions = [(key, shape.positions[key]) for key in self._keys if key in shape.positions]
        shape.plans[self._plan_key] = positions
        return positions


def _read(attributes: Attributes, positions: list[tuple[str, int]]) -> dict[str, str]:
    return {key: text for key, at in positions if (text := _text(decode_value(attributes.values[at])))}


def _text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else as_name(value)
