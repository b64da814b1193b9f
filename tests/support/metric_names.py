import re

from collector_svc.metrics.meter import FAMILIES


def known(name):
    """A misspelt name would read as 0. Other packages' families have other prefixes."""
    family = name if name in FAMILIES else re.sub("_(bucket|sum|count)$", "", name)
    family = re.sub(
        "^collector_(log_records|data_points|run_summaries|answers|scores)_", "collector_spans_", family
    )
    assert name in FAMILIES or family in FAMILIES or not name.startswith(("collector_", "gen_ai_")), (
        f"no metric is named {name}"
    )
    return name


def reader_of(registry):
    return lambda name, /, **labels: registry.total(known(name), **labels)
