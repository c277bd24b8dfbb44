"""The commands that give work to an agent or a shell, and wait for its end."""

from __future__ import annotations

import sys
from contextlib import suppress

import click

import paneproof as pp
from paneproof._backend.waiting import Deadline
from paneproof.cli import common, output
from paneproof.cli.common import ServerOptions

_EXIT = {"done": 0, "failed": 1, "ended": 3, "interrupted": 4, "needs_input": 7}
_timeout = click.option("--timeout", type=float, help="Seconds to wait. The work goes on.")


def _finish(turn: pp.Turn | None, as_json: bool) -> None:
    if as_json:
        output.emit_json(turn)
    elif turn and turn.status == "done":
        output.emit_text(turn.answer or "")
    elif turn:
        cause = turn.error or output.asked(turn.request)
        click.echo(f"paneproof: {output.line(turn.status, cause)}", err=True)
        if turn.request and sys.stderr.isatty():
            how = "--allow" if turn.request.kind == "permission" else "--choice TEXT"
            click.echo(
                f"Answer with: paneproof reply PIN {turn.request.id} {how}, or --deny", err=True
            )
    sys.exit(_EXIT[turn.status] if turn else 0)


def _follow(agent: pp.Agent, id: str | None, deadline: Deadline, as_json: bool) -> None:
    """A terminal sees the turn's progress, faintly and apart from its answer."""
    if sys.stderr.isatty():
        shown = "\n"
        with suppress(pp.WaitTimeout):
            for step in agent.progress(id, deadline.left()):
                if step.kind != "tool_done":
                    gap = "" if shown.endswith("\n") else "\n"
                    shown = step.text or f"{gap}[{step.tool}]\n"
                    click.secho(output.printable(shown, keep="\n\t"), nl=False, dim=True, err=True)
        click.echo(nl=not shown.endswith("\n"), err=True)
    _finish(agent.wait(id, deadline.left()), as_json)


@click.command()
@common.pin_argument
@click.argument("text", required=False)
@click.option("--id", help="Give it at most once under this name.")
@click.option("--no-wait", is_flag=True, help="Print the turn's id once the agent has the prompt.")
@_timeout
@common.json_option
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
    """Give TEXT, or standard input, to Claude Code or Codex, and print its answer."""
    text = common.read_input() if text is None else text
    agent, deadline = pp.Agent(server.tmux(pin), pin), Deadline(timeout)
    if no_wait:
        id = agent.begin(text, id, timeout)
        output.emit_result(f"{id}\n", as_json, id)
    elif sys.stderr.isatty():
        _follow(agent, agent.begin(text, id, timeout), deadline, as_json)
    else:
        _finish(agent.ask(text, id, timeout), as_json)


@click.command()
@common.pin_argument
@click.option("--id", help="The turn's id. Without it, the latest.")
@_timeout
@common.json_option
@click.pass_obj
def turn(
    server: ServerOptions, pin: pp.Pin, id: str | None, timeout: float | None, as_json: bool
) -> None:
    """Wait for an agent's turn, and print its answer."""
    _follow(pp.Agent(server.tmux(pin), pin), id, Deadline(timeout), as_json)


@click.command()
@common.pin_argument
@click.argument("request")
@click.option("--allow/--deny", default=None, help="For a permission.")
@click.option("--choice", help="For a question or a dialog.")
@click.option("--reason", help="Deny it, tell the model why, and let the turn go on.")
@click.option(
    "--answer",
    "answers",
    multiple=True,
    help="Any text, once for each question. Several choices for one go on lines of their own.",
)
@_timeout
@common.json_option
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
    """Answer the request with the id REQUEST, as ask or ls has shown it, and wait as ask does."""
    allow = False if allow is None and reason is not None else allow
    if [allow is not None, choice is not None, bool(answers)].count(True) != 1:
        raise click.UsageError("give one of --allow, --deny, --reason, --choice and --answer")
    agent = pp.Agent(server.tmux(pin), pin)
    shown = agent.status().request
    if shown is None or shown.id != request:
        raise pp.Refused(f"{pin.pane_id} does not show the request {request}", "not_ready")
    several = [it.multiple for it in shown.questions] + [False] * len(answers)
    said = [it.splitlines() if many else [it] for it, many in zip(answers, several, strict=False)]
    result = agent.reply(
        shown, allow is not False, timeout, choice=choice, reason=reason, answers=said or None
    )
    _finish(result, as_json)


@click.command()
@common.pin_argument
@click.argument("text", required=False)
@click.pass_obj
def steer(server: ServerOptions, pin: pp.Pin, text: str | None) -> None:
    """Add TEXT, or standard input, to an agent's running turn."""
    pp.Agent(server.tmux(pin), pin).steer(common.read_input() if text is None else text)


@click.command()
@common.pin_argument
@_timeout
@click.pass_obj
def compact(server: ServerOptions, pin: pp.Pin, timeout: float | None) -> None:
    """Have an idle agent summarise its conversation."""
    pp.Agent(server.tmux(pin), pin).compact(timeout)


@click.command()
@common.pin_argument
@click.pass_obj
def clear(server: ServerOptions, pin: pp.Pin) -> None:
    """Have an idle agent start a new conversation."""
    pp.Agent(server.tmux(pin), pin).clear()


@click.command()
@common.pin_argument
@click.option("--timeout", default=30.0, show_default=True, help="Seconds to wait.")
@common.json_option
@click.pass_obj
def interrupt(server: ServerOptions, pin: pp.Pin, timeout: float, as_json: bool) -> None:
    """Stop an agent's turn."""
    stopped = pp.Agent(server.tmux(pin), pin).interrupt(timeout)
    output.emit_result(f"{stopped.status if stopped else 'idle'}\n", as_json, stopped)


@click.command(context_settings={"ignore_unknown_options": True})
@common.pin_argument
@click.argument("words", nargs=-1)
@_timeout
@common.json_option
@click.pass_obj
def run(
    server: ServerOptions, pin: pp.Pin, words: tuple[str, ...], timeout: float | None, as_json: bool
) -> None:
    """Run a command in a pane's shell, print its output, and exit with its status.

    The WORDS are joined with spaces, as ssh joins them. With none, it is standard input.
    """
    command = " ".join(words) or common.read_input()
    done = server.tmux(pin).run(pin, command, timeout)
    if done.lost and not as_json:
        click.echo("paneproof: some of the output is missing", err=True)
    output.emit_result(done.output, as_json, done)
    sys.exit(done.exit_status)


COMMANDS = ask, turn, reply, steer, interrupt, compact, clear, run
