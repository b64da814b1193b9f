"""The families of `families.yaml`, by name."""

from collections.abc import Sequence
from typing import Any

from collector_svc.metrics.meter import Family
from collector_svc.settings.yaml_file import read_packaged

_DATA = read_packaged(__package__, "families.yaml")


def _family(
    name: str, kind: Any, help: str, labels: Sequence[str] = (), buckets: Sequence[float] = ()
) -> Family:
    sources = {label: key for label, key in _DATA["label_sources"].items() if label in labels}
    return Family(name, kind, help, tuple(labels), sources, tuple(buckets))


FAMILIES = {name: _family(name, **given) for name, given in _DATA["families"].items()}
