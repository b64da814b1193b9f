"""How each language uses and spells its words, beside the English lexicon. `training/` builds the files."""

import gzip
import json
from functools import cache
from typing import Any, NamedTuple

from collector_svc.pii.names.lexicon import DATA

ENGLISH = "en"
POOLED = "pooled"
"""Thirteen more languages in Latin script as one, so that their everyday words are not taken for names."""
LANGUAGES = (ENGLISH, "da", "de", "es", "fi", "fr", "it", "nb", "nl", "pl", "pt", "sv", POOLED)
_SHORTEST_PART = 4


class Usage(NamedTuple):
    """Levels count from 1; 0 means that the word is too rare to tell."""

    frequency: int = 0
    """How frequent the word is in this language, up to 4."""
    nativeness: int = 0
    """How much more frequent it is here than in other languages, up to 5. A name is at home in many."""


UNUSED = Usage()


class Language(NamedTuple):
    code: str
    usage: dict[str, Usage]
    """By case-folded word: `Straße` is `strasse`."""
    spelling: dict[str, float]
    """For each run of letters, the log-odds that it belongs to a name rather than to a word."""

    def native_parts(self, word: str) -> str:
        """Whether a rare word starts and ends with a native one, as compounds and inflections do."""
        cuts = range(_SHORTEST_PART, len(word))
        starts = max((cut for cut in cuts if self._is_native(word[:cut])), default=0)
        ends = max((cut for cut in cuts if self._is_native(word[-cut:])), default=0)
        return f"{min(starts, 7) // 2} {min(ends, 7) // 2} {starts + ends >= len(word) - 1}"

    def _is_native(self, word: str) -> bool:
        return self.usage.get(word, UNUSED).nativeness >= 4


def read_data(name: str) -> Any:
    return json.loads(gzip.decompress((DATA / f"{name}.json.gz").read_bytes()))


@cache
def load_language(code: str) -> Language:
    data = read_data(f"languages/{code}")
    usage: dict[str, Usage] = {}
    for digits, words in data["usage"].items():
        usage.update(dict.fromkeys(words.split(), Usage(*map(int, digits))))
    return Language(code, usage, data["spelling"])
