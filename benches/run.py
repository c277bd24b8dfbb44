"""The benchmark. Prints tables, and writes the same as JSON to build/bench.json. Linux only."""

import argparse
import importlib
import os
import platform
import re
import sys
from pathlib import Path

import paneproof as pp
from report import Report, target_table

ROOT = Path(__file__).parent.parent
PARTS = (
    "team",
    "reads",
    "watched",
    "forkless",
    "turns",
    "actions",
    "loops",
    "output",
    "hooks",
    "links",
    "footprint",
)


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="few rounds, as CI runs it")
    parser.add_argument("--judge", action="store_true", help="fail on a gross loss")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=PARTS)
    choice.add_argument("--write", action="store_true", help="renew docs/performance.md")
    given = parser.parse_args()
    for name in ("TMUX", "TMUX_PANE"):
        os.environ.pop(name, None)
    sys.path.append(str(ROOT / "tests/helpers"))

    report = Report(machine())
    for part in [given.only] if given.only else PARTS:
        importlib.import_module(part).run(report, given.short)
    print(report.everything())
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/bench.json").write_text(report.json())
    if given.write:
        pp.install_block(ROOT / "docs/performance.md", f"\n{report.page()}\n\n", marker="figures")
        (ROOT / "docs/performance.svg").write_text(report.chart(), "utf-8")
    if given.judge and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a") as file:
            print(target_table(report.targets), file=file)
    if given.judge and (losses := [it for it in report.targets if it.is_gross_loss]):
        sys.exit(f"These are far from their targets:\n{target_table(losses)}")


main()
