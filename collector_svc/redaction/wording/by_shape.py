"""Works out once what becomes of texts that differ only in their ids, as paths and log lines do."""

import re
from collections.abc import Callable, Hashable, Iterable
from sys import getsizeof
from typing import Any

from collector_svc.cache import Cache

_CACHED_BYTES = 2 * 1024 * 1024
_has_a_long_number = re.compile("[0-9]{4}").search


class ByShape:
    """For a function that judges a long number between `separators` by its length alone, unless it is `known`."""

    def __init__(self, clean: Callable[[str, Any], str], separators: str, known: Iterable[str] = ()) -> None:
        self._known = frozenset(filter(str.isdigit, known))
        self._long_number = re.compile(f"[0-9](?<![^{separators}].)[0-9]{{3,}}(?![^{separators}])")
        self._cache = Cache[tuple[str, Hashable], str](
            lambda given: clean(*given),
            _CACHED_BYTES,
            lambda given, shown: getsizeof(repr(given)) + getsizeof(shown) + 200,
        )

    def of(self, text: str, setting: Hashable) -> str:
        """The text is read as it is if a number stays, or if the setting has one that it may be compared with."""
        if not _has_a_long_number(repr(setting)):
            shown = self._cache[self._long_number.sub(self._as_ones, text), setting]
            if "1111" not in shown:
                return shown
        return self._cache[text, setting]

    def _as_ones(self, number: re.Match[str]) -> str:
        return number[0] if number[0] in self._known else "1" * len(number[0])
