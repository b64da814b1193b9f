"""The `resource` and `attributes` processors, which are spelled and behave as the Collector's."""

from typing import Annotated, Any, Literal, Self

import re2
from pydantic import BeforeValidator, Field, model_validator

from collector_svc.cache import Cache
from collector_svc.otlp.attribute_lists import change_item, change_resource
from collector_svc.otlp.fragments import SUMMARISED
from collector_svc.otlp.records import MAX_CACHED_ORIGIN_BYTES
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import TENANT
from collector_svc.otlp.values import Pair, encode_pair, encode_value, read_attributes, split_pair
from collector_svc.settings.types import Section

MAX_ACTIONS = 1000
_INSTEAD = {
    "hash": "the Collector's hash has no key, so a known value can be looked up. "
    "Tag the attribute `hash` under processors.redaction.fields, which gives a keyed pseudonym",
    "extract": "there is no extract; do it in the application, or in a Collector in front",
    "convert": "there is no convert; counts that come as text are read as numbers already",
}


def _known_action(given: object) -> object:
    action = given.strip().lower() if isinstance(given, str) else given
    if isinstance(action, str) and action in _INSTEAD:
        raise ValueError(_INSTEAD[action])
    return action


def _matcher(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options).search
    except re2.error:
        raise ValueError("pattern is not a valid regular expression") from None


class Action(Section):
    action: Annotated[Literal["insert", "update", "upsert", "delete"], BeforeValidator(_known_action)]
    """`insert` sets a key that is absent, `update` one that is there, and `upsert` either."""
    key: str = ""
    """The attribute to set or delete."""
    value: Any = None
    """What to set it to."""
    from_attribute: str = ""
    """The attribute beside it to copy. The copy is protected at least as that one is, unless you tag `key`."""
    default_value: Any = None
    """What to set it to where `from_attribute` is absent."""
    pattern: str = ""
    """For `delete`: a regular expression that is searched for in each key."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        sources = (self.value is not None) + bool(self.from_attribute)
        if self.key == TENANT:
            raise ValueError(f"only a token sets {TENANT}; see auth.tenants under receivers")
        if self.key == SUMMARISED:
            raise ValueError(f"without {SUMMARISED} as it came, calls would count twice")
        if self.action == "delete":
            if sources or not (self.key or self.pattern):
                raise ValueError("delete takes a key or a pattern, and no value or from_attribute")
            _matcher(self.pattern)
        elif not self.key or self.pattern:
            raise ValueError(f"{self.action} takes a key, and no pattern")
        elif sources > 1 or (not sources and self.default_value is None):
            raise ValueError(f"{self.action} takes either value or from_attribute")
        return self

    @property
    def constant(self) -> Any:
        return self.default_value if self.value is None else self.value


Actions = Annotated[list[Action], Field(min_length=1, max_length=MAX_ACTIONS)]


class ResourceSettings(Section):
    attributes: Actions
    """Applied in order to each resource."""

    @property
    def steps(self) -> list[Action]:
        return self.attributes


class AttributesSettings(Section):
    actions: Actions
    """Applied in order to each span, log record and data point."""

    @property
    def steps(self) -> list[Action]:
        return self.actions


EDITS: dict[str, type[ResourceSettings | AttributesSettings]] = {
    "resource": ResourceSettings,
    "attributes": AttributesSettings,
}


class _Step:
    def __init__(self, action: Action) -> None:
        self.key, self.source = action.key or None, action.from_attribute
        self.deletes = action.action == "delete"
        self.if_absent, self.if_there = action.action != "update", action.action != "insert"
        self.pair = (
            None if action.constant is None else encode_pair(action.key, encode_value(action.constant))
        )
        search = _matcher(action.pattern) if action.pattern else None
        self.matches = search and Cache(
            lambda key: key not in (TENANT, SUMMARISED) and bool(search(key)),
            256 * 1024,
            lambda key, _: len(key) + 150,
        )


def _apply(steps: list[_Step], pairs: list[Pair]) -> list[Pair]:
    by_key = dict(zip(read_attributes(pairs).shape.keys, pairs, strict=True))
    for step in steps:
        if step.deletes:
            doomed = filter(step.matches.__getitem__, by_key) if step.matches is not None else ()
            for key in [*doomed, *filter(None, [step.key])]:
                by_key.pop(key, None)
        elif step.key and (step.if_there if step.key in by_key else step.if_absent):
            source = by_key.get(step.source) if step.source else None
            if pair := step.pair if source is None else encode_pair(step.key, split_pair(source)[1]):
                by_key[step.key] = pair
    return list(by_key.values())


class Edits:
    """Works on the encoded data before it is read, so every later step sees only the result."""

    def __init__(self, edits: tuple[ResourceSettings | AttributesSettings, ...]) -> None:
        for_resources, self._for_items = (
            [_Step(action) for each in edits if isinstance(each, kind) for action in each.steps]
            for kind in (ResourceSettings, AttributesSettings)
        )
        self.resources = Cache[bytes, bytes](
            lambda resource: change_resource(resource, lambda pairs: _apply(for_resources, pairs)),
            MAX_CACHED_ORIGIN_BYTES,
            lambda resource, changed: len(resource) + len(changed) + 200,
        )

    def item(self, signal: Signal, item: bytes) -> bytes:
        steps = self._for_items
        return change_item(signal, item, lambda pairs: _apply(steps, pairs)) if steps else item
