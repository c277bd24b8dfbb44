"""Asking an agent, and replying to it."""

import errno
import shlex
import types

import pytest

import paneproof as pp
from paneproof._agents.helper import directories
from paneproof._backend.waiting import Deadline
from paneproof.cli import requests, turns
from paneproof.cli.server import ServerOptions
from paneproof.testing import stand_in


def test_an_agent_is_driven_by_its_key(run, default):
    run("ensure", "--no-direct", "reviewer", "--", *stand_in())
    assert run("ask", "reviewer", "answer Fine.") == "Fine."
    said = run("ask", "reviewer", "ask make\nanswer Made.", status=7)
    request = said.split()[2]
    assert said == f"paneproof: needs_input\t{request} permission Bash make"
    row = run("ls").splitlines()[1].split("\t")
    assert (row[6], *row[9:11]) == ("reviewer", "needs_input", f"{request} permission Bash make")
    assert "driven through its screen, since it was not started with one" in run("doctor")
    assert "is asking something else" in run("reply", "reviewer", "0" * 16, "--allow", status=4)
    assert "takes --allow" in run("reply", "reviewer", request, "--choice", "Yes", status=2)
    assert run("reply", "reviewer", request, "--allow") == run("turn", "reviewer") == "Made."
    assert "is not asking anything" in run("reply", "reviewer", request, "--allow", status=4)
    assert "killed" in run("kill", "reviewer")


def test_a_question_has_its_text_and_takes_only_an_answer(run, agent):
    said = run("ask", "reviewer", "question Which one? | Red | Blue", status=7)
    id = said.split()[2]
    assert said.split("\t")[1:] == [f"{id} question AskUserQuestion Red / Blue", "Which one?"]
    assert "takes --choice" in run("reply", "reviewer", id, "--allow", status=2)
    assert "'Red', 'Blue'" in run("reply", "reviewer", id, "--choice", "red", status=2)
    assert run("reply", "reviewer", id, "--answer", "Green") == "Green"


@pytest.mark.parametrize("ending", ["", "| cat", "2>/dev/null"])
def test_a_terminal_shows_the_answer_once(agent, on_terminal, ending):
    assert on_terminal(f"paneproof ask reviewer 'answer One.\nTwo.' {ending}") == "One.\nTwo."


def test_a_terminal_shows_a_question_and_a_reply_that_works(
    run, default, agent, on_terminal, monkeypatch
):
    monkeypatch.delenv("TMUX")
    shown = on_terminal(f"paneproof ask {agent.pin} 'question Which one? | Red | Blue'", status=7)
    *lines, reply = shown.splitlines()
    assert lines == [
        "[AskUserQuestion]",
        "paneproof: The agent in %1 asks a question.",
        "  Question: Which one?",
        "  Choices: Red",
        "           Blue",
    ]
    assert run(*shlex.split(reply.replace("TEXT", "Blue").partition("paneproof")[2])) == "Blue"


@pytest.mark.parametrize("streams", [True, False])
def test_text_before_a_tool_is_shown_and_the_last_text_only_if_it_streams(capfd, streams):
    """The stand-in says nothing before its answer, so these steps are made up."""
    steps = [
        pp.Progress("text", "I will \x1b[2J"),
        pp.Progress("text", "look."),
        pp.Progress("tool", tool="Bash"),
        pp.Progress("tool_done", tool="Bash"),
        pp.Progress("text", "Done."),
    ]
    agent = types.SimpleNamespace(progress=lambda id, timeout: iter(steps))
    shown = turns._show_progress(agent, None, Deadline(None), streams)
    assert (shown, capfd.readouterr().err) == (
        "Done." * streams,
        "I will \\x1b[2Jlook.\n[Bash]\n" + "Done.\n" * streams,
    )


def test_start_says_if_the_agent_is_waiting_for_a_reply(cli, agent):
    id = agent.ask("ask make").request.id
    done = cli("start", "--key", "reviewer", *stand_in())
    assert (done.status, done.out) == (0, f"{agent.pin}\n")
    assert f"paneproof reply %1 {id} --allow" in done.err


def test_start_warns_of_an_agent_that_can_have_no_channel(cli, default, monkeypatch):
    def refuse(name):
        raise OSError(errno.ENOSPC, "the disk is full")

    monkeypatch.setattr(directories, "make", refuse)
    done = cli("start", *stand_in())
    assert (done.status, "with no channel" in done.err) == (0, True)


def test_a_terminal_says_why_a_turn_has_failed(agent, on_terminal):
    shown = on_terminal("paneproof ask reviewer 'fail No credit.'", status=1)
    assert shown == "paneproof: The turn has failed.\nNo credit."


@pytest.mark.parametrize(
    ("request_", "lines"),
    [
        (
            pp.Request("permission", "Bash", id="1", command="ls\nTo reply: no\x1b[2J\r"),
            [
                "The agent in %3 (k) asks to use Bash.",
                "  Command: ls",
                "           To reply: no\\x1b[2J\\r",
                "  To reply: paneproof -L 'my work' reply %3 1 --allow (or --deny)",
            ],
        ),
        (
            pp.Request("permission", "Write", id="1", paths=("/a", "/b"), cwd="/"),
            ["  Writes to: /a", "  Writes to: /b"],
        ),
        (
            pp.Request("permission", "ExitPlanMode", {"plan": "Do it.", "n": [1]}, id="1"),
            ["  Input: plan: Do it.", "  Input: n: [1]"],
        ),
        (
            pp.Request("permission", id="1"),
            [
                "  To read it: paneproof -L 'my work' capture %3",
                "  To reply: paneproof -L 'my work' reply %3 1 --deny",
            ],
        ),
        (
            pp.Request("dialog", choices=("Trust", "Exit"), id="1"),
            ["The agent in %3 (k) shows a dialog.", "  Choices: Trust", "           Exit"],
        ),
        (
            pp.Request("question", id="1", questions=(pp.Question("A?"), pp.Question("B?"))),
            [
                "  Question: A?",
                "  Question: B?",
                "  To reply: paneproof -L 'my work' reply %3 1 --answer TEXT --answer TEXT",
            ],
        ),
    ],
)
def test_each_kind_of_request_is_described(request_, lines):
    described = requests.describe(request_, "%3", "k", ServerOptions(socket_name="my work"))
    assert [line for line in described if line in lines] == lines
