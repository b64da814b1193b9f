"""A report as one HTML page, which runs no script and fetches nothing."""

from collections import Counter, defaultdict
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from collector_svc.reports.model import Chart, Section, Window, show
from collector_svc.settings.errors import printable

MAX_BARS = 15
MAX_PERIODS = 120
COLOURS = ("#3569b4", "#d9822b", "#2f9377", "#b8457a", "#7a62c4", "#a39a2c", "#3fa7c9", "#8a8f98")
_WIDTH, _HEIGHT, _ROW = 900, 240, 26
_OTHERS = "(others)"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = files(__package__).joinpath("page.css").read_text()


def add(parent: Element, tag: str, text: object = None, **attributes: object) -> Element:
    """The only way that text enters the page, and so it is always escaped."""
    names = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, names)
    element.text = None if text is None else printable(str(text))
    return element


def draw(parent: Element, chart: Chart, heading: str) -> None:
    if not chart.values or (chart.over_time and not any(value for *_, value in chart.values)):
        return
    figure = add(parent, "figure")
    caption = add(figure, "figcaption", None if chart.title == heading else chart.title)
    (_columns if chart.over_time else _bars)(figure, caption, chart)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _bars(figure: Element, caption: Element, chart: Chart) -> None:
    bars = chart.values[:MAX_BARS]
    if len(chart.values) > MAX_BARS:
        add(caption, "span", f" (the first {MAX_BARS})")
    svg = add(figure, "svg", viewBox=f"0 0 {_WIDTH} {_ROW * len(bars)}", role="img", aria_label=chart.title)
    # On a full scale, less than nothing is an empty bar. Elsewhere it is a fall, in another colour.
    sizes = [max(value, 0) if chart.full_scale else abs(value) for *_, value in bars]
    left, longest = 290, max(chart.full_scale, *sizes)
    for number, (label, _, value) in enumerate(bars):
        y, width = number * _ROW, sizes[number] / (longest or 1) * (_WIDTH - left - 120)
        add(add(svg, "text", _cut(label, 38), x=left - 10, y=y + 17, text_anchor="end"), "title", label)
        add(
            svg,
            "rect",
            x=left,
            y=y + 4,
            width=f"{max(width, 1):.1f}",
            height=_ROW - 8,
            fill=COLOURS[value < 0],
        )
        add(svg, "text", show(value, chart.unit), x=f"{left + width + 8:.1f}", y=y + 17)


def _columns(figure: Element, caption: Element, chart: Chart) -> None:
    totals: Counter[str] = Counter()
    for _, series, value in chart.values:
        totals[series] += value  # type: ignore[assignment]
    named = [series for series, total in totals.most_common(len(COLOURS) - 1) if total]
    colours = dict(zip(named, COLOURS, strict=False))
    stacks: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for period, series, value in chart.values:
        stacks[period][series if series in named else _OTHERS] += max(value, 0)
    if any(stack[_OTHERS] for stack in stacks.values()):
        colours[_OTHERS] = COLOURS[-1]
    periods = sorted(stacks)[-MAX_PERIODS:]
    if len(stacks) > MAX_PERIODS:
        add(caption, "span", f" (the last {MAX_PERIODS})")
    svg = add(figure, "svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT + 26}", role="img", aria_label=chart.title)
    tallest = max(sum(stacks[period].values()) for period in periods) or 1
    left, reach = 100, _HEIGHT - 12
    step = (_WIDTH - left - 40) / max(len(periods), 6)
    for share in (0, 1):
        y = _HEIGHT - share * reach
        add(svg, "line", x1=left, x2=_WIDTH, y1=y, y2=y)
        add(svg, "text", show(tallest * share, chart.unit), x=left - 8, y=y + 4, text_anchor="end")
    for number, period in enumerate(periods):
        x, top = left + (number + 0.1) * step, float(_HEIGHT)
        for series, colour in colours.items():
            if height := stacks[period][series] / tallest * reach:
                top -= height
                size = {"width": f"{step * 0.8:.1f}", "height": f"{height:.1f}"}
                bar = add(svg, "rect", x=f"{x:.1f}", y=f"{top:.1f}", fill=colour, **size)
                add(bar, "title", f"{period}, {series}: {show(stacks[period][series], chart.unit)}")
        if number % -(-len(periods) // 6) == 0:
            add(svg, "text", period, x=f"{x + step * 0.4:.1f}", y=_HEIGHT + 18, text_anchor="middle")
    legend = add(figure, "ul", class_="legend")
    for series, colour in colours.items():
        add(legend, "li", _cut(series, 80), style=f"border-color: {colour}")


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
