"""The manual's examples run as pasted, and print what it says."""

import os
import re
import sys

import pytest

import paneproof as pp
import rig

PAGES = [rig.ROOT / "README.md", *sorted(rig.ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n((?:(?!```).)*)```\n(?:```text\n(.*?)```)?", re.DOTALL)
FUNCTIONS = 'python() { "$0" "$@"; }; paneproof() { python -m paneproof "$@"; }'
EXAMPLES = [
    pytest.param(*match.groups(), id=f"{page.name}-{number}")
    for page in PAGES
    for number, match in enumerate(EXAMPLE.finditer(page.read_text("utf-8")))
    if match[1] == "python" or match[3]
]


@pytest.mark.parametrize(("language", "code", "printed"), EXAMPLES)
def test_an_example_prints_what_follows_it(tmp_path, language, code, printed):
    shell = ["sh", "-ec", f"{FUNCTIONS}\n{code}", sys.executable]
    command = [sys.executable, "-c", code] if language == "python" else shell
    assert rig.output(command, cwd=tmp_path) == printed


def example(name):
    return rig.output([sys.executable, rig.ROOT / "docs/examples" / name]).splitlines()


def test_the_shutdown_example_leaves_the_user_the_leader_and_the_stranger():
    assert example("shutdown.py") == [
        "orchestrator: leader %1, status %2, workers %3 %4 %5",
        "orchestrator: %2 killed",
        "orchestrator: %3 killed",
        "replay: %4 refused",
        "replay: %5 killed",
        "replay: the debt for %4 stays: identity_changed",
        "left: %0 (no owner) %1 (team:a) %4 (no owner)",
    ]


def test_the_reattach_example_moves_the_status_and_renames_the_pane():
    assert example("reattach.py")[3:] == [
        "host: %0 is shown as tab-2",
        "  transfer from tab-1 to tab-2",
        "  tab-2 shows {'prompt': 'build it', 'from': 'builder'}",
        "  tab-2 shows {'prompt': 'test it', 'from': 'tester'}",
    ]


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES[1:])
    methods = [name for name in vars(pp.Tmux) if name[0] != "_"]
    assert [name for name in (*pp.__all__, *methods) if not re.search(rf"\b{name}\b", manual)] == []


def test_every_page_that_is_linked_exists():
    links = [
        (page, to) for page in PAGES for to in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    ]
    assert [to for page, to in links if not os.path.exists(page.parent / to)] == []


def test_each_guarantee_names_tests_that_exist():
    table = (rig.ROOT / "docs/guarantees.md").read_text().split("## ")[1]
    rows = [re.findall(r"`(test_\w+)`", row) for row in table.splitlines() if row.startswith("| ")]
    tests = "".join(path.read_text() for path in rig.ROOT.glob("tests/**/test_*.py"))
    assert len(rows) > 1
    assert all(rows[1:])
    assert [name for row in rows for name in row if f"def {name}(" not in tests] == []


def test_the_manual_has_the_reasons_and_codes_that_the_source_has():
    def words(pattern, files):
        texts = (it.read_text() for it in rig.ROOT.glob(files))
        return {word for text in texts for word in re.findall(pattern, text, re.DOTALL)}

    tables = words(r"fn (?:code|reason)\(.*?\n    }", "rust/core/src/[fkp]*/*.rs")
    tables |= words(r"fn code\(.*?\n    }", "rust/core/src/fault.rs")
    found = {word for table in tables for word in re.findall(r'"(\w+)"', table)}
    for pattern in r'(?:\bcode = |reason = |Unavailable\()"(\w+)"', r'Debt\(number, [^\n]*"(\w+)"':
        found |= words(pattern, "python/paneproof/**/*.py")
    # The caller gets its own exception for the first, and a replay leaves the second out.
    found -= {"interrupted", "withdrawn"}
    page = (rig.ROOT / "docs/panes.md").read_text().partition("## Reasons")[2]
    rows = re.findall(r"(?m)^\| .*", page)
    listed = {word for row in rows for word in re.findall(r"`([a-z_]+)`", row)}
    assert listed == found - {"refused"}


def test_the_paths_that_the_design_names_exist():
    text = "".join(
        (rig.ROOT / f"docs/{it}.md").read_text() for it in ("design", "safety", "formats")
    )
    folders = ".", "rust/core/src", "python/paneproof", "python/paneproof/_agents"
    paths = re.findall(r"`(\w+/[\w/]+\.(?:py|rs))`", text)
    assert len(paths) > 20
    assert [it for it in paths if not any((rig.ROOT / at / it).exists() for at in folders)] == []
