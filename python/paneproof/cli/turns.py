"""The commands that give work to an agent, and wait for its answer."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

import click

import paneproof as pp
from paneproof._backend.waiting import Deadline
from paneproof.cli import arguments, errors, output, parsing, requests
from paneproof.cli.server import ServerOptions

_timeout = arguments.timeout(None, "Stop waiting after this long. The agent goes on working.")
_ENDINGS = {
    "failed": "The turn has failed.",
    "interrupted": "The turn was interrupted, and has no answer.",
    "ended": "The agent has exited before the end of its turn.",
}


def _agent(server: ServerOptions, pin: pp.Pin) -> pp.Agent:
    try:
        return pp.Agent(server.tmux(pin), pin)
    except pp.InvalidInput as error:
        error.add_note("Start an agent with paneproof start. For a shell, use paneproof run.")
        raise


def _finish(
    server: ServerOptions, agent: pp.Agent, turn: pp.Turn, as_json: bool, shown: str = ""
) -> None:
    """Print how a turn has ended or paused, and exit. `shown` is text that the user has seen."""
    if as_json:
        output.emit_json(turn)
    elif turn.status == "done":
        answer = turn.answer or ""
        if not (shown and answer.strip() in shown):
            output.emit_text(answer)
    elif not sys.stderr.isatty():
        cause = [turn.error] if turn.error else requests.cells(turn.request)
        output.warn(output.line(turn.status, *cause))
    elif turn.request:
        output.warn(*requests.describe(turn.request, agent.pin.pane_id, None, server))
    else:
        output.warn(_ENDINGS.get(turn.status, turn.status), *(turn.error or "").splitlines())
    sys.exit(errors.EXIT[turn.status])


def _show_progress(agent: pp.Agent, id: str | None, deadline: Deadline, streams: bool) -> str:
    """Show a turn's text and tools on standard error. Return the text shown after the last tool.

    Any text may turn out to be the answer. So unless it `streams`, text is held back until a tool
    follows it, and the answer is left for standard output alone.
    """
    text, is_line_open = "", False

    def show(piece: str, *, dim: bool = False) -> None:
        nonlocal is_line_open
        if piece:
            click.secho(output.printable(piece, keep="\n\t"), nl=False, dim=dim or None, err=True)
            is_line_open = not piece.endswith("\n")

    try:
        with suppress(pp.WaitTimeout):
            for step in agent.progress(id, deadline.left()):
                if step.kind == "text" and step.text:
                    text += step.text
                    show(step.text if streams else "")
                elif step.kind == "tool":
                    show("" if streams else text)
                    show("\n" * is_line_open + f"[{step.tool}]\n", dim=True)
                    text = ""
    finally:
        show("\n" * is_line_open)
    return text if streams else ""


def _follow(
    server: ServerOptions, agent: pp.Agent, id: str | None, deadline: Deadline, as_json: bool
) -> None:
    """Wait for a turn, and show its progress if a person is watching."""
    shown = ""
    if sys.stderr.isatty():
        streams = not as_json and os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
        shown = _show_progress(agent, id, deadline, streams)
    _finish(server, agent, agent.wait(id, deadline.left()), as_json, shown)


@parsing.command()
@arguments.pane
@click.argument("text", required=False)
@click.option(
    "--id",
    metavar="ID",
    help="Name the turn. Asking again with the same id never sends the prompt twice.",
)
@click.option("--no-wait", is_flag=True, help="Print the turn's id once the agent has the prompt.")
@_timeout
@arguments.json
@click.pass_obj
def ask(
    server: ServerOptions,
    pin: pp.Pin,
    text: str | None,
    id: str | None,
    no_wait: bool,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Give an agent a prompt, and print its answer.

    It waits until the agent is idle, and then until the turn ends. A terminal shows the progress.
    If the agent asks for a permission or has a question, it prints that request and exits with 7.
    Answer it with `reply`. Without TEXT, it reads standard input.

    Examples:

    \b
        paneproof ask reviewer 'Review the last commit.'
        paneproof ask reviewer 'Fix the tests.' --id fix-1 --no-wait
    """
    agent = _agent(server, pin)
    text, deadline = arguments.text_or_input(text), Deadline(timeout)
    id = agent.begin(text, id, timeout)
    if no_wait:
        output.emit_result(f"{id}\n", as_json, id)
    else:
        _follow(server, agent, id, deadline, as_json)


@parsing.command()
@arguments.pane
@click.option("--id", metavar="ID", help="Wait for the turn with this id, instead of the latest.")
@_timeout
@arguments.json
@click.pass_obj
def turn(
    server: ServerOptions, pin: pp.Pin, id: str | None, timeout: float | None, as_json: bool
) -> None:
    """Wait for an agent's turn to end, and print its answer.

    A turn is the agent's work on one prompt. Use this after `ask --no-wait`, or after a timeout. It
    prints and exits as `ask` does.

    Example:

    \b
        paneproof turn reviewer --timeout 600
    """
    _follow(server, _agent(server, pin), id, Deadline(timeout), as_json)


@parsing.command()
@arguments.pane
@click.argument("request")
@click.option(
    "--allow/--deny", default=None, help="Allow the request once, or deny it and end the turn."
)
@click.option("--reason", help="Deny the request, tell the agent why, and let the turn go on.")
@click.option("--choice", help="Pick this one of the choices of a question or a dialog.")
@click.option(
    "--answer",
    "answers",
    multiple=True,
    help="Answer in your own words, once for each question. If a question takes several "
    "choices, put each on a line of its own.",
)
@_timeout
@arguments.json
@click.pass_obj
def reply(
    server: ServerOptions,
    pin: pp.Pin,
    request: str,
    allow: bool | None,
    choice: str | None,
    reason: str | None,
    answers: tuple[str, ...],
    timeout: float | None,
    as_json: bool,
) -> None:
    """Allow, deny or answer what an agent is asking.

    REQUEST is the id that `ask`, `ls` or `watch` has shown. If the agent is asking something else
    by now, nothing is answered. After the reply it waits for the turn, as `ask` does.

    Examples:

    \b
        paneproof reply reviewer 3f9c2a1b7d4e8f60 --allow
        paneproof reply reviewer 3f9c2a1b7d4e8f60 --reason 'Use make test.'
        paneproof reply reviewer 3f9c2a1b7d4e8f60 --choice PostgreSQL
    """
    allow = False if allow is None and reason is not None else allow
    if [allow is not None, choice is not None, bool(answers)].count(True) != 1 or (
        allow and reason
    ):
        raise click.UsageError("Give one of --allow, --deny, --reason, --choice and --answer.")
    agent = _agent(server, pin)
    asked = agent.status().request
    if asked is None or asked.id != request:
        now = "is not asking anything" if asked is None else "is asking something else"
        error = pp.Refused(
            f"Nothing was answered: the agent in {pin.pane_id} has no request {request!r}, and "
            f"{now}.",
            "not_ready",
        )
        error.add_note(f"To see each agent's request, run: {server.command_line('ls')}")
        raise error
    if allow is not False:
        _check_reply(asked, allow, choice)
    several = [it.multiple for it in asked.questions] + [False] * len(answers)
    said = [it.splitlines() if many else [it] for it, many in zip(answers, several, strict=False)]
    result = agent.reply(
        asked, allow is not False, timeout, choice=choice, reason=reason, answers=said or None
    )
    _finish(server, agent, result, as_json)


def _check_reply(asked: pp.Request, allow: bool | None, choice: str | None) -> None:
    """Refuse an option that does not suit the request, in the words of the command line."""
    if (asked.kind == "permission") != bool(allow):
        options = requests.reply_options(asked)
        raise pp.InvalidInput(f"Nothing was answered: a {asked.kind} takes {options}.")
    if choice is not None and choice not in asked.choices:
        raise pp.InvalidInput(
            f"Nothing was answered: {choice!r} is not among the choices, which are "
            f"{output.listed(asked.choices) or 'none'}."
            + (" For your own words, use --answer." if asked.questions else "")
        )


@parsing.command()
@arguments.pane
@click.argument("text", required=False)
@click.pass_obj
def steer(server: ServerOptions, pin: pp.Pin, text: str | None) -> None:
    """Add a message to the turn that an agent is working on.

    Without TEXT, it reads standard input. The agent must have a direct channel, as one from `start`
    usually does.

    Example:

    \b
        paneproof steer reviewer 'Skip the generated files.'
    """
    _agent(server, pin).steer(arguments.text_or_input(text))


@parsing.command()
@arguments.pane
@arguments.timeout(30.0, "How long to wait for the agent to stop.")
@arguments.json
@click.pass_obj
def interrupt(server: ServerOptions, pin: pp.Pin, timeout: float, as_json: bool) -> None:
    """Stop an agent's turn, and the command that it is running.

    The agent stays, and is ready for another prompt. It prints how the turn has ended, or `idle` if
    there was none.

    Example:

    \b
        paneproof interrupt reviewer
    """
    stopped = _agent(server, pin).interrupt(timeout)
    output.emit_result(f"{stopped.status if stopped else 'idle'}\n", as_json, stopped)


@parsing.command()
@arguments.pane
@_timeout
@click.pass_obj
def compact(server: ServerOptions, pin: pp.Pin, timeout: float | None) -> None:
    """Have an idle agent summarise its conversation, to free context.

    The agent must have a direct channel, as one from `start` usually does.

    Example:

    \b
        paneproof compact reviewer
    """
    _agent(server, pin).compact(timeout)


@parsing.command()
@arguments.pane
@click.pass_obj
def clear(server: ServerOptions, pin: pp.Pin) -> None:
    """Have an idle agent start a new conversation.

    The agent must have a direct channel, as one from `start` usually does.

    Example:

    \b
        paneproof clear reviewer
    """
    _agent(server, pin).clear()


COMMANDS = ask, turn, reply, steer, interrupt, compact, clear
