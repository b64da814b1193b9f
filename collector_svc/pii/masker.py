"""The way in: text goes in, masked text comes out, and a failure never lets anything through."""

import logging
import sys
from functools import partial

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.genai.tags import REDACTED
from collector_svc.pii.blobs import blob_interiors
from collector_svc.pii.detector import Detector
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import CREDIT_CARD, DETECTOR_FAILURE, Finding, Masked
from collector_svc.pii.patterns import named_ids
from collector_svc.pii.patterns.financial import is_card_number
from collector_svc.pii.rewrite import rewrite
from collector_svc.pii.settings import DetectionSettings

log = logging.getLogger(__name__)

MAX_ESCAPES = 400_000  # in one text; each takes about 200 bytes to read

_FAILED = Masked(REDACTED, (DETECTOR_FAILURE,))
_ENTRY_BYTES = 128
_PERSONAL_VALUE_BYTES = 200


class Masker:
    """Raises UserError when built if a configured model cannot be loaded; masking never raises."""

    def __init__(self, settings: DetectionSettings) -> None:
        self._entities = frozenset(settings.entities)
        self._limit = settings.max_scan_size
        self._detector = Detector(settings)
        # Identifiers are short and few, so they need little of the cache.
        small, large = settings.cache_size // 8, settings.cache_size - settings.cache_size // 8
        self._identifiers = Cache(partial(self._scan, names=False), small, _cached_size)
        self._texts = Cache(partial(self._scan, names=True), large, _cached_size)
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
            found = self._detector.find(source, names=True)
        except Exception as error:
            self._log_failure(error)
            return [Finding(0, len(text), DETECTOR_FAILURE, confident=False)]
        return [
            Finding(source.raw_offset(f.start), source.raw_offset(f.end), f.type, f.confident) for f in found
        ]

    def key_entity(self, key: str, value: str) -> str | None:
        try:
            return named_ids.entity_by_key(key, value, self._entities)
        except Exception as error:
            self._log_failure(error)
            return DETECTOR_FAILURE

    def is_card(self, number: int) -> bool:
        if not 10**11 <= number < 10**19 or CREDIT_CARD not in self._entities:
            return False
        return is_card_number(str(number)) and not self._detector.allowed.covers(str(number))

    def _look_up(self, text: str, cache: Cache[str, Masked]) -> Masked:
        self.texts_given += 1
        try:
            return EFFORT.look_up(cache, text)
        except Exception as error:
            self._log_failure(error)
            return _FAILED

    def _scan(self, text: str, names: bool) -> Masked:
        before = EFFORT.used
        EFFORT.spend(10 + len(text) // 16)
        source = self._decode(text)
        found = self._detector.find(source, names)
        effort = EFFORT.used - before
        return self._masked(source, found, effort) if found else Masked(text, effort=effort)

    def _mask_whole(self, text: str, entity: str) -> Masked:
        try:
            source = self._decode(text)
            if not source.gaps and self._detector.allowed.covers(source.text):
                return Masked(text)
            return self._masked(source, [Finding(0, len(source.text), entity)])
        except Exception as error:
            self._log_failure(error)
            return _FAILED

    def _decode(self, text: str) -> Decoded:
        if len(text) > self._limit:
            raise ValueTooLongError
        return Decoded(text, blob_interiors(text), MAX_ESCAPES)

    def _masked(self, source: Decoded, found: list[Finding], effort: int = 0) -> Masked:
        entities = tuple([finding.type for finding in found])
        return Masked(
            rewrite(source, found), entities, self._detector.personal_values(source.text, found), effort
        )

    def _log_failure(self, error: Exception) -> None:
        # The type alone: an exception's message may quote the text.
        if type(error) not in self._failures_logged:
            self._failures_logged.add(type(error))
            log.warning("A value could not be scanned (%s); such values are redacted", type(error).__name__)


def _cached_size(text: str, result: Masked) -> int:
    size = _ENTRY_BYTES + sys.getsizeof(text)
    if result.entities:
        size += sys.getsizeof(result.text) + sys.getsizeof(result.entities)
        size += sum(_PERSONAL_VALUE_BYTES + 2 * len(value) for value, _ in result.personal)
    return size


class ValueTooLongError(Exception):
    """The value is past `max_scan_size`."""
