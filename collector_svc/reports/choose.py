"""From what was asked for on the command line to a report's sections."""

from dataclasses import dataclass

from collector_svc.archive.session import Session
from collector_svc.exporters.archive import SloSettings
from collector_svc.processors.cost.price_book import PriceBook
from collector_svc.processors.cost.price_file import PriceFile
from collector_svc.processors.cost.settings import Budget, CostSettings
from collector_svc.reports.budgets import budgets
from collector_svc.reports.changes import changes
from collector_svc.reports.compare import compare
from collector_svc.reports.coverage import warn_if_runs_are_cut, warn_if_spend_is_cut
from collector_svc.reports.model import PERIODS, Section, Window
from collector_svc.reports.quality import judge_agreement, quality
from collector_svc.reports.reliability import errors, slo
from collector_svc.reports.spend import spend
from collector_svc.settings.errors import UserError
from collector_svc.settings.validation import unknown_name

_KINDS = ("spend", "changes", "budgets", "errors", "slo", "quality", "judge", "compare", "reconcile")
_ALIASES = {"cost": "spend", "slos": "slo", "budget": "budgets"}


@dataclass(frozen=True)
class Request:
    kind: str | None  # None: spend, budgets, errors, SLOs and quality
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
        if kind == "reconcile" and (len(values) != 1 or by or period):
            raise UserError("reconcile takes one file, and no --by or --period: `report reconcile bill.csv`")
        if kind not in ("compare", "reconcile") and values:
            raise UserError(f"report {kind} takes no more arguments; group with --by")
        if kind in ("slo", "budgets", "judge") and (by or period):
            raise UserError(
                f"report {kind} takes no --by or --period; choose its time with --since and --until"
            )
        if kind == "changes" and (period or PERIODS.keys() & by):
            raise UserError("report changes takes no --period; choose its time with --since and --until")
        return cls(kind, values, by, period, window)

    def sections(
        self,
        session: Session,
        objectives: SloSettings,
        limits: list[Budget],
        costs: CostSettings,
        prices: PriceFile | None,
    ) -> list[Section]:
        """`prices` are others than the config's, at which to show the spend too."""
        window, period = self.window, self.period
        if self.kind in (None, "spend"):
            warn_if_spend_is_cut(session, window)
        if self.kind not in ("spend", "changes", "budgets"):
            warn_if_runs_are_cut(session, window)
        match self.kind:
            case "compare":
                return [compare(session, window, next(iter(self.by), None), *self.values)]
            case "changes":
                return [changes(session, window, self.by, PriceBook(costs.price_file, costs.newer_list))]
            case "errors":
                return [errors(session, window, self.by, period)]
            case "quality":
                return [quality(session, window, self.by, period)]
            case "judge":
                return [judge_agreement(session, window)]
            case "slo":
                return [slo(session, window, objectives)]
            case "budgets" if not limits:
                raise UserError("the config has no budgets; set them under processors.cost.budgets")
            case "budgets":
                return [budgets(session, window, limits)]
        spent = [spend(session, window, self.by or ["model"], period, prices)]
        spent += [budgets(session, window, limits)] if limits else []
        if self.kind:
            return spent
        return [
            *spent,
            errors(session, window, [], period),
            slo(session, window, objectives),
            quality(session, window, [], None),
        ]
