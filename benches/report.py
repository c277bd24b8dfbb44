"""The benchmark's results as Markdown, JSON and a chart."""

import dataclasses
import json

from timing import Target


def figure(number):
    return "" if number is None else f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def table(headings, rows, align="--:"):
    lines = [headings, ["---"] + [align] * (len(headings) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def target_table(targets):
    def row(it):
        goal = f"{'≤' if it.is_ceiling else '≥'} {it.goal:,}"
        return it.name, figure(it.measured), goal, "met" if it.is_met else "**missed**"

    return table(["Ratio", "Measured", "Target", ""], map(row, targets))


def loop_table(size, found):
    headings = [
        f"The sync loop, {size}",
        "Mean tick, ms",
        "99th percentile, ms",
        "CPU, % of a core",
        "Of that, tmux",
        "Ticks a second",
        "Stalest proof, ms",
        "Stalest event or key, ms",
    ]
    return table(headings, [[name, *map(figure, it.values())] for name, it in found.items()])


@dataclasses.dataclass
class Report:
    """The manual shows `team`, `calls` and `facts`. Targets and the rest are only printed."""

    machine: str
    team: dict = dataclasses.field(default_factory=dict)
    reads: dict = dataclasses.field(default_factory=dict)
    calls: dict = dataclasses.field(default_factory=dict)
    targets: list[Target] = dataclasses.field(default_factory=list)
    facts: dict = dataclasses.field(default_factory=dict)
    timings: dict = dataclasses.field(default_factory=dict)
    lesser_targets: list[Target] = dataclasses.field(default_factory=list)
    lesser_facts: dict = dataclasses.field(default_factory=dict)

    def json(self):
        return json.dumps(dataclasses.asdict(self), indent=1)

    def jobs(self):
        return [
            (f"{name}, {at}", it) for at, each in self.team.items() for name, it in each.items()
        ]

    def page(self):
        headings = "The whole loop", "Wall, s", "CPU, s", "Tasks started", "Delay, ms"
        jobs = [[name, *map(figure, it.values())] for name, it in self.jobs()]
        reads = [
            [name, *(figure(size[name]["median_us"]) for size in self.calls.values())]
            for name in next(iter(self.calls.values()), ())
        ]
        parts = [
            self.machine,
            table(headings, jobs),
            table(["One call, back to back, µs", *self.calls], reads),
            table(["Also measured", ""], self.facts.items(), "---"),
        ]
        return "\n\n".join(parts)

    def everything(self):
        timings = [
            [f"{what}: {name}", figure(it["median_us"]), figure(it["p99_us"])]
            for what, each in (self.reads | self.timings).items()
            for name, it in each.items()
        ]
        parts = [
            table(["µs", "Median", "99th percentile"], timings),
            target_table(self.lesser_targets),
            target_table(self.targets),
            table(["Also measured", ""], self.lesser_facts.items(), "---"),
        ]
        return "\n\n".join([*parts, self.page()])

    def chart(self):
        """A bar for the CPU of each way to do the whole loop."""
        most, title = (
            max(it["cpu_s"] for _, it in self.jobs()),
            "20 agents, 200 prompts: CPU seconds",
        )
        height = 50 + 28 * len(self.jobs())
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {height}" width="720"'
            ' font-family="sans-serif" font-size="13">',
            f'<rect width="720" height="{height}" fill="#fff"/>',
            f'<text x="210" y="22" font-weight="bold">{title} of everything</text>',
        ]
        for number, (name, it) in enumerate(self.jobs()):
            y, width = 38 + 28 * number, round(450 * it["cpu_s"] / most)
            colour = "#0969da" if name.startswith("paneproof") else "#8c959f"
            parts += [
                f'<text x="202" y="{y + 15}" text-anchor="end">{name}</text>',
                f'<rect x="210" y="{y}" width="{width}" height="20" fill="{colour}"/>',
                f'<text x="{216 + width}" y="{y + 15}">{figure(it["cpu_s"])}</text>',
            ]
        return "\n".join([*parts, "</svg>\n"])
