"""The way in: text goes in, masked text comes out, and a failure never lets anything through."""

import logging
from functools import lru_cache

from collector_svc.pii import keys
from collector_svc.pii.cache import UNCHANGED, ResultCache
from collector_svc.pii.detector import Detector
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import CREDIT_CARD, DETECTOR_FAILURE, Finding, Masked
from collector_svc.pii.patterns.financial import is_card_number
from collector_svc.pii.rewrite import rewrite
from collector_svc.pii.settings import DetectionSettings

log = logging.getLogger(__name__)

_FAILED = Masked("<REDACTED>", (DETECTOR_FAILURE,))
_LONGEST_KEY = 128


class Masker:
    """Raises UserError when built if a configured model cannot be loaded; masking never raises."""

    def __init__(self, settings: DetectionSettings) -> None:
        self.cache_hits = 0
        self.cache_misses = 0
        self._entities = frozenset(settings.entities)
        self._limit = settings.max_scan_size
        self._detector = Detector(settings)
        # Identifiers are short and few, so they need little of the cache.
        self._identifiers = ResultCache(settings.cache_size // 8)
        self._texts = ResultCache(settings.cache_size - settings.cache_size // 8)
        self._key_entity = lru_cache(maxsize=4096)(self._selected_key_entity)
        self._failures_logged: set[type] = set()

    def mask(self, text: str, key: str = "") -> Masked:
        """Mask any text. `key` is the attribute or JSON key that held it."""
        if key and (entity := self.key_entity(key)) and keys.could_be(entity, text):
            return self._mask_whole(text, entity)
        result = self._texts.young.get(text)
        if result is None:
            result = self._look_further(text, self._texts, names=True)
        else:
            self.cache_hits += 1
        return Masked(text) if result is UNCHANGED else result

    def mask_patterns(self, text: str) -> Masked:
        """Mask an identifier, such as a tool's name: as `mask`, but without looking for names."""
        result = self._identifiers.young.get(text)
        if result is None:
            result = self._look_further(text, self._identifiers, names=False)
        else:
            self.cache_hits += 1
        return Masked(text) if result is UNCHANGED else result

    def find(self, text: str) -> list[Finding]:
        """What `mask` would replace, in order, as character offsets into the text as given."""
        try:
            source = self._decode(text)
            found = self._detector.find(source, names=True)
        except Exception as error:
            self._log_failure(error)
            return [Finding(0, len(text), DETECTOR_FAILURE, confident=False)]
        return [
            Finding(source.raw_offset(f.start), source.raw_offset(f.end), f.type, f.confident) for f in found
        ]

    def key_entity(self, key: str) -> str | None:
        """The entity that a key says its value is: `user.ssn` gives US_SSN, `max_tokens` nothing."""
        return self._key_entity(key[-_LONGEST_KEY:])

    def is_card(self, number: int) -> bool:
        if not 10**11 <= number < 10**19 or CREDIT_CARD not in self._entities:
            return False
        return is_card_number(str(number)) and not self._detector.allowed.covers(str(number))

    def _selected_key_entity(self, key: str) -> str | None:
        entity = keys.entity_of(key)
        return entity if entity in self._entities else None

    def _look_further(self, text: str, cache: ResultCache, names: bool) -> Masked:
        if (result := cache.revive(text)) is not None:
            self.cache_hits += 1
            return result
        self.cache_misses += 1
        try:
            source = self._decode(text)
            found = self._detector.find(source, names)
            result = self._masked(source, found) if found else UNCHANGED
        except Exception as error:
            self._log_failure(error)
            return _FAILED
        cache.put(text, result)
        return result

    def _mask_whole(self, text: str, entity: str) -> Masked:
        try:
            source = self._decode(text)
            if self._detector.allowed.covers(source.text):
                return Masked(text)
            return self._masked(source, [Finding(0, len(source.text), entity)])
        except Exception as error:
            self._log_failure(error)
            return _FAILED

    def _decode(self, text: str) -> Decoded:
        if len(text) > self._limit:
            raise ValueTooLongError
        return Decoded(text)

    def _masked(self, source: Decoded, found: list[Finding]) -> Masked:
        entities = tuple([finding.type for finding in found])
        return Masked(rewrite(source, found), entities, self._detector.personal_values(source.text, found))

    def _log_failure(self, error: Exception) -> None:
        # The type alone: an exception's message may quote the text.
        if type(error) not in self._failures_logged:
            self._failures_logged.add(type(error))
            log.warning("A value could not be scanned (%s); such values are redacted", type(error).__name__)


class ValueTooLongError(Exception):
    """The value is past `max_scan_size`."""
