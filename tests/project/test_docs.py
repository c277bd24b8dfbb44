"""The manual's examples run as pasted, print what it says, and clean up. Its facts match the code.

An example is a `python` or `sh` block, followed by a `text` block with what it prints. A `python`
block whose first line is `# NAME.py` is a file, and the `sh` examples that come next run it.
"""

import os
import re
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

import rig
from paneproof.testing import stand_in

DOCS = rig.ROOT / "docs"
PAGES = [rig.ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"(?s)```(python|sh)\n((?:(?!```).)*)```\n(?:```text\n(.*?)```)?")
# This takes the place of `["claude"]` in the guide to a real agent.
AGENT = stand_in({"Say hello": "answer Hello.", "Say goodbye": "answer Goodbye."})
PROGRAMS = {
    "python": f'exec {shlex.quote(sys.executable)} "$@"',
    "paneproof": f'exec {shlex.join(rig.PANEPROOF)} "$@"',
    # The other host is this one.
    "ssh": 'shift; exec "$@"',
}


class Example(NamedTuple):
    files: dict
    script: str
    printed: str


def examples_on(page):
    examples, is_file = [], False
    for language, code, printed in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            name = is_file = re.match(r"# (\w+\.py)\n", code)
            files = {name[1] if name else "example.py": code.replace('["claude"]', repr(AGENT))}
            examples.append(Example(files, "" if name else "python example.py", printed))
        elif printed:
            files, script, earlier = examples.pop() if is_file else ({}, "", "")
            examples.append(Example(files, script + code, earlier + printed))
    return examples


EXAMPLES = {
    f"{page.relative_to(rig.ROOT)}-{number}": example
    for page in PAGES
    for number, example in enumerate(examples_on(page), 1)
}


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs an example in a new directory, and checks its output and the files that it leaves."""
    (programs := tmp_path / "bin").mkdir()
    for name, line in PROGRAMS.items():
        (programs / name).write_text(f"#!/bin/sh\n{line}\n")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def check(name):
        files, script, expected = EXAMPLES[name]
        assert script, f"nothing runs the file in {name}"
        directory = Path(tempfile.mkdtemp(dir=tmp_path))
        for file, code in files.items():
            (directory / file).write_text(code)
        printed = rig.output(["sh", "-ec", script], cwd=directory)
        assert re.sub(r"%\d+", "%0", printed) == re.sub(r"%\d+", "%0", expected), name
        assert {*os.listdir(directory)} == {*files}, name

    return check


@pytest.fixture
def example_server(idle):
    """Runs a tmux command on the server that the examples use."""
    (sockets := idle.folder / f"tmux-{os.getuid()}").mkdir(mode=0o700, exist_ok=True)
    return lambda *words: idle("-S", sockets / "example", *words, check=False)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_with_no_server_and_leaves_no_pane(check, example_server, name):
    check(name)
    assert example_server("list-panes", "-a") == ""


@pytest.mark.long
def test_the_examples_run_side_by_side_on_a_server_that_is_in_use(check, example_server):
    example_server("new-session", "-d", "-s", "paneproof", *rig.SLEEP)
    before = example_server("list-panes", "-aF#D #{pane_pid}")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, reversed(EXAMPLES)))
    assert example_server("list-panes", "-aF#D #{pane_pid}") == before != ""


def output_of(name):
    return rig.output([sys.executable, DOCS / "examples" / name]).splitlines()


def test_the_shutdown_example_leaves_the_user_the_leader_and_the_stranger():
    assert output_of("shutdown.py") == [
        "orchestrator: leader %1, status %2, workers %3 %4 %5",
        "orchestrator: %2 killed",
        "orchestrator: %3 killed",
        "replay: %4 refused",
        "replay: %5 killed",
        "replay: the debt for %4 stays: identity_changed",
        "left: %0 (no owner) %1 (team:a) %4 (no owner)",
    ]


def test_the_reattach_example_moves_the_status_and_renames_the_pane():
    assert output_of("reattach.py")[3:] == [
        "host: %0 is shown as tab-2",
        "  transfer from tab-1 to tab-2",
        "  tab-2 shows {'prompt': 'build it', 'from': 'builder'}",
        "  tab-2 shows {'prompt': 'test it', 'from': 'tester'}",
    ]


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    def exists(page, path, anchor):
        if not (target := page.parent / path if path else page).exists():
            return False
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else ()
        return not anchor or anchor in {
            re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
        }

    link = re.compile(r"\]\(([^)#]*)#?([^)]*)\)")
    links = [(page, *to) for page in PAGES for to in link.findall(page.read_text("utf-8"))]
    assert len(links) > 100
    assert [it for it in links if not exists(*it)] == []


def source_of_tests():
    return "".join(path.read_text("utf-8") for path in rig.ROOT.glob("tests/**/test_*.py"))


def test_each_guarantee_names_tests_that_exist():
    section = (DOCS / "guarantees.md").read_text().split("\n## ")[1]
    guarantees = [re.findall(r"`(test_\w+)`", it) for it in section.split("\n- ")[1:]]
    tests = source_of_tests()
    assert len(guarantees) > 1
    assert all(guarantees)
    assert [name for names in guarantees for name in names if f"def {name}(" not in tests] == []


def test_each_command_in_the_evidence_sets_a_variable_that_its_test_reads():
    commands = re.findall(r"(?m)^(\w+)=.*-k (\w+)", (DOCS / "guarantees.md").read_text())
    files = [path.read_text("utf-8") for path in rig.ROOT.glob("tests/**/test_*.py")]
    assert commands
    for variable, test in commands:
        assert any(f"def {test}" in it and f'"{variable}"' in it for it in files), (variable, test)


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
    first_cells = re.findall(r"(?m)^\| [^|]*", (DOCS / "reference/errors.md").read_text())
    listed = {word for cell in first_cells for word in re.findall(r"`([a-z_]+)`", cell)}
    assert listed == found - {"refused"}


def test_the_manual_lists_the_commands_flags_and_options_that_the_core_allows():
    source = (rig.ROOT / "rust/core/src/panes/command.rs").read_text()
    allowed = re.findall(r'allow\("(.*?)", ".*?", "(.*?)"\)', source)
    options = re.search(r'(?s)OPTIONS: &str = "(.*?)"', source)[1].replace("\\", "").split()

    page = (DOCS / "reference/tmux-commands.md").read_text()
    listed = {
        name: {*re.findall(r"-(\w)", plain), *(f"{it}:" for it in re.findall(r"-(\w)", valued))}
        for name, plain, valued in re.findall(r"(?m)^\| `(.*?)` \|(.*?)\|(.*?)\|", page)
    }
    assert listed == {name: {*re.findall(r"\w:?", flags)} for name, flags in allowed} != {}
    assert re.findall(r"`(.*?)`", page.rpartition("\n\n")[2]) == options


def test_the_paths_that_the_design_names_exist():
    text = "".join((DOCS / f"{it}.md").read_text() for it in ("design", "safety", "formats"))
    roots = ".", "rust/core/src", "python/paneproof", "python/paneproof/_agents"
    paths = re.findall(r"`(\w+/[\w/]+\.(?:py|rs))`", text)
    assert len(paths) > 20
    assert [it for it in paths if not any((rig.ROOT / at / it).exists() for at in roots)] == []
