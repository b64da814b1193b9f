"""Turns what the stages measured of each run into readings whose labels obey the default policy."""

import functools
from collections import defaultdict

from collector_svc.dialects.content import actor
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import Meter
from collector_svc.metrics.report import Reading, by_series, report
from collector_svc.pii import KnownValues
from collector_svc.redaction.hashing import canonical
from collector_svc.redaction.redactor import Redactor
from collector_svc.redaction.values import IDENTITY


def readings_of(runs: list[Run], redactor: Redactor) -> list[Reading]:
    """A user's id can be part of a label, as in the name of a model tuned for them. It is masked in their runs."""
    series = by_series(run.meter for run in runs)
    text = "\n".join({value for _, labels in series for value in labels}).lower()
    by_identity: defaultdict[str, list[Meter]] = defaultdict(list)
    for run in runs:
        identity = canonical(next(filter(None, map(actor, run.spans)), ""))
        by_identity[identity if identity.lower() in text else ""].append(run.meter)
    readings = []
    for identity, meters in by_identity.items():
        editor = redactor.editor_knowing(KnownValues([(identity, IDENTITY)])) if identity else None
        readings += report(
            series if len(by_identity) == 1 else by_series(meters),
            functools.partial(redactor.label, editor=editor),
        )
    return readings
