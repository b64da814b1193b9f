"""Base64. Images and audio cannot be scanned, so they go; a short run goes if it hides a finding."""

import base64
import re
from collections.abc import Sequence

from collector_svc.pii.blobs import is_unlike_words
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import BINARY_DATA
from collector_svc.pii.patterns.rules import Match, PatternRule, PatternRules, only_if

_LONG = 128
_BASE64 = "[A-Za-z0-9+/_-]"
_MORE_LINES = rf"(?:\r?\n{_BASE64}{{60,}})*(?:\r?\n{_BASE64}*={{1,2}})?"
_UNLIKE_A_WORD = r"(?:[A-Za-z0-9+/][A-Z]|[a-z]\d)(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{0,3}=)"
_HEX = re.compile(r"[0-9a-f_-]*|[0-9A-F_-]*")


def _is_encoded(match: Match) -> bool:
    """Tells base64 from hashes, long paths and rules of dashes."""
    sample = match[0][:1024]
    if len(sample) < _LONG or (_HEX.fullmatch(sample) and len(sample) < 512 and sample.strip("A")):
        return False
    return is_unlike_words(sample)


RULES = (
    PatternRule(
        BINARY_DATA,
        r"data:[\w.+/;=-]*;base64,",
        rf"data:[\w.+/;=-]{{0,128}};base64,{_BASE64}+{_MORE_LINES}={{0,2}}",
        confident=False,
    ),
    PatternRule(
        BINARY_DATA,
        f"{_BASE64}{{60,}}",
        f"{_BASE64}{{60,}}{_MORE_LINES}={{0,2}}",
        only_if(_is_encoded),
        reach=2,
        confident=False,
        hint=rf"{_UNLIKE_A_WORD}|\d[0-9a-f]{{8}}",
    ),
)


def short_base64_rule(rules: Sequence[PatternRule]) -> PatternRule:
    inner = PatternRules(rules)

    def hides_a_finding(match: Match) -> bool:
        try:
            text = base64.b64decode(match[0].rstrip("=") + "==").decode()
        except ValueError:
            return False
        return bool(inner.find(Decoded(text)))

    pattern = r"[A-Za-z0-9+]{16,}={0,2}"
    gate = r"[A-Za-z0-9+]{16,}=|[A-Za-z0-9+]{20,}"
    return PatternRule(
        BINARY_DATA, gate, pattern, only_if(hides_a_finding), reach=2, confident=False, hint=_UNLIKE_A_WORD
    )
