"""Runs the detectors that the settings ask for, and reconciles what they find."""

import functools
from collections.abc import Callable

from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import BINARY_DATA, PERSON, Finding, without_overlaps
from collector_svc.pii.lists import AllowList, deny_rules
from collector_svc.pii.names.finder import NameFinder
from collector_svc.pii.patterns.built_in import built_in_rules, content_rules
from collector_svc.pii.patterns.rules import PatternRules
from collector_svc.pii.settings import DetectionSettings

LONGEST_PERSONAL_VALUE = 256
_AROUND_A_GAP = 80  # covers the escape or the line of base64 that it cut


class Detector:
    def __init__(self, settings: DetectionSettings) -> None:
        self.allowed = AllowList(settings.allow_list, settings.allow_patterns)
        rules = [*built_in_rules(settings.entities), *deny_rules(settings.deny_list)]
        self._rules = PatternRules(rules)
        self._content_rules = functools.cache(
            lambda: PatternRules([*rules, *content_rules(settings.entities)])
        )
        self._names = NameFinder(settings.names) if PERSON in settings.entities else None
        self._presidio: Callable[[str], list[Finding]] | None = None
        if settings.recognizers or settings.countries:
            # Presidio imports spaCy: seconds and a hundred megabytes that other configs do not pay.
            from collector_svc.pii.presidio_patterns import PresidioPatterns

            self._presidio = PresidioPatterns(settings.recognizers, settings.countries).find

    def find(self, source: Decoded, names: bool) -> list[Finding]:
        """Findings in the decoded text, in order and without overlaps."""
        found = (self._content_rules() if names else self._rules).find(source)
        if self._presidio:
            found = self._presidio(source.text) + found
        if names and self._names:
            found += self._names.find(source.text)
        if found:
            found = list(self.allowed.filter(source.text, found))
        for gap in source.gaps:  # nothing has read what it stands for, so no list can allow it
            end = min(gap + _AROUND_A_GAP, len(source.text))
            found.append(Finding(max(gap - _AROUND_A_GAP, 0), end, BINARY_DATA, confident=False))
        return without_overlaps(found) if found else found

    def personal_values(self, text: str, found: list[Finding]) -> tuple[tuple[str, str], ...]:
        values: dict[str, str] = {}
        for finding in found:
            if finding.confident and finding.end - finding.start <= LONGEST_PERSONAL_VALUE:
                value = text[finding.start : finding.end]
                forms = self._names.forms(value) if finding.type == PERSON and self._names else [value]
                values.update({form: finding.type for form in forms if not self.allowed.covers(form)})
        return tuple(values.items())
