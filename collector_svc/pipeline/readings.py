"""Turns what the stages measured of each run into readings whose labels obey the default policy."""

import functools
from collections import defaultdict

from collector_svc.dialects.content import actor
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import Meter
from collector_svc.metrics.report import Reading, by_series, report
from collector_svc.pii import KnownValues
from collector_svc.pii.findings import IDENTITY
from collector_svc.record.pseudonyms import canonical
from collector_svc.redaction.policy import Context
from collector_svc.redaction.redactor import Redactor
from collector_svc.redaction.wording.echoes import Echoes


def readings_of(runs: list[Run], redactor: Redactor) -> list[Reading]:
    """A label can hold a user's id, as the name of a model tuned for them does, or a piece of the run's content."""
    series = by_series(run.meter for run in runs)
    values = {value for _, labels in series for value in labels}
    text, phrases = "\n".join(values).lower(), {value for value in values if value.count(" ") > 1}
    groups: defaultdict[tuple[str, Echoes], list[Meter]] = defaultdict(list)
    for run in runs:
        identity = canonical(next(filter(None, map(actor, run.records)), ""))
        own = phrases and phrases & {value for _, labels, _ in run.meter.measurements for value in labels}
        groups[identity if identity.lower() in text else "", redactor.echoes(run, own)].append(run.meter)
    readings = []
    for (identity, echoes), meters in groups.items():
        context = Context(KnownValues([(identity, IDENTITY)]), echoes, is_label=True)
        readings += report(
            series if len(groups) == 1 else by_series(meters),
            functools.partial(
                redactor.label, editor=redactor.editor(context) if identity or echoes else None
            ),
        )
    return readings
