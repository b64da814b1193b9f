"""Reads text through its escapes, and puts placeholders into the text as given, keeping JSON valid.

Nothing is parsed, so JSON inside JSON, a Python repr and a document cut short all read alike.
"""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from collector_svc.cache import Cache
from collector_svc.otlp.json_reader import is_json
from collector_svc.pii.findings import Finding

_HEX = "[0-9a-fA-F]"
# In a query or a form, + is a space. Elsewhere, and in tokens and addresses, it is itself.
_FORM_ENCODED_NUMBER = re.compile(
    r"=(?<=\w=)(?:%2[8B]|[A-Z]{2})?\d[\d%-]{0,12}(?:\+[\dA-Z-]{1,10}){1,9}(?![\w+/@])"
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "": "\\"}
# Spaces, hyphens, digits and full-width forms that stand in for ASCII in numbers and addresses.
_LOOKALIKE = re.compile(
    "[\u00a0\u2007\u2009\u202f\u3000\u2010-\u2013\u2212\uff01\uff03-\uff06\uff08-\uff3b\uff3d-\uff5e"
    "\u0660-\u0669\u06f0-\u06f9\u0966-\u096f]"
)

_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_NUMBER_CHARACTERS = "0123456789.eE+-"
_SPACE = r"(?:\s|\\+[nrt])*"
_VALUE_END = re.compile(_SPACE + r"(?:[,\]}]|$)")
_VALUE_START_BACKWARDS = re.compile(r"(?:\s|[nrt]\\+)*[:,\[]")
_STRUCTURE = re.compile(r'\\++"?|["\[\]{}]')


def _utf8_character(byte_prefix: str) -> str:
    """A pattern for one UTF-8 character written byte by byte, less the first byte's prefix."""
    more = f"(?:{byte_prefix}[89abAB]{_HEX})"
    return f"(?:[0-7]{_HEX}|[cdCD]{_HEX}{more}|[eE]{_HEX}{more}{{2}}|[fF][0-4]{more}{{3}})"


_BACKSLASH_X = _utf8_character(r"\\++x")
_PERCENT = _utf8_character("%(?:25){0,2}")
# A run of backslashes is one unit with what it escapes, so a replacement never splits an escape.
_ESCAPE = re.compile(
    rf"""(\\\\*+(?:u[dD][89abAB]{_HEX}{{2}}\\++u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}}|U00{_HEX}{{6}}
              |x{_BACKSLASH_X}|x{_HEX}{{2}}|[nrtbf"'/])?
        |%(?![3-7]\d{{6}})(?:25){{0,2}}{_PERCENT}  # but not SQL's LIKE '%4111…'
        |&\#(?:\d{{2,6}}|[xX]{_HEX}{{2,5}});)""",
    re.VERBOSE,
)


def _character(escape: str) -> str:
    """The one character that an escape stands for."""
    if escape[0] == "&":
        return html.unescape(escape)[:1] or " "
    if escape[0] == "%":
        return bytes.fromhex("".join(byte[-2:] for byte in escape.split("%"))).decode(errors="replace")[0]
    body = escape.replace("\\", "")
    if len(body) < 2:
        return _CONTROLS.get(body, body)
    data = bytes.fromhex(body.replace(body[0], ""))
    if body[0] == "x":
        return chr(data[0]) if len(data) == 1 else data.decode(errors="replace")[0]
    return data.decode("utf-16-be" if body[0] == "u" else "utf-32-be", "replace")[0]


_characters = Cache(_character, 4096)


def _plain(lookalike: re.Match[str]) -> str:
    character = lookalike[0]
    if character.isdecimal():
        return str(int(character))
    plain = unicodedata.normalize("NFKC", character)
    return plain if plain.isascii() else "-"


def quote_depth(backslashes: int) -> int:
    """How many strings enclose a JSON quote that follows so many backslashes: 0, 1, 3 give 0, 1, 2."""
    return (~backslashes & (backslashes + 1)).bit_length() - 1


class TooManyEscapesError(Exception):
    """Reading them all would take too much memory."""


class Decoded:
    """`text` is `raw` with each escape replaced by its character."""

    def __init__(self, raw: str, skipped: Sequence[tuple[int, int]] = (), most_escapes: int = 0) -> None:
        """Each `skipped` stretch of `raw` reads as one letter, whose offset in `text` is in `gaps`."""
        self.raw = raw
        self._most_escapes = most_escapes  # 0: any number
        self.gaps: list[int] = []
        self._parts: list[str] = []  # plain text and escapes in turn
        self._starts: tuple[list[int], list[int]] | None = None
        pieces, done, length = [], 0, 0
        for start, end in skipped:
            pieces.append(self._read(raw[done:start]))
            self._parts.append(raw[start:end])
            self.gaps.append(length + len(pieces[-1]))
            done, length = end, self.gaps[-1] + 1
        text = "A".join([*pieces, self._read(raw[done:])]) if skipped else self._read(raw)
        self.text = text if text.isascii() else _LOOKALIKE.sub(_plain, text)

    def _read(self, raw: str) -> str:
        if "+" in raw and "=" in raw:
            raw = _FORM_ENCODED_NUMBER.sub(lambda number: number[0].replace("+", " "), raw)
        if "\\" not in raw and "%" not in raw and "&#" not in raw:
            self._parts.append(raw)
            return raw
        parts = _ESCAPE.split(raw, self._most_escapes)
        self._parts += parts
        if 0 < 2 * self._most_escapes < len(self._parts):
            raise TooManyEscapesError
        # A long run of backslashes must not become a cache key.
        parts[1::2] = [_characters[escape[-80:]] for escape in parts[1::2]]
        return "".join(parts)

    def raw_offset(self, offset: int) -> int:
        if len(self._parts) < 2:
            return offset
        if self._starts is None:
            self._starts = self._part_starts()
        starts, raw_starts = self._starts
        part = bisect_right(starts, offset) - 1
        return raw_starts[part] + offset - starts[part]

    def backslashes_at(self, offset: int) -> int:
        """How many backslashes escaped the character at this offset."""
        return self.raw.count("\\", self.raw_offset(offset), self.raw_offset(offset + 1))

    def _part_starts(self) -> tuple[list[int], list[int]]:
        raw_lengths = list(map(len, self._parts))
        lengths = raw_lengths.copy()
        lengths[1::2] = [1] * (len(lengths) // 2)
        return list(accumulate(lengths, initial=0)), list(accumulate(raw_lengths, initial=0))


def rewrite(source: Decoded, findings: list[Finding]) -> str:
    """The raw text with a placeholder for each finding. Findings are in order and do not overlap."""
    raw = source.raw
    nesting = _Nesting(raw)
    pieces: list[str] = []
    done = 0
    for finding in findings:
        start, end = source.raw_offset(finding.start), source.raw_offset(finding.end)
        quote = ""
        if (number := _bare_number(raw, start, end)) and (quote := nesting.quote_at(number[0])):
            start, end = number
        if start >= done:
            pieces += (raw[done:start], f"{quote}<{finding.type}>{quote}")
        done = max(done, end)
    text = "".join(pieces) + raw[done:]
    if _is_json(raw) and not _is_json(text):
        # A finding ran across the structure, as a user's own pattern can. Losing the value is safe.
        return f'"<{findings[0].type}>"'
    return text


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[", '"')) and is_json(text.encode(errors="replace"))


def _bare_number(raw: str, start: int, end: int) -> tuple[int, int] | None:
    """The whole number around a finding, if it stands where a JSON value would."""
    if not _NUMBER.fullmatch(raw, start, end):
        return None
    before, after = raw[max(0, start - 256) : start], raw[end : end + 32]
    lead = before.rstrip(_NUMBER_CHARACTERS)
    end += len(after) - len(after.lstrip(_NUMBER_CHARACTERS))
    if _VALUE_START_BACKWARDS.match(lead[::-1]) and _VALUE_END.match(raw, end):
        return start - len(before) + len(lead), end
    return None


class _Nesting:
    """Follows quotes and brackets from left to right, only as far as it is asked to."""

    def __init__(self, raw: str) -> None:
        self._raw = raw
        self._position = 0
        self._open_brackets = [0]  # outside any string, then in each string that is open

    def quote_at(self, position: int) -> str:
        """The quote that opens a string here, or nothing if this is not inside an array or object."""
        brackets = self._open_brackets
        for token in _STRUCTURE.findall(self._raw, self._position, position):
            if token in "[{":
                brackets[-1] += 1
            elif token in "]}":
                brackets[-1] = max(0, brackets[-1] - 1)
            elif token[-1] == '"':
                depth = quote_depth(len(token) - 1)
                if depth == len(brackets) - 1:
                    brackets.append(0)
                else:
                    del brackets[depth + 1 :]
        self._position = max(self._position, position)
        return "\\" * ((1 << len(brackets) - 1) - 1) + '"' if brackets[-1] else ""
