"""Results by text, bounded in bytes."""

import sys

from collector_svc.pii.findings import Masked

UNCHANGED = Masked("")
_ENTRY_BYTES = 64
_PAIR_BYTES = 200


class ResultCache:
    """Two generations: when the young one is full the old one goes. A hit costs one dict lookup."""

    def __init__(self, max_bytes: int) -> None:
        self.young: dict[str, Masked] = {}
        self._old: dict[str, Masked] = {}
        self._generation_bytes = max_bytes // 2
        self._young_bytes = 0

    def revive(self, text: str) -> Masked | None:
        result = self._old.pop(text, None)
        if result is not None:
            self.put(text, result)
        return result

    def put(self, text: str, result: Masked) -> None:
        size = _ENTRY_BYTES + sys.getsizeof(text)
        if result is not UNCHANGED:
            size += sys.getsizeof(result.text) + sys.getsizeof(result.entities) + _ENTRY_BYTES
            size += sum(_PAIR_BYTES + 2 * len(value) for value, _ in result.personal)
        if size > self._generation_bytes:
            return
        if self._young_bytes + size > self._generation_bytes:
            self._old, self.young, self._young_bytes = self.young, {}, 0
        self.young[text] = result
        self._young_bytes += size
