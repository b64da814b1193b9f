"""Finds a model's name on a span whose library does not give it under a known key."""

import re

from collector_svc.dialects.vocabulary import CLOSED_MODEL, OPEN_MODEL
from collector_svc.genai.coerce import as_name
from collector_svc.genai.span import Span

MAX_EVENTS = 16  # the last ones of a span
MAX_WORDS = 8  # of a span's name

is_token = re.compile(r"[\w./:@\[\]-]{1,200}", re.ASCII).fullmatch
# Some models share a name with people, so a name that no key calls a model's must have a version in it.
_has_version = re.compile(r"(?:[\w-]+/)?(?:o\d|[a-z-]+-\d)[a-z0-9.-]*").fullmatch
_has_mark = re.compile(r"-|^o\d|^[a-z]+\d\b").search
# What a gateway or a client adds after a name, as in `claude-opus-4-6[1m]`.
_ADDITION = r"\[\w+\]|:completions|:responses"
_ADDITIONS = re.compile(f"(?:{_ADDITION})+$")
_ROUTE_AND_DATE = re.compile(
    rf"^.*/|(?:[-@ ]\(?20\d\d-?\d\d-?\d\d\)?|[-@](?:\d{{3,4}}|latest)|-v\d:\d|{_ADDITION})+$"
)


def without_additions(name: str) -> str:
    return _ADDITIONS.sub("", name.lower())


def undated(name: str) -> str:
    """The one spelling of a model's name, whatever its route and snapshot."""
    return _ROUTE_AND_DATE.sub("", name.lower())


def is_well_known(name: str) -> bool:
    bare = name.lower().rpartition("/")[2]
    is_family = CLOSED_MODEL.match(bare) or OPEN_MODEL.match(bare)
    is_a_persons = "@" in bare and not bare.partition("@")[2].isdigit()  # Vertex puts a date there
    return bool(is_family and is_token(name) and _has_mark(bare) and not is_a_persons)


def named_model(span: Span, is_call: bool) -> str:
    """From a key that ends in `model`, or for a call from other names too. Such values may be hidden ones."""
    holders = (span.fields, *span.event_fields[-MAX_EVENTS:])
    names = [
        as_name(value) for each in holders if "model_hint" in each for value in each.read_all("model_hint")
    ]
    if is_call:
        others = [*map(as_name, span.fields.read_all("name_hint")), *span.name.split(maxsplit=MAX_WORDS)]
        names += filter(_has_version, others)
    return next(filter(is_well_known, names), "")
