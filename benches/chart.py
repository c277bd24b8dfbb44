"""The sync loop's figures as an SVG chart."""

import math

from report import figure

COLUMNS = {
    "mean_ms": "Mean tick, ms",
    "p99_ms": "99th percentile, ms",
    "cpu_percent": "CPU with tmux, % of a core",
}
LABELS, COLUMN, AXIS, ROW = 300, 200, 150, 22
"""Widths and a height, in pixels."""


def text(x, y, words, more=""):
    return f'<text x="{x:.0f}" y="{y}"{more}>{words.replace("`", "")}</text>'


def panel(top, size, found):
    """A row for each contender and a column for each figure, on logarithmic axes."""
    right, bold = ' text-anchor="end"', ' font-weight="bold"'
    rows = {name: top + ROW * (number + 1) for number, name in enumerate(found)}
    bottom = top + ROW * len(rows) + 8
    yield text(LABELS - 14, top, size, right + bold)
    yield from (text(LABELS - 14, y, name, right) for name, y in rows.items())
    for number, (key, title) in enumerate(COLUMNS.items()):
        left = LABELS + COLUMN * number
        powers = {name: math.log10(it[key]) for name, it in found.items() if it[key] > 0}
        low, high = math.floor(min(powers.values())), math.floor(max(powers.values())) + 1
        step = AXIS / (high - low)
        yield text(left, top, title, bold)
        for power in range(low, high + 1):
            x = left + (power - low) * step
            yield f'<path d="M{x:.0f} {top + 8}V{bottom}" stroke="#e6eaef"/>'
            style = ' text-anchor="middle" font-size="10" fill="#656d76"'
            yield text(x, bottom + 12, f"{10**power:g}", style)
        for name, power in powers.items():
            x, y = left + (power - low) * step, rows[name]
            colour = "#0969da" if name.startswith("paneproof") else "#8c959f"
            yield f'<circle cx="{x:.0f}" cy="{y - 4}" r="5" fill="{colour}"/>'
            yield text(x + 9, y, figure(found[name][key]))


def chart(loops):
    title = "A 100 Hz sync loop on a server at work. Less is better; the axes are logarithmic."
    parts, top, width = [text(14, 22, title)], 52, LABELS + COLUMN * len(COLUMNS)
    for size, found in loops.items():
        parts += panel(top, size, found)
        top += ROW * len(found) + 52
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top - 20}" width="{width}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{top - 20}" fill="#fff"/>',
    ]
    return "\n".join([*opening, *parts, "</svg>\n"])
