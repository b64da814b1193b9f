"""What to tell someone who writes one of the Collector's components or keys."""

import functools
import re
from collections.abc import Iterable, Iterator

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


def changes_without_pipelines(
    service: object, edits: Iterable[str], exporters: Iterable[str]
) -> Iterator[tuple[Location, str]]:
    """The components that would get other data than the Collector's `pipelines` give them."""
    pipelines = service.get("pipelines") if isinstance(service, dict) else None
    if not isinstance(pipelines, dict):
        return
    every = sorted({name.partition("/")[0] for name in pipelines})
    for section, names in (("processors", edits), ("exporters", exporters)):
        listed = {name: each.get(section) for name, each in pipelines.items() if isinstance(each, dict)}
        for name in names:
            using = [pipeline for pipeline, own in listed.items() if isinstance(own, list) and name in own]
            signals = sorted({each.partition("/")[0] for each in using})
            if not using:
                yield (section, name), "it is in no pipeline, and here it would be used; remove it"
            elif section == "processors" and len(using) < len(pipelines):
                yield (section, name), f"it is only in {', '.join(using)}, and here it would edit everything"
            elif section == "exporters" and signals != every:
                yield (
                    (section, name),
                    f"without pipelines it would get every signal; add `signals: [{', '.join(signals)}]`",
                )
