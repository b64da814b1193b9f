"""What `doctor` can say of the exporters' `when` rules before any data has left."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator

from collector_svc.config.loading import Config
from collector_svc.inspect.offline import Offline
from collector_svc.otlp.fragments import Received
from collector_svc.processors.rule_needs import needs_of
from collector_svc.processors.rules import OTHERWISE


def near_misses(config: Config) -> Iterator[str]:
    """Keys that a rule reads, and that are nearly one which the config names elsewhere."""
    read = {
        name: needs_of(each.when).spelled
        for name, each in config.exporters.items()
        if each.when and each.when != OTHERWISE
    }
    uses = Counter(key for keys in read.values() for key in keys)
    tagged = {*config.group_by, *(key for policy in config.redactions.values() for key in policy.fields)}
    for name, keys in read.items():
        for key in sorted(keys - tagged):
            others = tagged | {other for other in uses if uses[other] >= uses[key] and other not in keys}
            for nearest in difflib.get_close_matches(key, others, n=1, cutoff=0.85):
                yield f"The `when` rule of {name} reads {key}, and the config also names {nearest}. Is one mistyped?"


def problems_on(config: Config, requests: Iterable[Received]) -> list[str]:
    with Offline(config.without_sampling(), config.exporter_name(None)) as offline:
        for _ in offline.process(requests):
            pass
        return offline.routing_problems()
