"""Names an error from its type, code and message."""

import fnmatch
import functools
import re
from collections.abc import Sequence
from typing import Annotated, Any, Final, Literal, NamedTuple, Self

import re2
from pydantic import AfterValidator, Field, model_validator

from collector_svc.cache import Cache
from collector_svc.settings.types import AnyCase, Names, OneOrMany, Section
from collector_svc.settings.yaml_file import read_packaged

PROVIDER_ERROR: Final = "provider_error"
FORMAT_ERROR: Final = "format_error"
COST_ERROR: Final = "cost_error"
SAFETY_ERROR: Final = "safety_error"
CONTENT_ERROR: Final = "content_error"
NO_ERROR: Final = "none"
CATEGORIES = (PROVIDER_ERROR, FORMAT_ERROR, COST_ERROR, SAFETY_ERROR, CONTENT_ERROR)

MAX_MESSAGE_LENGTH = 2000
MAX_CACHED_TYPES = 1024
REASON = re.compile(r"[a-z][a-z0-9_]{0,31}")

Category = Literal["provider_error", "format_error", "cost_error", "safety_error", "content_error", "none"]


class Diagnosis(NamedTuple):
    category: str
    reason: str


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = False, False, True
    return re2.compile(pattern.encode(), options)


def _valid_pattern(pattern: str) -> str:
    try:
        if _compile(pattern).search(b""):
            raise ValueError("this pattern matches every message")
    except re2.error:
        raise ValueError(
            "not a valid RE2 pattern; put a \\ before any of ( ) [ ] + * ? meant as text"
        ) from None
    return pattern


def _valid_reason(reason: str) -> str:
    if not REASON.fullmatch(reason):
        raise ValueError("expected one short word in lower case, such as rate_limit")
    return reason


class Signature(Section):
    category: Annotated[Category, AnyCase]
    """The category of an error that matches; `none` for something that is not an error."""
    reason: Annotated[str, AnyCase, AfterValidator(_valid_reason)] = "other"
    """A short fixed word for `collector.error.reason`."""
    types: Names = Field(default_factory=list)
    """Exception types and error codes. Case, `_` and `-` are ignored, and `*` stands for any text."""
    messages: Annotated[list[Annotated[str, AfterValidator(_valid_pattern)]], OneOrMany] = Field(
        default_factory=list
    )
    """RE2 patterns to search the message for, without regard to case."""

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not self.types and not self.messages:
            raise ValueError("give types, messages or both")
        return self


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


class _Table:
    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._types = [
            (re.compile("|".join(fnmatch.translate(_fold(name)) for name in each.types)), _diagnosis(each))
            for each in signatures
            if each.types
        ]
        self._messages = [
            (_compile("|".join(f"(?:{pattern})" for pattern in each.messages)), _diagnosis(each))
            for each in signatures
            if each.messages
        ]
        self._by_type = Cache(self._match_type, MAX_CACHED_TYPES)

    def by_type(self, types: Sequence[str]) -> Diagnosis | None:
        return next(filter(None, map(self._by_type.__getitem__, types)), None)

    def by_message(self, message: bytes) -> Diagnosis | None:
        """The match that comes first in the text, since messages go on to quote prompts."""
        found = [
            (match.start(), named) for pattern, named in self._messages if (match := pattern.search(message))
        ]
        return min(found, key=lambda each: each[0])[1] if found else None

    def _match_type(self, name: str) -> Diagnosis | None:
        whole = _fold(name)
        last = whole.rpartition(".")[2]
        return next(
            (named for pattern, named in self._types if pattern.match(last) or pattern.match(whole)), None
        )


def _diagnosis(signature: Signature) -> Diagnosis:
    return Diagnosis(signature.category, signature.reason)


@functools.cache
def _built_in() -> tuple[_Table, _Table, _Table]:
    data = read_packaged(__package__, "signatures.yaml")
    signatures = [Signature.model_validate(each) for each in data["signatures"]]
    return (
        _Table([each for each in signatures if each.category == NO_ERROR]),
        _Table([each for each in signatures if each.category not in (NO_ERROR, PROVIDER_ERROR)]),
        _Table([each for each in signatures if each.category == PROVIDER_ERROR]),
    )


class Signatures:
    def __init__(self, own: Sequence[Signature]) -> None:
        # An error that names a lower row belongs to that row, so provider errors come last.
        self._tables = (_Table(own), *_built_in())

    def diagnose(self, types: Sequence[str], message: str) -> Diagnosis | None:
        text = message[:MAX_MESSAGE_LENGTH].encode(errors="replace")
        for table in self._tables:
            if found := table.by_type(types) or (table.by_message(text) if text else None):
                return found
        return None
