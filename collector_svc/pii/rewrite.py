"""Puts placeholders into text, keeping JSON valid at every depth of nesting."""

import re

import msgspec

from collector_svc.pii.escapes import Decoded, quote_depth
from collector_svc.pii.findings import Finding

_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_NUMBER_CHARACTERS = "0123456789.eE+-"
_SPACE = r"(?:\s|\\+[nrt])*"
_VALUE_END = re.compile(_SPACE + r"(?:[,\]}]|$)")
_VALUE_START_BACKWARDS = re.compile(r"(?:\s|[nrt]\\+)*[:,\[]")
_STRUCTURE = re.compile(r'\\++"?|["\[\]{}]')
_JSON = msgspec.json.Decoder(msgspec.Raw)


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
    if not text.lstrip().startswith(("{", "[", '"')):
        return False
    try:
        _JSON.decode(text.encode(errors="replace"))
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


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
