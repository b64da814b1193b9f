"""Sections as HTML, for a report's file and for the console. Whatever a template is given is escaped."""

import math
import re
from typing import Any

import jinja2
from markupsafe import Markup

from collector_svc.reports import charts
from collector_svc.reports.model import Amount, Section, Unit, Window, show
from collector_svc.settings.errors import printable

# Joiners and unusual spaces are part of ordinary writing, and stay.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def money(dollars: float) -> str:
    """To the cent, or to two digits where a cent is too coarse."""
    digits = 2 if not dollars else min(max(2, 1 - math.floor(math.log10(abs(dollars)))), 6)
    shown = re.sub(r"(\.\d\d\d*?)0+$", r"\1", f"${abs(dollars):,.{digits}f}")
    return f"-{shown}" if dollars < 0 and shown != "$0.00" else shown


def for_reading(value: Any, unit: Unit) -> str:
    if isinstance(value, Amount):
        value, unit = value.value, value.unit
    return money(value) if unit == "usd" and value is not None else show(value, unit)


def _with_money(note: str) -> str:
    return re.sub(r"\$([\d,]+\.\d{6})", lambda found: money(float(found[1].replace(",", ""))), note)


def _as_text(value: object) -> object:
    """A control character could reorder or hide the text around it."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _CONTROLS.sub(lambda found: printable(found[0]), value)
    return "" if value is None else value


def templates(*packages: str) -> jinja2.Environment:
    """Those of the reports, and of the given packages."""
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (*packages, __package__)]),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters |= {"shown": for_reading, "exactly": show, "with_money": _with_money}
    made.globals |= {"charts": charts, "zip": zip}
    return made


def html_page(sections: list[Section], window: Window, warnings: list[str]) -> str:
    """It runs no script and fetches nothing."""
    return templates().get_template("report.html").render(sections=sections, window=window, warnings=warnings)
