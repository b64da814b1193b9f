"""What to tell someone who writes one of the Collector's components or keys."""

import functools
import re

from collector_svc.settings.yaml_file import Location, read_packaged


@functools.cache
def _table() -> list[tuple[re.Pattern[str], str]]:
    def compiled(pattern: str) -> re.Pattern[str]:
        signs = {".": r"\.", "*": "[^.]+", "{": "(?:", ",": "|", "}": ")"}
        return re.compile(pattern.translate(str.maketrans(signs)))

    return [(compiled(key), text) for key, text in read_packaged(__package__, "collector_names.yaml").items()]


def advice_for(location: Location) -> str | None:
    names = [part for part in location if isinstance(part, str)]
    paths = ".".join(names), ".".join(name.partition("/")[0] for name in names)
    return next((text for pattern, text in _table() if any(map(pattern.fullmatch, paths))), None)
