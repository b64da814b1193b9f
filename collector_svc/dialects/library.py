"""The format of a dialect file, which says all that is known of one library."""

import functools
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from collector_svc.dialects.vocabulary import FINISH_REASONS, KINDS
from collector_svc.genai.fields import FIELDS, LISTS, Inclusion
from collector_svc.genai.tags import Tag
from collector_svc.settings.types import AnyCase, Names, Section
from collector_svc.settings.validation import unknown_name
from collector_svc.settings.yaml_file import read_packaged

_MEANINGS = {"kind": set(KINDS), "finish_reason": set(FINISH_REASONS)}


def _known_field(field: str) -> str:
    if field not in FIELDS:
        raise ValueError(unknown_name("field", field, FIELDS))
    return field


def _known_tag(given: object) -> object:
    names = set(Tag) - {Tag.UNTAGGED}
    if str(given) not in names:
        raise ValueError(unknown_name("tag", str(given), names))
    return given


def _whole_key(key: str) -> str:
    if not key.strip("*?") or "#" in key:
        raise ValueError("expected a key, or a glob with some fixed text")
    return key


def _dotted_path(path: str) -> str:
    if not re.fullmatch(r"[^.\[\]*$]+(\.[^.\[\]*]+)*", path):
        raise ValueError("expected names and numbers between dots, such as choices.0.usage")
    return path


def _version_range(text: str) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise ValueError('expected a range of versions, such as ">=1.2,<2" or "==1.*"') from None
    return text


def _as_word(given: object) -> object:
    return str(given).strip().lower() if isinstance(given, (str, bool)) else given


_OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
FieldName = Annotated[str, AfterValidator(_known_field)]
Word = Annotated[str, BeforeValidator(_as_word)]
Tags = dict[Annotated[str, AfterValidator(_whole_key)], Annotated[Tag, BeforeValidator(_known_tag), AnyCase]]


def key_pattern(key: str) -> str:
    """A regular expression for a key in which `*` stands for one dotted part."""
    return re.escape(key).replace(r"\*", "[^.]+")


class Condition(Section):
    has: Names = Field(default_factory=list)
    """The span has an attribute under one of these keys."""
    scope: Names = Field(default_factory=list)
    """Its instrumentation scope has one of these names, in which `*` stands for any text."""
    version: Annotated[str, AfterValidator(_version_range)] | None = None
    """The scope's version is in this range, such as `">=1.2,<2"`."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.scope and (self.version or not self.has):
            raise ValueError("version goes with scope" if self.version else "give has, scope or both")
        return self


class Place(Section):
    """Where a field is kept. A bare key is short for `{key: ...}`."""

    key: Names = Field(min_length=1)
    """One or more attribute keys, in which `*` stands for one dotted part."""
    event: str | None = None
    """The key is on the last span event of this name."""
    path: Annotated[str, AfterValidator(_dotted_path)] | None = None
    """A dotted path inside JSON, a Python repr or a structured value. A number picks an item of a list."""
    flattened: bool = False
    """The value is a list that is spread over keys such as `KEY.0.role`."""
    values: dict[Word, Word] | None = None
    """What each value means, in any case. `*` stands for any other value, which otherwise means nothing."""
    ignore: Names = Field(default_factory=list)
    """Values that stand for no value."""
    rank: int | None = None
    """In place of the file's rank."""

    @model_validator(mode="before")
    @classmethod
    def _bare_key(cls, given: object) -> object:
        return {"key": given} if isinstance(given, str) else given


class UsageConvention(Section):
    input_includes_cache: Inclusion | None = None
    """Whether the input count includes the tokens read from and written to the cache."""
    output_includes_reasoning: Inclusion | None = None
    """Whether the output count includes reasoning."""
    omits_cache: bool | None = None
    """`false` if it records any cached tokens, so that a long prompt with no such count is not marked as estimated."""
    may_be_cumulative: bool | None = None
    """In a tool loop, a call's counts may include the earlier rounds'. Such calls are marked as estimated. An
    agent's counts may include its earlier runs', and are never billed."""
    counts_streams_itself: bool | None = None
    """It counts a stream's tokens itself if the provider gives none. A stream with no cache count is marked."""
    rank: int | None = None
    """In place of the file's rank."""
    only_for: Condition | None = None
    """Narrows these to some of the library's spans."""


class Library(Section):
    name: str
    """For people to read."""
    title: str | None = None
    """The library's name in the manual."""
    checked: str | None = None
    """How the file was checked, such as against a recording of which version."""
    applies_to: Condition | None = None
    """Which spans `fields` and `usage` apply to. By default, all."""
    rank: int = 50
    """Where two files give one field of a span, the lower rank wins. Yours beat every built-in one."""
    fields: dict[FieldName, Annotated[list[Place], _OneOrMore]] = Field(default_factory=dict)
    """For each field, one place or a list of them, the most trusted first."""
    usage: Annotated[list[UsageConvention], _OneOrMore] = Field(default_factory=list)
    """How it counts tokens: one convention, or a list of them."""
    tags: Tags = Field(default_factory=dict)
    """For each key or glob, its tag. It applies wherever the key is found."""
    bag_tags: Tags = Field(default_factory=dict)
    """Tags for the members of any value that is tagged `bag`, by exact name."""
    bag_prefixes: Names = Field(default_factory=list)
    """What follows one of these in a key is tagged as a member of a bag."""
    captions: Names = Field(default_factory=list)
    """Keys that backends show in place of a span's name. One that is redacted gets that name instead."""
    first_chunk_events: Names = Field(default_factory=list)
    """The names of span events that mark a stream's first chunk."""
    not_providers: Names = Field(default_factory=list)
    """How the library's own name starts, if it writes that where the provider belongs."""

    def faults(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """What the types alone cannot show, each with its place in the file."""
        if not self.applies_to and not all(each.only_for for each in self.usage):
            yield ("usage",), "this would change every library's counts; add applies_to"
        for field, places in self.fields.items():
            for index, place in enumerate(places):
                at = ("fields", field, index)
                if place.flattened and (field not in LISTS or place.path or place.values):
                    yield (*at, "flattened"), f"this is for {', '.join(LISTS)}, with no path or values"
                for word, meaning in (place.values or {}).items():
                    if field in _MEANINGS and meaning not in _MEANINGS[field]:
                        yield (*at, "values", word), unknown_name(field, meaning, _MEANINGS[field])


@functools.cache
def built_in_libraries() -> tuple[Library, ...]:
    names = sorted(path.name for path in files(__package__).joinpath("libraries").iterdir())
    documents = (read_packaged(__package__, f"libraries/{name}") for name in names if name.endswith(".yaml"))
    return tuple(map(Library.model_validate, documents))
