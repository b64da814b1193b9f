"""The parts of a trace that have attributes but no LLM meaning of their own."""

import functools

import msgspec

from collector_svc.otlp.attributes import Attributes, read_attributes
from collector_svc.otlp.views import EventView, ResourceGroupView, ResourceView, ScopeGroupView, ScopeView

MAX_CACHED_ORIGINS = 256


class Origin:
    """A resource and a scope, shared by every span and log record that came with them."""

    __slots__ = ("encoded_resource", "encoded_scope", "plans", "resource", "scope_name")

    def __init__(self, encoded_resource: bytes, encoded_scope: bytes) -> None:
        self.encoded_resource = encoded_resource
        self.encoded_scope = encoded_scope
        resource = ResourceView.FromString(ResourceGroupView.FromString(encoded_resource).resource)
        self.resource = read_attributes(resource.attributes[:])
        self.scope_name: str = ScopeView.FromString(ScopeGroupView.FromString(encoded_scope).scope).name
        self.plans: dict[object, object] = {}  # as in `Shape.plans`


read_origin = functools.lru_cache(MAX_CACHED_ORIGINS)(Origin)


class Event(msgspec.Struct, gc=False):
    name: str
    time: int
    attributes: Attributes


def read_event(encoded: bytes) -> Event:
    view = EventView.FromString(encoded)
    return Event(view.name, view.time_unix_nano, read_attributes(view.attributes[:]))
