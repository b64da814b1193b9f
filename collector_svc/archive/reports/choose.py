"""From what was asked for on the command line to a report's sections."""

from dataclasses import dataclass

from collector_svc.archive.reading.session import Session
from collector_svc.archive.reports.compare import compare
from collector_svc.archive.reports.errors import errors
from collector_svc.archive.reports.model import PERIODS, Section, Window
from collector_svc.archive.reports.slo import Objectives, slo
from collector_svc.archive.reports.spend import spend
from collector_svc.settings.errors import UserError
from collector_svc.settings.validation import unknown_name

_KINDS = ("spend", "errors", "slo", "compare")
_ALIASES = {"cost": "spend", "slos": "slo"}


@dataclass(frozen=True)
class Request:
    kind: str | None  # None: spend, errors and SLOs
    values: list[str]
    by: list[str]
    period: str | None
    window: Window

    @classmethod
    def parse(cls, words: list[str], by: list[str], period: str | None, window: Window) -> "Request":
        words = [word.encode(errors="replace").decode() for word in words]
        kind, values = _ALIASES.get(words[0], words[0]) if words else None, words[1:]
        by = list(dict.fromkeys(filter(None, (name.strip() for names in by for name in names.split(",")))))
        if kind is not None and kind not in _KINDS:
            raise UserError(unknown_name(f"report {kind}", kind, _KINDS))
        if period is not None and period not in PERIODS:
            raise UserError(f"--period is one of {', '.join(PERIODS)}")
        if kind == "compare" and (len(set(values)) != 2 or len(values) != 2 or len(by) > 1 or period):
            raise UserError(
                "compare takes two different values, at most one --by and no --period: `report compare v1 v2`"
            )
        if kind != "compare" and values:
            raise UserError(f"report {kind} takes no more arguments; group with --by")
        if kind == "slo" and (by or period):
            raise UserError("report slo takes no --by or --period; choose its time with --since and --until")
        return cls(kind, values, by, period, window)

    def sections(self, session: Session, objectives: Objectives) -> list[Section]:
        window, period = self.window, self.period
        match self.kind:
            case "compare":
                return [compare(session, window, next(iter(self.by), None), *self.values)]
            case "errors":
                return [errors(session, window, self.by, period)]
            case "slo":
                return [slo(session, window, objectives)]
        spent = spend(session, window, self.by or ["model"], period)
        return (
            [spent]
            if self.kind
            else [spent, errors(session, window, [], period), slo(session, window, objectives)]
        )
