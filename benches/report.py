"""The benchmark's results as Markdown."""

import dataclasses

from timing import Target


def figure(number):
    return "" if number is None else f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def table(headings, rows, align="--:"):
    """A Markdown table, or nothing if there are no rows."""
    lines = [headings, ["---"] + [align] * (len(headings) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if lines[2:] else ""


def target_table(targets):
    def row(it):
        goal = f"{'≤' if it.is_ceiling else '≥'} {it.goal:,}"
        return it.name, figure(it.measured), goal, "met" if it.is_met else "**missed**"

    return table(["Ratio or figure", "Measured", "Target", ""], map(row, targets))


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


def by_size(title, sizes, cell=figure):
    """A table with a column for each number of panes."""
    names = next(iter(sizes.values()), ())
    rows = [[name, *(cell(found[name]) for found in sizes.values())] for name in names]
    return table([title, *sizes], rows)


def paragraphs(*parts):
    return "\n\n".join(filter(None, parts))


@dataclasses.dataclass
class Report:
    """One section's results. `page` is what the manual shows, and `details` is only printed."""

    machine: str
    loops: dict = dataclasses.field(default_factory=dict)
    idle: dict = dataclasses.field(default_factory=dict)
    team: dict = dataclasses.field(default_factory=dict)
    reads: dict = dataclasses.field(default_factory=dict)
    calls: dict = dataclasses.field(default_factory=dict)
    targets: list[Target] = dataclasses.field(default_factory=list)
    facts: dict = dataclasses.field(default_factory=dict)
    timings: dict = dataclasses.field(default_factory=dict)
    lesser_targets: list[Target] = dataclasses.field(default_factory=list)
    lesser_facts: dict = dataclasses.field(default_factory=dict)

    def page(self):
        headings = "The whole loop", "Starts' CPU, s", "Wall, s", "CPU, s", "Tasks", "Delay, ms"
        jobs = [
            [f"{name}, {at}", *map(figure, it.values())]
            for at, each in self.team.items()
            for name, it in each.items()
        ]
        targets = self.targets + self.lesser_targets
        missed = [it for it in targets if not it.is_met]
        # The sync loop's targets are all shown, because CI reads the published ratios.
        shown = self.targets if self.loops else []
        return paragraphs(
            self.machine,
            *(loop_table(size, found) for size, found in self.loops.items()),
            by_size("An idle server, % of a core", self.idle),
            table(headings, jobs),
            by_size("One call, back to back, µs", self.calls, lambda it: figure(it["median_us"])),
            table(["Also measured", ""], self.facts.items(), "---"),
            f"Targets missed: {len(missed)} of {len(targets)}.",
            target_table(shown + [it for it in missed if it not in shown]),
        )

    def details(self):
        timings = [
            [f"{what}: {name}", figure(it["median_us"]), figure(it["p99_us"])]
            for what, each in (self.reads | self.timings).items()
            for name, it in each.items()
        ]
        return paragraphs(
            table(["µs", "Median", "99th percentile"], timings),
            target_table(self.lesser_targets + self.targets),
            table(["Also measured", ""], self.lesser_facts.items(), "---"),
        )
