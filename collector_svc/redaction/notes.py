"""What redacting a value came upon."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from collector_svc.pii import KnownValues

Personal = list[tuple[str, str]]  # values that are personal in a run, each with its entity

# Stands in `visible` for a long text that is not ASCII, which Python may hold at four bytes a character.
NOT_KEPT = "\0"
LONGEST_KEPT = 1024 * 1024


class Notes(msgspec.Struct, eq=False, gc=False):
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
