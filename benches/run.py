"""Run the benchmarks, print their tables, and write them to build/bench.json. Linux only."""

import argparse
import dataclasses
import importlib
import json
import os
import platform
import re
import sys
from pathlib import Path

import paneproof as pp
from chart import chart
from report import Report, paragraphs, target_table

ROOT = Path(__file__).parent.parent
SECTIONS = {
    "sync": ("sync_loop", "following", "idle"),
    "team": ("team",),
    "calls": ("watched", "forkless"),
    "others": ("reads", "turns", "actions", "output", "hooks", "links", "footprint"),
}
"""The sections of docs/performance.md, and the modules that measure each."""


def machine():
    import libtmux
    import psutil

    import rig

    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    return (
        f"{processor or platform.machine()}, {os.cpu_count()} cores; "
        f"Linux {platform.release().split('-')[0]}, {rig.output(['tmux', '-V']).strip()}, "
        f"CPython {platform.python_version()}, libtmux {libtmux.__version__}, "
        f"psutil {psutil.__version__}."
    )


def write(section, report):
    text = f"\n{report.page()}\n\n"
    pp.install_block(ROOT / "docs/performance.md", text, marker=f"figures-{section}")
    if headline := report.headline():
        pp.install_block(ROOT / "README.md", headline, marker=f"headline-{section}")
    if report.loops:
        (ROOT / "docs/performance.svg").write_text(chart(report.loops), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="few rounds, as CI runs it")
    parser.add_argument("--judge", action="store_true", help="fail on a gross loss")
    parser.add_argument(
        "--only",
        type=lambda names: set(names.split(",")),
        default=set(SECTIONS),
        help=f"some of the sections {','.join(SECTIONS)}; or, without --write, of their modules",
    )
    parser.add_argument("--write", action="store_true", help="renew the figures in the manual")
    given = parser.parse_args()
    modules = () if given.write else (part for parts in SECTIONS.values() for part in parts)
    if unknown := given.only - {*SECTIONS, *modules}:
        parser.error(f"there is no section {unknown.pop()!r}")
    if given.write and given.short:
        parser.error("the short form has too few rounds to publish")
    for name in ("TMUX", "TMUX_PANE"):
        os.environ.pop(name, None)
    sys.path.append(str(ROOT / "tests/helpers"))

    reports = {}
    for section, parts in SECTIONS.items():
        if not (parts := [it for it in parts if given.only & {section, it}]):
            continue
        report = reports[section] = Report(machine())
        for part in parts:
            importlib.import_module(part).run(report, given.short)
        print(paragraphs(f"## {section}", report.page(), report.details()), end="\n\n", flush=True)
        if given.write:
            write(section, report)
    (ROOT / "build").mkdir(exist_ok=True)
    results = {section: dataclasses.asdict(report) for section, report in reports.items()}
    (ROOT / "build/bench.json").write_text(json.dumps(results, indent=1))
    targets = [target for report in reports.values() for target in report.targets]
    if given.judge and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a") as file:
            print(target_table(targets), file=file)
    if given.judge and (losses := [it for it in targets if it.is_gross_loss]):
        sys.exit(f"These are far from their targets:\n{target_table(losses)}")


main()
