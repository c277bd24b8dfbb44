"""The benchmark's results as Markdown."""

import dataclasses
import textwrap

from timing import Target

HEADLINE_SIZE = "100 panes"
HEADLINE_LOOPS = {
    "paneproof": "paneproof, `sync(block=False)` and `prove_many`",
    "Control mode": "control mode",
    "subprocess": "a fork on every tick",
    "libtmux": "libtmux",
}
"""The loops that the README and the chart compare, each with its label in the full results."""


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


def columns(title, found, headings):
    """A table with a row for each contender. `headings` has a heading for each figure to show."""
    rows = [[name, *(figure(it[key]) for key in headings)] for name, it in found.items()]
    return table([title, *headings.values()], rows)


def loop_table(size, found):
    costs = {
        "mean_ms": "Mean tick, ms",
        "p99_ms": "99th percentile, ms",
        "cpu_percent": "CPU, % of a core",
        "tmux_percent": "Of that, tmux",
    }
    delays = {
        "hertz": "Ticks a second",
        "proof_behind_ms": "Stalest proof, ms",
        "view_behind_ms": "Stalest event or key, ms",
    }
    return paragraphs(
        columns(f"Cost with {size}", found, costs), columns(f"Delay with {size}", found, delays)
    )


def team_table(place, found):
    headings = {
        "start_cpu_s": "CPU of the starts, s",
        "wall_s": "Time, s",
        "cpu_s": "CPU, s",
        "started": "Forks",
        "delay_ms": "Delay, ms",
    }
    return columns(f"Twenty agents, {place}", found, headings)


def compared(loops):
    """Return the figures of the loops that the README and the chart compare."""
    return {name: loops[HEADLINE_SIZE][label] for name, label in HEADLINE_LOOPS.items()}


def by_size(title, sizes, cell=figure):
    """A table with a column for each number of panes."""
    names = next(iter(sizes.values()), ())
    rows = [[name, *(cell(found[name]) for found in sizes.values())] for name in names]
    return table([title, *sizes], rows)


def paragraphs(*parts):
    return "\n\n".join(filter(None, parts))


@dataclasses.dataclass
class Report:
    """One section's results. `page` goes in the manual, and `details` is only printed."""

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
        targets = self.targets + self.lesser_targets
        missed = [it for it in targets if not it.is_met]
        # The sync loop's targets are all shown, because CI reads the published ratios.
        shown = self.targets if self.loops else []
        return paragraphs(
            self.machine,
            *(loop_table(size, found) for size, found in self.loops.items()),
            by_size("An idle server, % of a core", self.idle),
            *(team_table(place, found) for place, found in self.team.items()),
            by_size("One call, back to back, µs", self.calls, lambda it: figure(it["median_us"])),
            table(["Also measured", ""], self.facts.items(), "---"),
            f"Targets missed: {len(missed)} of {len(targets)}.",
            target_table(shown + [it for it in missed if it not in shown]),
        )

    def headline(self):
        """Return the README's sentences about this section, or nothing if it has none."""
        if self.loops:
            ours, control, forks, libtmux = compared(self.loops).values()
            words = (
                f"On a busy server of {HEADLINE_SIZE}, a tick that proves 100 pins takes "
                f"{figure(ours['mean_ms'])} ms. It takes {figure(control['mean_ms'])} ms with "
                f"tmux's control mode, {figure(forks['mean_ms'])} ms with `subprocess`, and "
                f"{figure(libtmux['mean_ms'])} ms with libtmux."
            )
        elif self.calls:
            ours, theirs = (
                figure(self.calls[HEADLINE_SIZE][name]["median_us"] / 1000)
                for name in ("dropin.run", "subprocess.run")
            )
            words = (
                f"With the drop-in, capturing one of {HEADLINE_SIZE} takes {ours} ms, "
                f"against {theirs} ms with `subprocess`."
            )
        else:
            return ""
        return textwrap.fill(words, 100)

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
