"""Boils wordfreq's lists down to two levels for each word, and learns how each language spells."""

import math
from bisect import bisect
from functools import cache
from statistics import median

import wordfreq

from collector_svc.pii.names.lexicon import ENGLISH, LANGUAGES, POOLED, UNKNOWN, Language, Lexicon, Usage
from collector_svc.pii.names.model import WORD, letter_runs
from training.regression import Example, fit

# On the Zipf scale, where 3 is once in a million words and each step is ten times as often.
RAREST = 3.0
FREQUENCY_STEPS = (3.6, 4.4, 5.3)
NATIVENESS_STEPS = (0.4, 0.8, 1.3, 1.9)
UNSEEN = 1.0
POOL = ("cs", "fil", "hu", "id", "is", "lt", "lv", "ro", "sh", "sk", "sl", "tr", "vi")
COMMON = 4.5


@cache
def _zipf(language: str) -> dict[str, float]:
    if language == POOLED:
        pooled: dict[str, float] = {}
        for member in POOL:
            for word, zipf in _zipf(member).items():
                pooled[word] = max(zipf, pooled.get(word, 0))
        return pooled
    frequencies = wordfreq.get_frequency_dict(language)
    return {word: math.log10(share) + 9 for word, share in frequencies.items() if WORD.fullmatch(word)}


def _pool_margin(code: str) -> float:
    """The pool keeps only its commoner words, or it would be larger than all the rest."""
    return 0.8 if code == POOLED else 0


def build_language(code: str, lexicon: Lexicon) -> Language:
    others = [_zipf(other) for other in LANGUAGES if other not in (code, POOLED)]
    usage = {}
    for word, zipf in _zipf(code).items():
        if zipf >= RAREST + _pool_margin(code):
            lead = zipf - median(other.get(word, UNSEEN) for other in others)
            usage[word] = Usage(1 + bisect(FREQUENCY_STEPS, zipf), 1 + bisect(NATIVENESS_STEPS, lead))
    return Language(code, usage, _fit_spelling(code, usage, lexicon))


def _fit_spelling(code: str, usage: dict[str, Usage], lexicon: Lexicon) -> dict[str, float]:
    names = {word for word, entry in lexicon.items() if entry.listed and not entry.is_ordinary}
    if code == ENGLISH:
        words = {word for word, entry in lexicon.items() if entry.listed or entry.likeness <= 3}
    else:
        words = {word for word, level in usage.items() if level.nativeness >= 4}
    examples = (Example(letter_runs(word), word in names) for word in sorted(names | words))
    return fit(examples, strength=0.2, rarest=25, smallest=0.1)


def common_words(lexicon: Lexicon) -> dict[str, str]:
    """The words that tell languages apart, with a digit for their frequency in each."""
    common = {
        word
        for code in LANGUAGES
        for word, zipf in _zipf(code).items()
        if zipf >= COMMON + _pool_margin(code)
    }
    return {
        word: "".join(str(_half_steps(_zipf(code).get(word, UNSEEN))) for code in LANGUAGES)
        for word in sorted(common)
        if not lexicon.get(word, UNKNOWN).is_name
    }


def _half_steps(zipf: float) -> int:
    return max(0, min(9, round(2 * (zipf - RAREST))))
