"""What one policy redacts with, and what one run adds to that."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from collector_svc.pii import KnownValues, Masker
from collector_svc.pii.findings import CREDENTIAL
from collector_svc.pii.settings import DetectionSettings
from collector_svc.record.pseudonyms import Hasher
from collector_svc.redaction.schema import Schema
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.redaction.wording.echoes import Echoes
from collector_svc.redaction.wording.outline import Outlines
from collector_svc.redaction.wording.templates import Templates
from collector_svc.redaction.wording.words import Words
from collector_svc.settings.keys import Key
from collector_svc.settings.yaml_file import read_packaged
from collector_svc.structs import MutableWithIdentity

Personal = list[tuple[str, str]]  # values that are personal in a run, each with its entity

# Stands in `visible` for a long text that is not ASCII, which Python may hold at four bytes a character.
NOT_KEPT = "\0"
LONGEST_KEPT = 1024 * 1024


class Notes(MutableWithIdentity):
    counts: list[tuple[str, str]] = []  # action and entity
    personal: Personal = []
    visible: list[str] = []  # text that leaves, and that might hold a value which is personal in this run
    phrases: list[str] = []  # text that leaves, and that might repeat this run's hidden content
    untagged: list[str] = []  # keys, as a log may show them

    def shows_any_of(self, known: KnownValues) -> bool:
        return bool(self.visible) and (NOT_KEPT in self.visible or known.occur_in(set(self.visible)))

    @staticmethod
    def joined(parts: Iterable["Notes"]) -> "Notes":
        """A part may come many times. Only `counts` has it that often."""
        whole = Notes()
        for part, times in Counter(parts).items():
            whole.visible += part.visible
            if part.counts or part.personal or part.untagged or part.phrases:
                whole.counts += part.counts * times
                whole.personal += part.personal
                whole.phrases += part.phrases
                whole.untagged += part.untagged
        return whole


class Policy:
    def __init__(self, settings: RedactionSettings, key: Key) -> None:
        self.schema = Schema(settings)
        self.masker = Masker(settings)
        self.hasher = Hasher(key)
        self.words = Words(settings.known_words)
        self.outlines = Outlines(self.words)
        self.templates = Templates([*read_packaged(__package__, "phrases.yaml"), *settings.templates])
        self.work_limit = int(settings.work_limit * 1e6)
        self._max_scan_size = settings.max_scan_size
        self._credentials: Masker | None = None

    @property
    def credentials(self) -> Masker:
        """Finds nothing else, whatever `entities:` says."""
        if self._credentials is None:
            self._credentials = Masker(
                DetectionSettings(entities=[CREDENTIAL], max_scan_size=self._max_scan_size)
            )
        return self._credentials


class Context(NamedTuple):
    known: KnownValues | None = None  # the values that are personal in this run
    echoes: Echoes = frozenset()
    is_label: bool = False  # for a metric, a summary or the log, where no setting lets content through
