"""The settings of one redaction policy."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from collector_svc.dialects.library import Library
from collector_svc.genai.coerce import PATH_MARK
from collector_svc.pii.settings import DetectionSettings
from collector_svc.settings.types import AnyCase, ConfigPath, Duration, NotEmpty, OneOrMany, Section
from collector_svc.settings.validation import load_file, unknown_name, validate
from collector_svc.settings.yaml_file import YamlFile, read_source

Action = Annotated[Literal["retain", "hash", "redact", "mask", "drop"], AnyCase]
UserTag = Annotated[Literal["retain", "hash", "redact", "mask", "drop", "outline", "content"], AnyCase]
TextAction = Annotated[Literal["outline", "redact", "mask", "retain"], AnyCase]


_WORD = re.compile(r"[^\W_]+")


def _check_pattern(pattern: str) -> str:
    key, mark, path = pattern.partition(PATH_MARK)
    if not key or (mark and not all(path.split("."))):
        raise ValueError("expected a key, a glob, or a path inside a value such as metadata#customer.id")
    return pattern


def _has_a_word(entry: str) -> str:
    if not _WORD.search(entry):
        raise ValueError("an entry has no word in it")
    return entry


Entry = Annotated[str, AfterValidator(_has_a_word)]
Fields = dict[Annotated[str, AfterValidator(_check_pattern)], UserTag]


class SetKey(NamedTuple):
    """An attribute that the config's own edits set."""

    key: str
    source: str  # the key that it is copied from, if any
    constant: Any


class SchemaFile(Section):
    version: str
    fields: Fields = Field(default_factory=dict)


class RedactionSettings(DetectionSettings):
    extends: Annotated[str | None, NotEmpty] = None
    """Another policy to start from. This one adds to its `fields` and lists, except `entities`."""
    content: Action = "redact"
    """What happens to prompts, completions, tool input and output, and documents."""
    unknown: Action = "redact"
    """What happens to values under a key that has no tag, and to keys built from data."""
    errors: TextAction | None = None
    """What happens to error text. Unset, it is `outline` under `content: redact`, and otherwise follows `content`."""
    logs: TextAction | None = None
    """The same for the bodies of log records that are not GenAI events."""
    vocabulary: Annotated[list[Entry], OneOrMany] = Field(default_factory=list)
    """Your own words, such as product and agent names, which outlines, names and paths then keep."""
    phrases: Annotated[list[ConfigPath], OneOrMany] = Field(default_factory=list)
    """Files of your application's log and error templates, one a line, as `collector-svc phrases` writes them."""
    fields: Fields = Field(default_factory=dict)
    """Tags by key, glob or `key#path`. These go before the schema file's."""
    schema_path: ConfigPath | None = Field(default=None, alias="schema")
    """A file of your own with a `version` and `fields`."""
    work_limit: Annotated[Duration, Field(ge=0.1)] = 1.0
    """The most work on one span or log record, counted from its data. Its largest values past that are hidden whole."""

    _file: SchemaFile | None = PrivateAttr(None)
    _templates: tuple[str, ...] = PrivateAttr(())
    _libraries: tuple[Library, ...] = PrivateAttr(())
    _set_keys: tuple[SetKey, ...] = PrivateAttr(())

    @model_validator(mode="after")
    def _load_files(self) -> Self:
        if self.schema_path:
            self._file = load_file(self.schema_path, SchemaFile)
        for path in self.phrases:
            try:
                self._templates += tuple(read_source(path).decode("utf-8-sig").splitlines())
            except UnicodeDecodeError:
                raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        return self

    @property
    def templates(self) -> list[str]:
        return sorted({line.strip() for line in self._templates} - {""})

    def laid_over(self, base: Self) -> Self:
        changed = {name: getattr(self, name) for name in self.model_fields_set}
        for name, value in changed.items():
            if isinstance(value, list) and name != "entities":
                changed[name] = getattr(base, name) + value
        # The version covers `fields`, so tags from two files go there.
        fields = base.own_fields | self.own_fields if self._file else base.fields | self.fields
        policy = base.model_copy(update=changed | {"fields": fields})
        policy._file, policy._templates = self._file or base._file, base._templates + self._templates
        return policy

    def with_libraries(self, libraries: tuple[Library, ...], set_keys: tuple[SetKey, ...] = ()) -> Self:
        """The user's dialect files and edits give tags to every policy."""
        policy = self.model_copy()
        policy._libraries, policy._set_keys = libraries, set_keys
        return policy

    @property
    def set_keys(self) -> tuple[SetKey, ...]:
        return self._set_keys

    @property
    def libraries(self) -> tuple[Library, ...]:
        return self._libraries

    @property
    def known_words(self) -> list[str]:
        """What may never be masked may also stay in a name, but the parts of an address may not."""
        entries = self.vocabulary + [entry for entry in self.allow_list if entry.replace(" ", "").isalnum()]
        return [word for entry in entries for word in _WORD.findall(unicodedata.normalize("NFC", entry))]

    @property
    def own_version(self) -> str | None:
        return self._file.version if self._file else None

    @property
    def own_fields(self) -> dict[str, str]:
        return {**(self._file.fields if self._file else {}), **self.fields}


def read_policies(given: Mapping[str, Any], file: YamlFile) -> dict[str, RedactionSettings]:
    """Each is first checked by itself, so that a fault is noted where it was written. A faulty one is left out."""
    own = {}
    for name, data in given.items():
        with file.noting():
            own[name] = validate(RedactionSettings, data, file, ("processors", name))

    def with_base(name: str, extended_by: tuple[str, ...]) -> RedactionSettings | None:
        policy, at = own.get(name), ("processors", name, "extends")
        if policy is None or policy.extends is None:
            return policy
        if policy.extends not in given:
            file.note(at, unknown_name("policy", policy.extends, given))
        elif policy.extends in (*extended_by, name):
            file.note(at, "policies cannot extend each other in a circle")
        elif base := with_base(policy.extends, (*extended_by, name)):
            return policy.laid_over(base)
        return None

    return {name: policy for name in own if (policy := with_base(name, ()))}
