"""The mark on spans whose run has been counted, and summed up, by an instance upstream."""

from itertools import chain

from collector_svc.genai.run import Run
from collector_svc.otlp.fragments import SUMMARISED
from collector_svc.otlp.records import Origin
from collector_svc.settings.keys import Keys


class SummarisedMark:
    def __init__(self, keys: Keys, sends_summaries: bool) -> None:
        # From the secret, so that the spans of another fleet, whose metrics are elsewhere, still count here.
        self._valid = [key.derive("summarised")[:8].hex() for key in keys.all]
        self._sends_summaries = sends_summaries

    def is_on(self, run: Run) -> bool:
        """Marked and unmarked items of one trace are assembled apart, so a run has only one kind."""
        origins = chain((span.origin for span in run.spans), (log.origin for log in run.logs))
        return bool(run.spans or run.logs) and all(map(self._has, origins))

    def for_resource(self, origin: Origin) -> dict[str, str]:
        """The attribute that the resource leaves with, if any."""
        return {SUMMARISED: self._valid[0]} if self._sends_summaries or self._has(origin) else {}

    def _has(self, origin: Origin) -> bool:
        return origin.resource.get(SUMMARISED) in self._valid
