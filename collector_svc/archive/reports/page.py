"""A report as one HTML page, which runs no script and fetches nothing."""

from xml.etree.ElementTree import Element, tostring

from collector_svc.archive.reports.charts import add, draw
from collector_svc.archive.reports.model import Section, Window

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = (
    ":root { color-scheme: light dark } "
    "body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem } "
    "h1 { margin-bottom: 0 } h2 { margin-top: 2.5rem; overflow-wrap: anywhere } p { opacity: .75 } "
    "figure { margin: 1rem 0; max-width: 900px } figcaption { font-weight: 600; margin-bottom: .3rem } "
    "svg text { fill: currentColor; font-size: 13px } svg line { stroke: #8886 } "
    ".legend { display: flex; flex-wrap: wrap; gap: .4rem 1.2rem; list-style: none; padding: 0 } "
    ".legend li { border-left: .9rem solid; padding-left: .4rem; font-size: 13px; line-height: 1.1 } "
    ".table { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-size: 14px } "
    "th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left } "
    "td { max-width: 24rem; overflow-wrap: break-word } "
    ".number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }"
)


def html_page(sections: list[Section], window: Window) -> str:
    page = Element("html", lang="en")
    head, body = add(page, "head"), add(page, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", "collector-svc report")
    add(head, "style", _STYLE)
    add(body, "h1", "collector-svc report")
    add(body, "p", f"{str(window).capitalize()}. Times are UTC.")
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
