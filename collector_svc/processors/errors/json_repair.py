"""Finds the JSON in a model's text, and mends its form. No value is invented or completed."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Final

import msgspec

CLEAN: Final = "clean"
EXTRACTED: Final = "extracted"
REPAIRED: Final = "repaired"
INVALID: Final = "invalid"
OUTCOMES = (CLEAN, EXTRACTED, REPAIRED, INVALID)  # from best to worst

MAX_CANDIDATES = 8
MAX_SEARCHED_LENGTH = 256 * 1024

_NOTHING = object()
_decode = msgspec.json.Decoder().decode
_OPENER = re.compile(r"[{\[]")
_OPENS_JSON = re.compile(r"""\{\s*(?:["'“]|\w+\s*:|$)|\[\s*(?:["'“{\[\d-]|$)""")
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^“”]*+”)
      | (?P<comment>//[^\n]*+|/\*.*?(?:\*/|\Z))
      | (?P<word>[\w$.+-]++)
      | (?P<mark>\S)""",
    re.VERBOSE | re.DOTALL,
)
_LITERALS = {"True": "true", "False": "false", "None": "null"}


def read_json(text: str, accepts: Callable[[Any], bool] | None) -> tuple[str, Any]:
    """The outcome, and the data, which is None when no JSON was found."""
    data = _parse(text)
    if data is not _NOTHING:
        return CLEAN if accepts is None or accepts(data) else INVALID, data
    found = []
    for candidate, tokens in _candidates(text[:MAX_SEARCHED_LENGTH]):
        outcome, data = EXTRACTED, _parse(candidate)
        if data is _NOTHING:
            outcome, data = REPAIRED, _parse(_mend(tokens))
        if data is not _NOTHING:
            found.append((len(candidate), outcome, data))
    # The longest first: prose has brackets of its own, as in [1].
    found.sort(key=lambda each: -each[0])
    for _, outcome, data in found:
        if accepts(data) if accepts else not _is_citation(data, text):
            return outcome, data
    return INVALID, found[0][2] if found else None


def _is_citation(data: Any, text: str) -> bool:
    return (
        isinstance(data, list) and len(data) <= 1 and "```" not in text and all(type(x) is int for x in data)
    )


def _parse(text: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return _NOTHING


def _candidates(text: str) -> Iterator[tuple[str, list[re.Match[str]]]]:
    """Each outermost balanced `{…}` or `[…]`, with its tokens."""
    position = 0
    for _ in range(MAX_CANDIDATES):
        opener = _OPENER.search(text, position)
        if opener is None:
            return
        tokens = _balanced(text, opener.start())
        if tokens:
            position = tokens[-1].end()
            yield text[opener.start() : position], tokens
        elif _OPENS_JSON.match(text, opener.start()):
            return  # it was cut off, and a whole object inside it is not the answer
        else:
            position = opener.end()


def _balanced(text: str, start: int) -> list[re.Match[str]] | None:
    tokens, depth = [], 0
    for token in _TOKEN.finditer(text, start):
        if token.lastgroup == "comment":
            continue
        tokens.append(token)
        if token.lastgroup == "mark":
            if token[0] in "\"'“":
                return None  # a string that never ends
            depth += (token[0] in "{[") - (token[0] in "}]")
            if depth == 0:
                return tokens
    return None


def _mend(tokens: list[re.Match[str]]) -> str:
    """Quotes, Python's literals, bare keys, comments and trailing commas."""
    mended = []
    for index, token in enumerate(tokens):
        text = token[0]
        following = tokens[index + 1][0] if index + 1 < len(tokens) else ""
        if token.lastgroup == "string":
            text = _requote(text[1:-1])
        elif token.lastgroup == "word":
            text = json.dumps(text) if following == ":" else _LITERALS.get(text, text)
        elif text == "," and following in ("}", "]") and tokens[index - 1][0] not in ("{", "[", ","):
            continue
        mended.append(text)
    return " ".join(mended)


def _requote(body: str) -> str:
    def escape(match: re.Match[str]) -> str:
        found = match[0]
        return "'" if found == "\\'" else found if found[0] == "\\" else json.dumps(found)[1:-1]

    return '"' + re.sub(r'\\.|["\x00-\x1f]', escape, body, flags=re.DOTALL) + '"'
