"""Recognises a model's name, and spells it without its route and date."""

import re

from collector_svc.dialects.vocabulary import CLOSED_MODEL, OPEN_MODEL

is_token = re.compile(r"[\w./:@\[\]-]{1,200}", re.ASCII).fullmatch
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
