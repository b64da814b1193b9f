"""The way in: text goes in, masked text comes out, and a failure never lets anything through."""

import functools
import logging
import re
import sys
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import accumulate

import re2

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.genai.tags import REDACTED
from collector_svc.pii.escapes import Decoded, rewrite
from collector_svc.pii.findings import (
    BINARY_DATA,
    CREDIT_CARD,
    DENY_LIST,
    DETECTOR_FAILURE,
    LONGEST_PERSONAL_VALUE,
    PERSON,
    Finding,
    Masked,
    without_overlaps,
)
from collector_svc.pii.names.finder import NameFinder, forms_of_name
from collector_svc.pii.patterns import addresses, binary, contacts, credentials, financial, identity
from collector_svc.pii.patterns.keyed import column_rules, entity_by_key, keyed_rule, named_id_rule
from collector_svc.pii.patterns.rules import PatternRule, PatternRules
from collector_svc.pii.settings import DetectionSettings

logger = logging.getLogger(__name__)

MAX_ESCAPES = 400_000  # in one text; each takes about 200 bytes to read

_FAILED = Masked(REDACTED, (DETECTOR_FAILURE,))
_AROUND_A_GAP = 80  # covers the escape or the line of base64 that it cut
_ENTRY_BYTES = 128
_PERSONAL_VALUE_BYTES = 200

_SUREST_FIRST = (
    *contacts.NETWORK_RULES,
    *financial.RULES,
    *credentials.RULES,
    *identity.CUED_RULES,
    *identity.LAYOUT_RULES,
    *contacts.PHONE_RULES,
)

_MATCH_SECONDS = 1.0
# Scripts written without spaces have no word boundaries to respect.
_WORD_CHARACTER = r"[^\W_\u0e00-\U0010ffff]"
_WHOLE = f"(?i)(?<!{_WORD_CHARACTER})(?:%s)(?!{_WORD_CHARACTER})"
_ACCENTS = re.compile("[\u0300-\u036f]")
_GAP_CHARACTER = r"[\s'’‘ʼ`´_\u200b\u2010-\u2015-]"
_GAP = re.compile(f"{_GAP_CHARACTER}+")
_PIECES = re.compile(rf"(?<=.){_GAP_CHARACTER}+(?=.)|.")


class Masker:
    """Raises UserError when built if a configured model cannot be loaded; masking never raises."""

    def __init__(self, settings: DetectionSettings) -> None:
        self._entities = frozenset(settings.entities)
        self._limit = settings.max_scan_size
        self._denied = tuple(settings.deny_list)
        self._allowed = _AllowList(settings.allow_list, settings.allow_patterns)
        self._rules = _compiled_rules[self._entities, self._denied, False]
        self._content_rules: PatternRules | None = None
        self._names = NameFinder(settings.names) if PERSON in settings.entities else None
        self._presidio: Callable[[str], list[Finding]] | None = None
        if settings.recognizers or settings.countries:
            # Presidio imports spaCy: seconds and a hundred megabytes that other configs do not pay.
            from collector_svc.pii.presidio_patterns import PresidioPatterns

            self._presidio = PresidioPatterns(settings.recognizers, settings.countries).find
        # Identifiers are short and few, so they need little of the cache.
        small, large = settings.cache_size // 8, settings.cache_size - settings.cache_size // 8
        self._identifiers = Cache(functools.partial(self._scan, is_content=False), small, _cached_size)
        self._texts = Cache(functools.partial(self._scan, is_content=True), large, _cached_size)
        self._failures_logged: set[type] = set()
        self.texts_given = 0

    @property
    def texts_scanned(self) -> int:
        """How many of `texts_given` were not in a cache."""
        return self._identifiers.misses + self._texts.misses

    def mask(self, text: str, key: str = "") -> Masked:
        """Mask any text. `key` is the attribute or JSON key that held it."""
        if key and (entity := self.key_entity(key, text)):
            return self._mask_whole(text, entity)
        return self._look_up(text, self._texts)

    def mask_patterns(self, text: str) -> Masked:
        """Mask an identifier, such as a tool's name: as `mask`, but without looking for names."""
        return self._look_up(text, self._identifiers)

    def find(self, text: str) -> list[Finding]:
        """What `mask` would replace, in order, as character offsets into the text as given."""
        try:
            source = self._decode(text)
            found = self._detect(source, is_content=True)
        except Exception as error:
            self._log_failure(error)
            return [Finding(0, len(text), DETECTOR_FAILURE, confident=False)]
        return [
            Finding(source.raw_offset(f.start), source.raw_offset(f.end), f.type, f.confident) for f in found
        ]

    def key_entity(self, key: str, value: str) -> str | None:
        try:
            return entity_by_key(key, value, self._entities)
        except Exception as error:
            self._log_failure(error)
            return DETECTOR_FAILURE

    def is_card(self, number: int) -> bool:
        if not 10**11 <= number < 10**19 or CREDIT_CARD not in self._entities:
            return False
        return financial.is_card_number(str(number)) and not self._allowed.covers(str(number))

    def _look_up(self, text: str, cache: Cache[str, Masked]) -> Masked:
        self.texts_given += 1
        try:
            return EFFORT.look_up(cache, text)
        except Exception as error:
            self._log_failure(error)
            return _FAILED

    def _scan(self, text: str, is_content: bool) -> Masked:
        before = EFFORT.used
        EFFORT.spend(10 + len(text) // 16)
        source = self._decode(text)
        found = self._detect(source, is_content)
        effort = EFFORT.used - before
        return self._masked(source, found, effort) if found else Masked(text, effort=effort)

    def _mask_whole(self, text: str, entity: str) -> Masked:
        try:
            source = self._decode(text)
            if not source.gaps and self._allowed.covers(source.text):
                return Masked(text)
            return self._masked(source, [Finding(0, len(source.text), entity)])
        except Exception as error:
            self._log_failure(error)
            return _FAILED

    def _decode(self, text: str) -> Decoded:
        if len(text) > self._limit:
            raise ValueTooLongError
        return Decoded(text, binary.blob_interiors(text), MAX_ESCAPES)

    def _detect(self, source: Decoded, is_content: bool) -> list[Finding]:
        """Findings in the decoded text, in order and without overlaps."""
        found = (self._rules_for_content() if is_content else self._rules).find(source)
        if self._presidio:
            found = self._presidio(source.text) + found
        if is_content and self._names:
            found += self._names.find(source.text)
        if found:
            found = self._allowed.filter(source.text, found)
        for gap in source.gaps:  # nothing has read what it stands for, so no list can allow it
            end = min(gap + _AROUND_A_GAP, len(source.text))
            found.append(Finding(max(gap - _AROUND_A_GAP, 0), end, BINARY_DATA, confident=False))
        return without_overlaps(found) if found else found

    def _rules_for_content(self) -> PatternRules:
        if self._content_rules is None:
            self._content_rules = _compiled_rules[self._entities, self._denied, True]
        return self._content_rules

    def _masked(self, source: Decoded, found: list[Finding], effort: int = 0) -> Masked:
        personal: dict[str, str] = {}
        for finding in found:
            if finding.confident and finding.end - finding.start <= LONGEST_PERSONAL_VALUE:
                value = source.text[finding.start : finding.end]
                forms = forms_of_name(value) if finding.type == PERSON and self._names else [value]
                personal.update({form: finding.type for form in forms if not self._allowed.covers(form)})
        entities = tuple([finding.type for finding in found])
        return Masked(rewrite(source, found), entities, tuple(personal.items()), effort)

    def _log_failure(self, error: Exception) -> None:
        # The type alone: an exception's message may quote the text.
        if (kind := type(error)) not in self._failures_logged:
            self._failures_logged.add(kind)
            logger.warning("A value could not be scanned (%s); such values are redacted", kind.__name__)


def _cached_size(text: str, result: Masked) -> int:
    size = _ENTRY_BYTES + sys.getsizeof(text)
    if result.entities:
        size += sys.getsizeof(result.text) + sys.getsizeof(result.entities)
        size += sum(_PERSONAL_VALUE_BYTES + 2 * len(value) for value, _ in result.personal)
    return size


class ValueTooLongError(Exception):
    """The value is past `max_scan_size`."""


@functools.cache
def _accented_forms() -> dict[str, str]:
    forms: defaultdict[str, str] = defaultdict(str)
    for letter in map(chr, (*range(0xC0, 0x530), *range(0x1E00, 0x2000))):
        if (bare := _bare(letter)) != letter and len(bare) == 1:
            forms[bare] += letter
    return forms


def _bare(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text))


def _loosely(phrase: str, for_gate: bool) -> str:
    """A pattern for the phrase however it is spaced, accented or apostrophised."""
    parts = []
    for piece in _PIECES.findall(unicodedata.normalize("NFC", _bare(phrase.lower()))):
        if _GAP.fullmatch(piece):
            parts.append(r"[\s'`?_-]*" if for_gate else f"{_GAP_CHARACTER}*")
        elif for_gate:
            spelled = rf"[{piece}?]\??" if piece in _accented_forms() else re2.escape(piece)
            parts.append(spelled if piece.isascii() else r"\?+")
        else:
            parts.append(f"[{re.escape(piece)}{_accented_forms().get(piece, '')}]{_ACCENTS.pattern}*")
    return "".join(parts)


def _deny_rule(phrases: Collection[str]) -> PatternRule:
    longest_first = sorted(phrases, key=len, reverse=True)
    gate, exact = ("|".join(_loosely(each, for_gate) for each in longest_first) for for_gate in (True, False))
    return PatternRule(DENY_LIST, f"(?i){gate}", _WHOLE % exact, reach=len(longest_first[0]), confident=False)


def _pattern_rules(given: tuple[frozenset[str], tuple[str, ...], bool]) -> PatternRules:
    """For some entities and denied phrases, in content or else in a name or an id."""
    entities, denied, is_content = given

    def chosen(*rules: PatternRule) -> list[PatternRule]:
        return [rule for rule in rules if rule.entity in entities]

    codes, streets = chosen(*_SUREST_FIRST), chosen(*addresses.RULES)
    tokens = chosen(credentials.RANDOM_TOKEN) if is_content else []
    return PatternRules(
        codes,
        streets,
        [keyed_rule(entities)],
        [_deny_rule(denied)] if denied else [],
        [*binary.RULES, binary.short_base64_rule(codes, streets), *tokens],
        chosen(credentials.ONE_TIME_CODE, named_id_rule()) + column_rules(entities) if is_content else [],
    )


# Compiling them takes longer than all the rest of a policy, and most policies have the same ones.
_compiled_rules = Cache(_pattern_rules, 16)


class _AllowList:
    def __init__(self, values: list[str], patterns: list[str]) -> None:
        longest_first = sorted(values, key=len, reverse=True)
        choices = "|".join(r"\s+".join(map(re.escape, value.split())) for value in longest_first)
        self._values = re.compile(_WHOLE % choices) if values else None
        self._patterns = []
        if patterns:
            import regex

            self._patterns = [regex.compile(pattern, regex.IGNORECASE) for pattern in patterns]

    def covers(self, value: str) -> bool:
        if self._values and self._values.fullmatch(value):
            return True
        return any(pattern.fullmatch(value, timeout=_MATCH_SECONDS) for pattern in self._patterns)

    def filter(self, text: str, found: list[Finding]) -> list[Finding]:
        """Drop what lies wholly inside an allowed value, such as the name in an allowed address."""
        allowed = [match.span() for match in self._values.finditer(text)] if self._values else []
        if self._patterns:
            allowed += [(f.start, f.end) for f in found if self.covers(text[f.start : f.end])]
        if not allowed:
            return found
        allowed.sort()
        starts = [start for start, _ in allowed]
        furthest_end = list(accumulate((end for _, end in allowed), max, initial=0))
        return [
            f for f in found if f.type == DENY_LIST or furthest_end[bisect_right(starts, f.start)] < f.end
        ]
