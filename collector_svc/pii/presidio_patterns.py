"""Presidio's pattern recognizers, the user's own and each country's, shown only short windows of text."""

import functools
import inspect
import re
import time
from collections.abc import Iterator
from typing import Any

import re2
from presidio_analyzer import (
    EntityRecognizer,
    Pattern,
    PatternRecognizer,
    RecognizerResult,
    pattern_recognizer,
    predefined_recognizers,
)

from collector_svc.pii.findings import Finding
from collector_svc.pii.patterns.rules import GATE_OPTIONS, Gate
from collector_svc.pii.settings import RecognizerSettings

# Presidio raises a match near a context word to this score; a weaker one without counts for nothing.
_MIN_SCORE = 0.4
_CONTEXT_REACH = 64
_WINDOW, _OVERLAP = 2048, 512
_TIMEOUT_SECONDS = 1
_LOOKAROUND = re.compile(r"(?<![\\\[])\(\?<?[=!](?:\\.|\[(?:\\.|[^\]\\])*\]|[^()\\\[])*\)")


class PresidioPatterns:
    def __init__(self, own: list[RecognizerSettings], countries: list[str]) -> None:
        pattern_recognizer.REGEX_TIMEOUT_SECONDS = _TIMEOUT_SECONDS
        self._recognizers = [*map(_own_recognizer, own), *_country_recognizers(countries)]
        self._gate = Gate([_gate_for(recognizer) for recognizer in self._recognizers])

    def find(self, text: str) -> list[Finding]:
        found: list[Finding] = []
        for offset in range(0, max(1, len(text) - _OVERLAP), _WINDOW - _OVERLAP):
            window = text[offset : offset + _WINDOW]
            # RE2's \w and \d know only ASCII, so the gate cannot speak for other text.
            chosen = self._gate.hits(window.encode()) if window.isascii() else range(len(self._recognizers))
            for index in chosen:
                for start, end, entity in _analyze(self._recognizers[index], window):
                    # What touches a cut is seen whole by the next window or the last, unless it is very long.
                    is_cut = (offset and not start) or (end == _WINDOW and offset + end < len(text))
                    if not is_cut or end - start >= _OVERLAP:
                        found.append(Finding(offset + start, offset + end, entity))
        return found


def find_with(names: list[str], text: str) -> list[Finding]:
    """What the predefined recognizers of these names match in a short text, however weakly. The surest is first."""
    results = [result for name in names for result in _results_in_time(_predefined(name), text)]
    results.sort(key=lambda result: (result.start - result.end, -result.score))
    # Many countries' numbers have one form, so the country in an entity's name would be a guess.
    return [Finding(each.start, each.end, re.sub("^[A-Z]{2}_", "", each.entity_type)) for each in results]


@functools.cache
def _predefined(name: str) -> Any:
    return getattr(predefined_recognizers, name)()


def _results_in_time(recognizer: EntityRecognizer, window: str) -> list[RecognizerResult]:
    """Presidio skips a pattern that times out, which would let its matches through."""
    for _ in range(2):  # a slow pattern is slow again, but a pause of the whole process is not
        began = time.monotonic()
        results = recognizer.analyze(window, recognizer.supported_entities, None)  # type: ignore[arg-type]
        if time.monotonic() - began < _TIMEOUT_SECONDS:
            return results
    raise TimeoutError


def _analyze(recognizer: EntityRecognizer, window: str) -> Iterator[tuple[int, int, str]]:
    for result in _results_in_time(recognizer, window):
        if result.score < _MIN_SCORE and recognizer.context:
            nearby = window[max(0, result.start - _CONTEXT_REACH) : result.end + _CONTEXT_REACH].lower()
            cues = (rf"(?<![^\W_]){re.escape(word.lower())}" for word in recognizer.context)
            if not any(re.search(cue, nearby) for cue in cues):
                continue
        yield result.start, result.end, result.entity_type


def _own_recognizer(settings: RecognizerSettings) -> EntityRecognizer:
    return PatternRecognizer(
        supported_entity=settings.supported_entity,
        patterns=[Pattern(pattern.name, pattern.regex, pattern.score) for pattern in settings.patterns],
        deny_list=settings.deny_list,
        context=settings.context,
    )


def _country_recognizers(countries: list[str]) -> list[EntityRecognizer]:
    classes: list[Any] = [each for _, each in inspect.getmembers(predefined_recognizers, inspect.isclass)]
    return [each() for each in classes if getattr(each, "COUNTRY_CODE", None) in countries]


def _gate_for(recognizer: EntityRecognizer) -> str:
    """An RE2 pattern that matches wherever the recognizer could; the empty one if RE2 cannot say."""
    patterns = [_LOOKAROUND.sub("", pattern.regex) for pattern in getattr(recognizer, "patterns", ())]
    gate = "(?ims)" + "|".join(f"(?:{pattern})" for pattern in patterns)
    try:
        re2.compile(gate.encode(), GATE_OPTIONS)
    except re2.error:
        return ""
    return "" if "{," in gate else gate
