"""Draws the sync loop's figures as an SVG bar chart."""

from report import HEADLINE_SIZE, compared, figure

PANELS = {
    "mean_ms": ("Time for one tick", " ms"),
    "cpu_percent": ("CPU of the loop and tmux, as a share of one core", "%"),
}
WIDTH, LABELS, LONGEST_BAR, ROW = 640, 140, 410, 26
"""Sizes in pixels."""


def text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}"{style}>{words}</text>'


def panel(top, title, unit, values):
    """Yield one bar for each contender, on a linear scale that starts at zero."""
    yield text(16, top, title, ' font-weight="bold"')
    for row, (name, value) in enumerate(values.items(), 1):
        y, length = top + ROW * row, max(value / max(values.values()) * LONGEST_BAR, 1)
        colour = "#0969da" if name == "paneproof" else "#8c959f"
        yield text(LABELS - 10, y, name, ' text-anchor="end"')
        yield f'<rect x="{LABELS}" y="{y - 14}" width="{length:.1f}" height="18" fill="{colour}"/>'
        yield text(LABELS + length + 6, y, figure(value) + unit)


def chart(loops):
    contenders = compared(loops)
    title = f"A sync loop on a busy server of {HEADLINE_SIZE}. Shorter bars are better."
    parts, top = [text(16, 26, title, ' fill="#59636e"')], 60
    for key, (heading, unit) in PANELS.items():
        parts += panel(top, heading, unit, {name: it[key] for name, it in contenders.items()})
        top += ROW * len(contenders) + 40
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top - 20}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="14" fill="#1f2328">',
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
    ]
    return "\n".join([*opening, *parts, "</svg>\n"])
