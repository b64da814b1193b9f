"""Sends each script in a text to the detector that can read it."""

import re

from collector_svc.pii.findings import UNSCANNED_TEXT, Finding
from collector_svc.pii.settings import NameSettings

_OTHER_WORDS = re.compile(r"[^\W\d_\x00-\u036f\u0400-\u052f\u1d00-\u2bff]{2,}")


class NameFinder:
    def __init__(self, settings: NameSettings) -> None:
        self._mask_other_scripts = settings.other_scripts == "mask"

    def find(self, text: str) -> list[Finding]:
        if text.isascii() or not self._mask_other_scripts:
            return []
        return [Finding(*match.span(), UNSCANNED_TEXT, False) for match in _OTHER_WORDS.finditer(text)]

    def forms(self, name: str) -> list[str]:
        return [name]
