"""Names one span's error from its type, code, message and flags, before its relatives are considered."""

import fnmatch
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Final, Literal, NamedTuple, Self

import re2
from pydantic import AfterValidator, Field, model_validator

from collector_svc.cache import Cache
from collector_svc.genai.coerce import as_flag, as_name
from collector_svc.genai.facts import AGENT, CONTENT_ERROR, MODEL_KINDS, OTHER, TOOL
from collector_svc.genai.run import Log, Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.records import CLIENT_KIND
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

CATEGORY_KEY, REASON_KEY = "collector.error.category", "collector.error.reason"
REFUSED = "collector.output.refused"

_TYPE_IN_MESSAGE = re.compile(r"([\w.]{1,200}(?:Error|Exception|Triggered|Exceeded))[:(]")
# As providers' SDKs and the AWS SDK word an API's answer. Any other text may quote anything.
_CODE_IN_MESSAGE = re.compile(
    r""".{0,100}?(?:(?:Error code: \d{3}|Exception) - \{.*?["']code["']: ?["']|An error occurred \()(\w{1,64})"""
)
_BROKE_OFF = re.compile(
    r"(?-i:(Read|RemoteProtocol|Stream)Error)|incomplete|ECONNRESET|connection reset|socket hang up"
    r"|Error:? terminated|successful response",
    re.IGNORECASE,
).search
_REFUSALS = {"rate_limit", "auth", "connection", "server"}
_REFUSALS |= {"quota", "budget", "context_overflow", "guardrail", "injection"}
# For an error whose reason leaves that open.
_NAMES_A_REFUSAL = re.compile(
    r"(?i)\b4[0-2]\d\b|bad.?request|not.?found|invalid.?(request|argument)|unprocessable|APICallError"
    r"|ValidationException|ParamValidation|prompt triggering|BlockedPrompt"
).search


class Diagnosis(NamedTuple):
    category: str
    reason: str


UNEXPLAINED = Diagnosis(PROVIDER_ERROR, "other")
TOOL_FAILED = Diagnosis(PROVIDER_ERROR, "tool")
APPLICATION = Diagnosis(PROVIDER_ERROR, "application")
VAGUE = (UNEXPLAINED, TOOL_FAILED, APPLICATION)

BY_FINISH_REASON = {
    "error": UNEXPLAINED,
    "malformed_tool_call": Diagnosis(FORMAT_ERROR, "tool_arguments"),
    "length": Diagnosis(COST_ERROR, "truncated"),
    "context_overflow": Diagnosis(COST_ERROR, "context_overflow"),
    "content_filter": Diagnosis(SAFETY_ERROR, "content_filter"),
    "guardrail": Diagnosis(SAFETY_ERROR, "guardrail"),
}
_BY_FLAG = (
    ("schema_valid", False, Diagnosis(FORMAT_ERROR, "schema")),
    ("guardrail_triggered", True, Diagnosis(SAFETY_ERROR, "guardrail")),
    ("injection_detected", True, Diagnosis(SAFETY_ERROR, "injection")),
)
# Once an earlier instance has hidden the content, only its word for these is left.
_SEEN_IN_CONTENT = {*BY_FINISH_REASON.values(), Diagnosis(FORMAT_ERROR, "output"), TOOL_FAILED}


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


Patterns = Annotated[list[Annotated[str, AfterValidator(_valid_pattern)]], OneOrMany]


class Signature(Section):
    category: Annotated[Category, AnyCase]
    """The category of an error that matches; `none` for something that is not an error."""
    reason: Annotated[str, AnyCase, AfterValidator(_valid_reason)] = "other"
    """A short fixed word for `collector.error.reason`."""
    types: Names = Field(default_factory=list)
    """Exception types and error codes. Case, `_` and `-` are ignored, and `*` stands for any text."""
    messages: Patterns = Field(default_factory=list)
    """RE2 patterns to search the message for, without regard to case."""

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not self.types and not self.messages:
            raise ValueError("give types, messages or both")
        return self


class _BuiltInSignature(Signature):
    unless: Patterns = Field(default_factory=list)
    """Patterns that rule the signature out, if the message or one of the types has them."""
    calls_only: bool = False
    """Alone, it holds only on a model call, since an application may say the same of its own customers."""


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _any_of(patterns: Sequence[str]) -> Any:
    return _compile("|".join(f"(?:{pattern})" for pattern in patterns)) if patterns else None


class _Row:
    def __init__(self, signature: Signature) -> None:
        self.diagnosis = Diagnosis(signature.category, signature.reason)
        self.types = re.compile("|".join(map(fnmatch.translate, map(_fold, signature.types))) or "(?!)")
        self.messages = _any_of(signature.messages)
        self._unless = _any_of(signature.unless) if isinstance(signature, _BuiltInSignature) else None
        self.calls_only = isinstance(signature, _BuiltInSignature) and signature.calls_only

    def is_ruled_out(self, types: Sequence[str], message: bytes) -> bool:
        return self._unless is not None and any(
            map(self._unless.search, (message, *(name.encode(errors="replace") for name in types)))
        )


class _Table:
    def __init__(self, signatures: Iterable[Signature]) -> None:
        self._rows = list(map(_Row, signatures))
        self._by_type = Cache(self._match_type, MAX_CACHED_TYPES)

    def fitting(self, types: Sequence[str], message: bytes) -> Iterator[_Row]:
        return (row for row in self._matches(types, message) if not row.is_ruled_out(types, message))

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
    """A provider also raises format, cost and safety errors, so those are tried before provider errors.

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
        self._tables = (_Table(own), *_built_in()) if own else _built_in()

    def diagnose(self, types: Sequence[str], message: str, is_call: bool = True) -> Diagnosis | None:
        """The first row that fits names it on any span, or an error that is passed up would count twice."""
        text = message[:MAX_MESSAGE_LENGTH].encode(errors="replace")
        first: Diagnosis | None = None
        for table in self._tables:
            for row in table.fitting(types, text):
                first = first or row.diagnosis
                if is_call or not row.calls_only:
                    return first
        return None


def _types_and_message(span: Span, logs: Sequence[Log]) -> tuple[list[str], str]:
    # The last exception is the one that ended the span.
    raised = [event.attributes for event in span.events if event.name == "exception"]
    exceptions = [*raised[-1:], *(log.attributes for log in logs[-1:])]
    messages = [
        span.status_message,
        span.fields.read("error_message"),
        *(each.get("exception.message") for each in exceptions),
    ]
    texts = [text[:MAX_MESSAGE_LENGTH] for text in messages if isinstance(text, str) and text]
    message = "\n".join(dict.fromkeys(texts))
    types = [span.fields.read("error_type"), *(each.get("exception.type") for each in exceptions)]
    named = _TYPE_IN_MESSAGE.match(message), _CODE_IN_MESSAGE.match(message)
    types += [found[1] for found in named if found]
    return list(filter(None, map(as_name, types + span.fields.read_all("error_code")))), message


def diagnose_failure(
    span: Span, logs: Sequence[Log], signatures: Signatures
) -> tuple[Diagnosis, bool] | None:
    """For a span that failed or recorded an exception: why, and whether any message said so."""
    has_raised = any(event.name == "exception" for event in span.events)
    if not (span.facts.failure or has_raised or as_name(span.fields.read("error_type"))):
        return None
    if as_flag(span.fields.read("not_a_failure")):
        return Diagnosis(NO_ERROR, "repeat"), False
    types, message = _types_and_message(span, logs)
    if (not message or REDACTED in message) and (earlier := _earlier_diagnosis(span)):
        return earlier, True
    kind = span.facts.kind
    is_own_code = kind in (OTHER, AGENT) and (span.kind != CLIENT_KIND or "database" in span.fields)
    # A server answers 500 whatever went wrong inside it.
    names = [name for name in types if not (is_own_code and name == "500")]
    vague = APPLICATION if is_own_code else TOOL_FAILED if kind == TOOL else UNEXPLAINED
    diagnosis = signatures.diagnose(names, message, kind in MODEL_KINDS) or vague
    return TOOL_FAILED if kind == TOOL and diagnosis == APPLICATION else diagnosis, bool(message)


def was_turned_down(span: Span) -> bool:
    """Such a request is not billed. Its error must show that, and nothing may show that an answer had begun."""
    failure = diagnose_failure(span, (), Signatures(()))
    if failure is None or span.facts.first_chunk is not None or span.facts.finish_reason == "length":
        return False
    (category, reason), (types, message) = failure[0], _types_and_message(span, ())
    words = " ".join([*types, message[:200]])
    is_open = category != NO_ERROR and reason in ("other", "application", "content_filter")
    is_refusal = reason in _REFUSALS or (is_open and bool(_NAMES_A_REFUSAL(words)))
    return is_refusal and "200" not in types and not _BROKE_OFF(" ".join([*types, message[:500]]))


def is_routine(span: Span, diagnosis: Diagnosis) -> bool:
    """An exception that the span dealt with, or a lookup over HTTP that found nothing."""
    facts, fields = span.facts, span.fields
    if facts.kind in MODEL_KINDS:
        return not facts.failure and facts.usage is not None and diagnosis in VAGUE
    if not facts.failure:
        return diagnosis.category != SAFETY_ERROR and not as_name(fields.read("error_type"))
    is_lookup = facts.kind == OTHER and as_name(fields.read("http_method")).upper() in ("GET", "HEAD")
    return is_lookup and "404" in fields.names("error_code") + fields.names("error_type")


def _earlier_diagnosis(span: Span) -> Diagnosis | None:
    """What an earlier instance of this service concluded, from text that it may then have hidden."""
    if not span.fields.layout.upstream_keys:
        return None
    category, reason = as_name(span.attributes.get(CATEGORY_KEY)), as_name(span.attributes.get(REASON_KEY))
    if category in CATEGORIES and REASON.fullmatch(reason):
        return Diagnosis(category, reason)
    return Diagnosis(NO_ERROR, "refusal") if REFUSED in span.attributes else None


def flagged(span: Span) -> list[Diagnosis]:
    """What its attributes say is wrong, though its operation may have succeeded."""
    found = [
        named
        for field, bad, named in _BY_FLAG
        if field in span.fields and as_flag(span.fields.read(field)) is bad
    ]
    if named := BY_FINISH_REASON.get(span.facts.finish_reason):
        found.append(named)
    if (earlier := _earlier_diagnosis(span)) and earlier in _SEEN_IN_CONTENT:
        found.append(earlier)
    return found
