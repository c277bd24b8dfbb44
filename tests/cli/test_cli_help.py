"""The help: every command explains itself, and its examples work."""

import inspect
import os
import re
import shlex

import click
import pytest

import paneproof as pp
import rig
from paneproof.cli import main


def commands(command=main, path=()):
    yield path, command
    if isinstance(command, click.Group):
        ctx = click.Context(command)
        for name in command.list_commands(ctx):
            yield from commands(command.get_command(ctx, name), (*path, name))


COMMANDS = {" ".join(path): command for path, command in commands()}


def examples(name):
    """The words of each example after `paneproof`, without any redirection."""
    block = inspect.cleandoc(COMMANDS[name].help).partition("\b\n")[2].replace("\\\n", "")
    lines = [shlex.split(line.partition(" > ")[0]) for line in block.splitlines()]
    assert {words[0] for words in lines} == {"paneproof"}
    return [words[1:] for words in lines]


def test_each_command_has_a_whole_summary_help_for_each_option_and_an_example(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name, command in COMMANDS.items():
        text = run(*name.split(), "--help")
        assert max(map(len, text.splitlines())) <= 80, name
        assert [
            it.name for it in command.params if isinstance(it, click.Option) and not it.help
        ] == []
        assert all(" ".join(words).startswith(name) for words in examples(name)), name
        # click gives two parameters with the same name one value.
        assert len({it.name for it in command.params}) == len(command.params), name
        assert re.fullmatch(r"[A-Z].*[^.]\.", command.short_help), name
        if name:
            *group, last = name.split()
            listing = " ".join(run(*group, "--help").split())
            assert f" {last} {command.short_help}" in listing


def test_the_commands_are_grouped_by_task_and_none_is_left_out(run):
    sections = dict(re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", run("--help") + "\n"))
    assert re.findall(r"(?m)^  (\w+)", sections["Kill and clean up"]) == [
        "kill",
        "teardown",
        "debt",
    ]
    assert run(status=2) == run("--help")
    modules = {inspect.getmodule(it.callback) for name, it in COMMANDS.items() if name}
    defined = {command.name for module in modules for command in module.COMMANDS}
    assert defined == {name for name in COMMANDS if name and " " not in name}


ONLY_PARSED = re.compile(
    r"start |ensure reviewer"  # These need a real agent.
    r"|attach|watch|whoami|serve$|read .*--follow|demo"  # These have tests with a process each.
    r"|reply"  # The id of the request is made up.
)
DEBT = ["debt add builder --ledger cleanup.db"]
TERMINAL = ["""status sync --follower statuses.db '[{"id":"pty1","exported":"a","shown":"a"}]'"""]
BEFORE = {
    "debt forget": DEBT,
    "debt finalize": DEBT,
    "status wait": ["""status post tab-1 '{"state": "idle"}' --follower statuses.db"""],
    "status transfer": TERMINAL,
    "status explain": TERMINAL,
    "steer": ["ask reviewer stall --no-wait"],
    "turn": ["ask reviewer hello --no-wait"],
    "wait": ["respawn builder -- sh -c 'echo passed; read line'"],
}
"""What must have happened for a command's examples to make sense."""


def parse(words):
    """Parse a command line as the real command does, which also looks for its panes."""
    ctx = main.make_context("paneproof", [*words])
    while isinstance(ctx.command, click.Group):
        name, command, words = ctx.command.resolve_command(ctx, words)
        ctx = command.make_context(name, [*words], parent=ctx)


@pytest.mark.parametrize("name", COMMANDS, ids=lambda name: name or "main")
def test_each_example_works(name, run, default, request, monkeypatch):
    for variable in "CLAUDE_CONFIG_DIR", "CODEX_HOME":
        monkeypatch.delenv(variable, raising=False)
    before = [shlex.split(line) for line in BEFORE.get(name, ())]
    mentioned = {word for words in before + examples(name) for word in words}
    tmux = pp.Tmux(default.socket, config_file=os.devnull)
    if "builder" in mentioned and name not in ("", "ensure"):
        tmux.ensure("builder", ["bash", "--norc"])
    if "reviewer" in mentioned and name in ("attach", "reply", "teardown"):
        tmux.ensure("reviewer", rig.SLEEP)
    elif "reviewer" in mentioned and name not in ("start", "ensure"):
        request.getfixturevalue("agent")
    for words in before:
        run(*words)
    for words in examples(name):
        if ONLY_PARSED.match(" ".join(words)) or "--exit" in words:
            parse(words)
        else:
            run(*words)


def test_a_shell_completes_commands_and_options(run, monkeypatch):
    assert "_PANEPROOF_COMPLETE=bash_complete" in run("completion", "bash")
    monkeypatch.setenv("_PANEPROOF_COMPLETE", "bash_complete")
    for words, completed in (
        ("paneproof resp", "respawn"),
        ("paneproof read --fol", "--follow"),
        ("paneproof -L work kill builder --allow", "--allow-self"),
        ("paneproof ensure builder --remain", "--remain-on-exit"),
        ("paneproof debt rep", "replay"),
    ):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert run() == f"plain,{completed}"


def test_the_demo_tells_what_happened(run):
    by_hand, refused, right, turn, speeds = run("demo").split("\n\n")[1:6]
    assert by_hand.endswith("their job was killed by mistake.")
    assert "raises IdentityChanged" in refused
    assert refused.endswith("their job is still running.")
    assert ("says: killed" in right, right.endswith("gone.")) == (True, True)
    assert turn.endswith("it answers: All 42 tests pass.")
    assert speeds.count("µs") == 4
