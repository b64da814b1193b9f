"""A report as one HTML page, which runs no script and fetches nothing."""

from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from collector_svc.reports.charts import add, draw
from collector_svc.reports.model import Section, Window

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = files(__package__).joinpath("page.css").read_text()


def html_page(sections: list[Section], window: Window, warnings: list[str]) -> str:
    page = Element("html", lang="en")
    head, body = add(page, "head"), add(page, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", "collector-svc report")
    add(head, "style").text = _STYLE  # `add` would spell out its line breaks
    add(body, "h1", "collector-svc report")
    add(body, "p", f"{str(window).capitalize()}. Times are UTC.")
    for warning in warnings:
        add(add(body, "p"), "strong", warning)
    for section in sections:
        add(body, "h2", section.title)
        for chart in section.charts:
            draw(body, chart, section.title)
        if section.rows:
            _table(add(body, "div", class_="table"), section)
        for note in section.notes if section.rows else ["Nothing in this period."]:
            add(body, "p", note)
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _table(parent: Element, section: Section) -> None:
    table = add(parent, "table")
    classes = ["text" if unit == "text" else "number" for unit in section.columns.values()]
    for tag, rows in (
        ("th", [[name.replace("_", " ") for name in section.columns]]),
        ("td", section.shown()),
    ):
        group = add(table, "thead" if tag == "th" else "tbody")
        for row in rows:
            line = add(group, "tr")
            for cell, class_ in zip(row, classes, strict=True):
                add(line, tag, cell, class_=class_)
