"""URLs, routes, resource URIs and topics: the template where there is one, and otherwise the plain words."""

import ipaddress
import re
from collections.abc import Iterable

from collector_svc.genai.tags import REDACTED
from collector_svc.redaction.wording.words import (
    LISTS,
    PEOPLE,
    PLACEHOLDER,
    Words,
    is_identifier,
    is_placeholder,
    word_list,
)

MAX_URL = 4096  # the rest is hidden

_URL = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]{0,31}://)([^/?#]*))?([^?#]*)(?:\?([^#]*))?(#.*)?", re.DOTALL)
_HOST = re.compile(rf"(?:(?:[\w.-]|{PLACEHOLDER})*+|\[[0-9A-Fa-f:.]+\])(?::\d{{1,5}})?", re.ASCII)
_SEGMENT = re.compile(rf"(?:{PLACEHOLDER}|[^/\\:])+")
_TOPIC_SEGMENT = re.compile(rf"(?:{PLACEHOLDER}|[^/\\:.])+")
_COUNTRY = re.compile(r"\.[a-z]{2}$")
_may_be_an_address = re.compile(r"[][0-9A-Fa-f:.]*[:.]").match
_BRACKETS = re.compile(r"[\[\]]")
_is_parameter = re.compile(r"\{[\w:*?=.]+\}|<(?:\w+:)?\w+>|:\w+\??|\*+\w*|\[+[\w.]+\]+|\(.*\)\$?").fullmatch
_HOME = re.compile(r"(?i)(/home/|/users/|\\{1,4}users\\{1,4})(?:[^/\\\"\n<]{1,64}(?=[/\\])|[\w.@-]+)")
_HOME_DIRECTORY = re.compile(r"^(?:/home/|/Users/|~/|[A-Z]:\\+Users\\)")
_DOCUMENTS, _NOBODY = word_list("documents"), word_list("nobody")
_QUERY_IN_TEXT = re.compile(r"""(?<=[\w/])\?[^\s"'\\#?=]{1,256}=[^\s"'\\#]*""")
_NUMBERED = tuple(LISTS["numbered"])
_ON_THE_WEB = ("http://", "https://", "ws://", "wss://", "grpc://")


def clean_url(url: str, words: Words, templates: Iterable[str] = (), any_host: bool = True) -> str:
    """Without `any_host`, as for a URL that text quotes, the host must be plain words too."""
    parts = _URL.fullmatch(url[:MAX_URL])
    assert parts, "every part is optional"
    scheme, authority, path, query, fragment = parts.groups()
    cleaned = ""
    if scheme:
        _, at, host = authority.rpartition("@")
        # A password with a slash in it ends the authority early.
        if not _HOST.fullmatch(host):
            return scheme + REDACTED
        # In `notes://x/y`, the first segment is no machine's name.
        is_machine = scheme.lower() in _ON_THE_WEB or ":" in host
        if is_machine and any_host:
            host = clean_host(host, words)
        elif host:
            name, colon, port = host.rpartition(":") if host[-1].isdigit() and ":" in host else (host, "", "")
            host = clean_quoted_host(name, words) + colon + port
        cleaned = scheme + (REDACTED + at if at else "") + host
    template = next((each for each in templates if _matches(each, path)), None)
    if template and path.startswith("/"):
        template = "/" + template.lstrip("^/")  # Django's routes have no slash before them
    cleaned += clean_template(template, words) if template else clean_path(path, words)
    if query is not None:
        cleaned += "?" + clean_query(query, words)
    return cleaned + (f"#{REDACTED}" if fragment else "")


def clean_path(path: str, words: Words) -> str:
    return _clean_segments(_SEGMENT, path[:MAX_URL], words)


def clean_topic(topic: str, words: Words) -> str:
    return _clean_segments(_TOPIC_SEGMENT, topic[:MAX_URL], words)


def _clean_segments(segments: re.Pattern[str], text: str, words: Words) -> str:
    """A segment is data after a collection of people, below a home directory, and as a document's name."""
    before, home = "", _HOME_DIRECTORY.search(text)

    def clean(match: re.Match[str]) -> str:
        nonlocal before
        segment, collection, before = match[0], before, match[0].lower()
        if segment.isdigit():
            return segment if len(segment) <= 3 and collection.endswith(_NUMBERED) and not home else REDACTED
        if is_placeholder(segment) or _is_named_parameter(segment, words):
            return segment
        is_data = (
            _is_theirs(collection, segment) or is_document(segment) or (home and match.start() >= home.end())
        )
        return REDACTED if is_data or not words.is_plain(segment) else segment

    return segments.sub(clean, text)


def _is_theirs(collection: str, segment: str) -> bool:
    is_of_people = collection in ("people", "staff", "inbox", "search") or (
        collection[-1:] == "s" and collection[:-1] in PEOPLE
    )
    return is_of_people and segment not in _NOBODY


def is_document(name: str) -> bool:
    return "." in name and name.rpartition(".")[2].lower() in _DOCUMENTS


def _is_named_parameter(segment: str, words: Words) -> bool:
    return segment[0] + segment[-1] == "{}" and words.is_plain(segment[1:-1])


def clean_template(template: str, words: Words) -> str:
    """A developer wrote it, so unknown words stay. Some libraries put the raw path there, so ids do not."""
    segments = template[:MAX_URL].split("/")
    return "/".join(
        words.without_people(each)
        if is_identifier(each)
        and (_is_parameter(each) or not _is_theirs(before, each) or words.is_plain(each))
        else each and REDACTED
        for before, each in zip(["", *segments], segments, strict=False)
    )


def _matches(template: str, path: str) -> bool:
    wanted, given = template.strip("^$/").split("/"), path.strip("/").split("/")
    return len(wanted) == len(given) and all(
        one == other or _is_parameter(one) for one, other in zip(wanted, given, strict=True)
    )


def clean_query(query: str, words: Words) -> str:
    def clean(parameter: str) -> str:
        name, equals, value = parameter.partition("=")
        if equals and words.is_plain(_BRACKETS.sub(".", name)):
            return f"{name}={REDACTED if value else ''}"
        return parameter and REDACTED

    return "&".join(map(clean, query[:MAX_URL].split("&")))


def clean_host(host: str, words: Words) -> str:
    return host if is_address(host) else words.without_people(host, ids=False)


def clean_quoted_host(host: str, words: Words) -> str:
    """A host that a text quotes may be one that a user typed."""
    return host if host in ("127.0.0.1", "0.0.0.0") or words.is_plain(_COUNTRY.sub("", host)) else REDACTED


def is_address(text: str) -> bool:
    if not _may_be_an_address(text):
        return False
    host, colon, port = text.rpartition(":")
    for candidate in (text, host.strip("[]") if colon and port.isdigit() else ""):
        try:
            return "%" not in str(ipaddress.ip_address(candidate))
        except ValueError:
            continue
    return False


def without_login_names(text: str) -> str:
    return _HOME.sub(r"\1<PERSON>", text)


def without_queries(text: str, words: Words) -> str:
    """Errors quote URLs whole."""
    if "=" not in text:
        return text
    return _QUERY_IN_TEXT.sub(lambda query: "?" + clean_query(query[0][1:], words), text)
