"""The benchmark's results as Markdown, JSON and a chart."""

import dataclasses
import json
import math

SERIES = {
    "libtmux": "#9a6700",
    "fork and psutil": "#cf222e",
    "fork": "#6e7781",
    "snapshot": "#8250df",
    "prove": "#0969da",
    "quiet sync": "#1a7f37",
}
SIZES = "10 panes", "100 panes", "1,000 panes"


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def table(headings, rows, align="--:"):
    lines = [headings, ["---"] + [align] * (len(headings) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def times(result):
    return f"{figure(result['median_us'])} ({figure(result['p99_us'])})"


@dataclasses.dataclass
class Report:
    machine: str
    reads: dict = dataclasses.field(default_factory=dict)
    others: dict = dataclasses.field(default_factory=dict)
    targets: list = dataclasses.field(default_factory=list)
    facts: dict = dataclasses.field(default_factory=dict)

    def json(self):
        return json.dumps(dataclasses.asdict(self), indent=1)

    def markdown(self):
        names = next(iter(self.reads.values()), ())
        reads = [[name, *(times(size[name]) for size in self.reads.values())] for name in names]
        others = [
            [f"{what}: {name}", times(it)]
            for what, each in self.others.items()
            for name, it in each.items()
        ]
        targets = [
            [
                t.name,
                figure(t.measured),
                f"{'≤' if t.is_ceiling else '≥'} {t.goal:,}",
                "met" if t.is_met else "**missed**",
            ]
            for t in self.targets
        ]
        return "\n\n".join(
            [
                self.machine,
                table(["Median µs (99th percentile)", *self.reads], reads),
                table(["Median µs (99th percentile)", ""], others),
                table(["Ratio", "Measured", "Target", ""], targets),
                table(["Also measured", ""], list(self.facts.items()), "---"),
            ]
        )

    def chart(self):
        """Cost against pane count, both on a logarithmic scale."""

        def height(microseconds):
            return round(330 - 42 * (math.log10(microseconds) + 1), 1)

        parts = ['<rect width="720" height="370" fill="#fff"/>']
        parts.append('<text x="70" y="20" font-weight="bold">Median time of one call</text>')
        for power, label in enumerate(
            ["0.1 µs", "1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms", "1 s"], -1
        ):
            y = height(10**power)
            parts.append(f'<path d="M70 {y}H550" stroke="#e1e4e8"/>')
            parts.append(f'<text x="62" y="{y + 4}" text-anchor="end">{label}</text>')
        columns = dict(zip(SIZES, (90, 310, 530), strict=True))
        parts += [
            f'<text x="{x}" y="354" text-anchor="middle">{size}</text>'
            for size, x in columns.items()
        ]
        label_y = 0
        for name, colour in SERIES.items():
            points = [
                (x, height(self.reads[size][name]["median_us"])) for size, x in columns.items()
            ]
            is_ours = name in ("snapshot", "prove", "quiet sync")
            style = 'stroke-width="2.5"' if is_ours else 'stroke-width="1.5" stroke-dasharray="5 3"'
            line = " ".join(f"{x},{y}" for x, y in points)
            parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" {style}/>')
            parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in points]
            label_y = max(label_y + 15, points[-1][1] + 4)
            parts.append(
                f'<text x="558" y="{label_y}" fill="{colour}">{"paneproof " * is_ours}{name}</text>'
            )
        svg = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 370" width="720"'
        return "\n".join([f'{svg} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])
