"""A bar chart of throughput, as SVG."""

from html import escape

_WIDTH, _LABELS, _BARS, _ROW = 760, 230, 400, 50
_SERIES = (("collector-svc", "#1f6feb"), ("Collector", "#8b949e"))


def throughput_chart(cases: list[tuple[str, float, float]]) -> str:
    """Each case has a scale of its own, since the cases differ tenfold."""
    height = 50 + _ROW * len(cases)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
        '<text x="10" y="24" font-weight="bold">Spans per CPU-second; each pair has its own scale</text>',
    ]
    for row, (label, *rates) in enumerate(cases):
        top = 44 + _ROW * row
        parts.append(f'<text x="10" y="{top + 23}">{escape(label)}</text>')
        for bar, (rate, (name, colour)) in enumerate(zip(rates, _SERIES, strict=True)):
            width, y = round(_BARS * rate / max(rates)), top + 19 * bar
            parts.append(f'<rect x="{_LABELS}" y="{y}" width="{width}" height="17" fill="{colour}"/>')
            parts.append(f'<text x="{_LABELS + width + 6}" y="{y + 13}">{rate:,.0f} {name}</text>')
    return "\n".join([*parts, "</svg>\n"])
