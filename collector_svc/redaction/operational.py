"""Takes the values out of URLs, SQL and stack traces, and leaves their structure."""

import re
from collections.abc import Callable

from collector_svc.genai.tags import REDACTED

Mask = Callable[[str], str]

_URL = re.compile(r"(?:([A-Za-z][\w+.-]{0,31}://)([^/?#]*))?([^?#]*)(?:\?([^#]*))?(#.*)?", re.DOTALL)
_HOST = re.compile(r"(?:[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?", re.ASCII)
_PARAMETER_NAME = re.compile(r"[A-Za-z_$][\w.\[\]-]{0,63}", re.ASCII)


def clean_url(url: str, mask: Mask) -> str:
    parts = _URL.fullmatch(url)
    assert parts, "every part is optional"
    scheme, authority, path, query, fragment = parts.groups()
    cleaned = host = ""
    if scheme:
        _, at, host = authority.rpartition("@")
        # A password with a slash in it ends the authority early.
        if not _HOST.fullmatch(host):
            return scheme + REDACTED
        cleaned = scheme + (REDACTED + at if at else "")
    # The host is evidence, as for a webhook's secret, but stays even if it is an address.
    together = mask(host + path)
    cleaned += together if together.startswith(host) else host + mask(path)
    if query is not None:
        cleaned += "?" + clean_query(query, mask)
    return cleaned + (f"#{REDACTED}" if fragment else "")


def clean_query(query: str, mask: Mask) -> str:
    def clean(parameter: str) -> str:
        name, equals, value = parameter.partition("=")
        if equals and _PARAMETER_NAME.fullmatch(name):
            return f"{mask(name)}={REDACTED if value else ''}"
        return parameter and REDACTED

    return "&".join(map(clean, query.split("&")))


_QUERY_IN_TEXT = re.compile(r"""(?<=[\w/])\?[^\s"'\\#?=]{1,256}=[^\s"'\\#]*""")
_HOME = re.compile(r"""(/home/|/Users/|\\Users\\)[\w.@-]+""")
_WORDS_IN_A_SENTENCE = 7

has_sql_literals = re.compile(r"(?is)\s*(?:select|insert|update|delete|with)\s.*?['=(]").match


def clean_prose(text: str) -> str:
    """Errors quote URLs with their queries, and paths with their user's login name."""
    if "=" in text:
        text = _QUERY_IN_TEXT.sub(lambda query: "?" + clean_query(query[0][1:], str), text)
    return _HOME.sub(r"\1<PERSON>", text)


def is_sentence(name: str) -> bool:
    """CrewAI's instrumentations name a span after its task's prompt, however short."""
    words = len(name.split(None, _WORDS_IN_A_SENTENCE))
    return words >= _WORDS_IN_A_SENTENCE or (words > 1 and name.endswith(".task"))


_SQL_START = re.compile(
    r"\s*(?:[({\[]|--|/\*|(?:select|insert|update|delete|with|create|alter|drop|merge|call|exec|execute|begin"
    r"|commit|rollback|savepoint|explain|truncate|replace|upsert|pragma|show|match)\s)",
    re.IGNORECASE,
)
_SQL_TOKEN = re.compile(
    r"""
      (?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    | (?P<before>(?:\b(?:from|join|into|update|table|select|as|by|where|on)\s+|\.))?
      (?P<quoted>"(?:[^"]|"")*+"?)(?P<after>(?=\s*[.=:]))?
    | (?P<literal>'(?:[^']|'')*+'?
        | \$(?P<dollar>[A-Za-z_]\w{0,30}|)\$.*?(?:\$(?P=dollar)\$|\Z)
        | (?:(?<![\w$:@])|(?<=":))\d[\w.]*)
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_SQL_NAME = re.compile(r'"[A-Za-z_$][\w$]{0,63}"', re.ASCII)
_ESCAPED_QUOTE = re.compile(r"""\\['"]""")
_COMMAND = re.compile(r"\s*([A-Za-z_.]{1,32}(?=\s|\Z))?\s*")


def clean_sql(statement: str, mask: Mask) -> str:
    if not _SQL_START.match(statement):
        # Redis and its like write values bare.
        command = _COMMAND.match(statement)
        assert command, "every part is optional"
        return mask(f"{command[1] or ''} {'?' if command.end() < len(statement) else ''}".strip())
    # Databases disagree on whether \' ends a string, so nothing after one can be told apart.
    if escape := _ESCAPED_QUOTE.search(statement):
        statement = statement[: escape.start()]
    return mask(_SQL_TOKEN.sub(_clean_sql_token, statement))


def _clean_sql_token(token: re.Match[str]) -> str:
    if token["comment"]:
        return ""
    if quoted := token["quoted"]:
        # Double quotes hold a name in some databases and a string in others.
        is_name = (token["before"] or token["after"] is not None) and _SQL_NAME.fullmatch(quoted)
        return token[0] if is_name else (token["before"] or "") + "?"
    return "?"


_FRAME = re.compile(
    r"""[ \t|]*+(?:
        File\ "[^"]{1,500}",\ line\ \d+(?:,\ in\ [\w<>.]+)?              # Python
      | at\ (?:async\ |new\ )?[\w$.<>/\[\]]{1,300}(?:\ \[as\ \w+\])?\ ?
        \((?:\S{1,500}:\d+|Native\ Method|Unknown\ Source|<anonymous>)\)  # JavaScript, Java
      | at\ (?:async\ )?\S{1,500}:\d+:\d+
      | at\ [\w.<>`]{1,300}\([\w\ ,.`\[\]&]{0,300}\)\ in\ \S{1,500}:line\ \d+   # .NET
      | /\S{1,500}\.go:\d+(?:\ \+0x[0-9a-f]+)?
      | \S{1,500}\.rb:\d+:in\ [`'][\w\#.?!<>\ ]{1,200}'
      | Traceback\ \(most\ recent\ call\ last\):
      | During\ handling\ of\ the\ above\ exception,\ another\ exception\ occurred:
      | The\ above\ exception\ was\ the\ direct\ cause\ of\ the\ following\ exception:
      | \.\.\.\ \d+\ more
    )\s*""",
    re.VERBOSE | re.ASCII,
)
_ERROR_TYPE = re.compile(
    r"(?:Caused by: )?[\w.$]{0,200}(?:Error|Exception|Interrupt|Timeout)(?=:|$)", re.ASCII
)


def clean_stack(stack: str, check: Mask) -> str:
    """Keeps frames and error types. Messages go, and so do source lines, which may hold literals."""
    kept: list[str] = []
    for line in stack.splitlines():
        if _FRAME.fullmatch(line):
            kept.append(check(clean_prose(line)))
        elif error := _ERROR_TYPE.match(line):
            kept.append(check(error[0]) + (f": {REDACTED}" if error.end() < len(line) else ""))
        elif line.strip() and not (kept and (kept[-1].endswith(REDACTED) or line[0].isspace())):
            kept.append(REDACTED)
    return "\n".join(kept)
