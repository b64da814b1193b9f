"""Names an error from its type, code and message."""

import fnmatch
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Final, Literal, NamedTuple, Self

import re2
from pydantic import AfterValidator, Field, model_validator

from collector_svc.cache import Cache
from collector_svc.genai.facts import CONTENT_ERROR
from collector_svc.settings.types import AnyCase, Names, OneOrMany, Section
from collector_svc.settings.yaml_file import read_packaged

PROVIDER_ERROR: Final = "provider_error"
FORMAT_ERROR: Final = "format_error"
COST_ERROR: Final = "cost_error"
SAFETY_ERROR: Final = "safety_error"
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


class _BuiltInSignature(Signature):
    unless: list[Annotated[str, AfterValidator(_valid_pattern)]] = Field(default_factory=list)
    """Patterns that rule the signature out, if the message or one of the types has them."""


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _any_of(patterns: Sequence[str]) -> Any:
    return _compile("|".join(f"(?:{pattern})" for pattern in patterns)) if patterns else None


class _Row:
    def __init__(self, signature: Signature) -> None:
        self.diagnosis = Diagnosis(signature.category, signature.reason)
        self.types = re.compile(
            "|".join(fnmatch.translate(_fold(name)) for name in signature.types) or "(?!)"
        )
        self.messages = _any_of(signature.messages)
        self._unless = _any_of(signature.unless) if isinstance(signature, _BuiltInSignature) else None

    def is_ruled_out(self, types: Sequence[str], message: bytes) -> bool:
        return self._unless is not None and any(
            map(self._unless.search, (message, *(name.encode(errors="replace") for name in types)))
        )


class _Table:
    def __init__(self, signatures: Iterable[Signature]) -> None:
        self._rows = list(map(_Row, signatures))
        self._by_type = Cache(self._match_type, MAX_CACHED_TYPES)

    def diagnose(self, types: Sequence[str], message: bytes) -> Diagnosis | None:
        rows = self._matches(types, message)
        return next((row.diagnosis for row in rows if not row.is_ruled_out(types, message)), None)

    def _matches(self, types: Sequence[str], message: bytes) -> Iterator[_Row]:
        """By type, and then by what comes first in the text, since messages go on to quote prompts."""
        for name in types:
            yield from self._by_type[name]
        rows = (row for row in self._rows if row.messages) if message else ()
        found = [(match.start(), row) for row in rows if (match := row.messages.search(message))]
        yield from (row for _, row in sorted(found, key=lambda each: each[0]))

    def _match_type(self, name: str) -> list[_Row]:
        whole = _fold(name)
        last = whole.rpartition(".")[2]
        return [row for row in self._rows if row.types.match(last) or row.types.match(whole)]


def _precedence(signature: Signature) -> int:
    """An error that names a lower row belongs to that row, so provider errors come after the other categories.

    A timeout often surfaces as a cancellation, so an error is a cancellation only if it is nothing else.
    """
    if signature.category == NO_ERROR:
        return 3 if signature.reason == "cancelled" else 0
    if signature.reason == "application":
        return 0
    return 2 if signature.category == PROVIDER_ERROR else 1


@functools.cache
def _built_in() -> tuple[_Table, ...]:
    data = read_packaged(__package__, "signatures.yaml")
    signatures = sorted(map(_BuiltInSignature.model_validate, data["signatures"]), key=_precedence)
    return tuple(_Table(group) for _, group in itertools.groupby(signatures, _precedence))


class Signatures:
    def __init__(self, own: Sequence[Signature]) -> None:
        self._tables = (_Table(own), *_built_in())

    def diagnose(self, types: Sequence[str], message: str) -> Diagnosis | None:
        text = message[:MAX_MESSAGE_LENGTH].encode(errors="replace")
        return next(filter(None, (table.diagnose(types, text) for table in self._tables)), None)
