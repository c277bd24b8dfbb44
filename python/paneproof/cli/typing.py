"""The commands that type into a pane."""

from __future__ import annotations

import sys
from typing import Any

import click

import paneproof as pp
from paneproof.cli import arguments, output, parsing
from paneproof.cli.server import ServerOptions

_expect = click.option(
    "--expect-command",
    multiple=True,
    metavar="NAME",
    callback=lambda ctx, param, names: names or None,
    help="Type only if this program is in the foreground. Repeat it to allow several.",
)


def _emit_output(text: str) -> None:
    """Print a command's output. On a terminal, end its last line, so that nothing joins it."""
    is_line_open = text and not text.endswith("\n") and sys.stdout.isatty()
    output.emit_text(text, end="\n" if is_line_open else "")


@parsing.program_command(late_options="known")
@arguments.pane
@click.argument("words", nargs=-1, metavar="[COMMAND]...")
@arguments.timeout(None, "Stop waiting after this long. The command goes on running.")
@arguments.json
@click.pass_obj
def run(
    server: ServerOptions, pin: pp.Pin, words: tuple[str, ...], timeout: float | None, as_json: bool
) -> None:
    """Run a command in a pane's shell, and print its output.

    It exits with the command's own status. After a timeout it prints the output so far, and exits
    with 6. The shell may be bash, zsh, dash or fish, and must be waiting at its prompt.

    The words of COMMAND are joined with spaces, as ssh joins them. With none, it reads standard
    input. Options after the first word go to the command, except `--timeout` and `--json`. To pass
    those on too, put `--` before COMMAND, or quote it.

    Examples:

    \b
        paneproof run builder 'cd /usr && ls | wc -l'
        paneproof run builder --timeout 60 -- df -h .
    """
    command = arguments.text_or_input(" ".join(words) or None)
    try:
        done = server.tmux(pin).run(pin, command, timeout)
    except pp.WaitTimeout as error:
        if error.output and not as_json:
            _emit_output(error.output)
        if error.output is None or error.proof is not None:
            raise
        # The screen is left out of the message, since it would only repeat the output.
        message = f"Timed out after {timeout:g} s. The command is still running in {pin.pane_id}."
        error.args = (message + (" Some of its output is missing." if error.lost else ""),)
        error.add_note(f"To stop it, run: {server.command_line('press', pin.pane_id, 'C-c')}")
        raise
    if as_json:
        output.emit_json(done)
    else:
        _emit_output(done.output)
        if done.lost:
            output.warn("Some of the command's output is missing.")
    sys.exit(done.exit_status)


@parsing.command()
@arguments.pane
@click.argument("text", required=False)
@click.option("--ready", metavar="TEXT", help="Wait until this text is on the screen first.")
@click.option("--regex", is_flag=True, help="Take --ready as a regular expression.")
@arguments.timeout(30.0, "How long the whole delivery may take.")
@_expect
@arguments.store("follower", optional="Wait for the agent's hook to report the prompt here.")
@arguments.witnesses
@arguments.json
@click.pass_obj
def submit(
    server: ServerOptions,
    /,
    pin: pp.Pin,
    text: str | None,
    regex: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Enter a text at a program's prompt, and check that it was taken.

    It works with any program that has a line editor, such as a shell, a REPL or an agent. It waits
    for an empty prompt, and does not wait for the result. It prints a mark, with which `read` and
    `wait` see only later output. Without TEXT, it reads standard input.

    Example:

    \b
        paneproof submit builder 'echo started'
    """
    text = arguments.text_or_input(None).rstrip("\r\n") if text is None else text
    options["ready"] = options["ready"] and arguments.pattern(options["ready"], regex)
    options["follower"] = pp.Follower(options["follower"]) if options["follower"] else None
    receipt = server.tmux(pin).submit(pin, text, **options)
    output.emit_result(f"{receipt.mark}\n", as_json, receipt)


@parsing.command()
@arguments.pane
@click.argument("text", required=False)
@click.option("--enter", is_flag=True, help="Press Enter after the text.")
@click.option(
    "--enter-delay",
    type=arguments.SECONDS,
    default=0.2,
    show_default=True,
    help="How long to wait before that Enter.",
)
@click.option(
    "--bracketed/--no-bracketed",
    default=True,
    help="Mark the text as a paste if the program has asked for that. This is the default.",
)
@click.option("--always-bracketed", is_flag=True, help="Mark it as a paste in any case.")
@click.option(
    "--controls",
    type=click.Choice(["refuse", "strip"]),
    default="refuse",
    show_default=True,
    help="What to do if the text has control characters.",
)
@_expect
@arguments.witnesses
@click.pass_obj
def send(
    server: ServerOptions, /, pin: pp.Pin, text: str | None, always_bracketed: bool, **options: Any
) -> None:
    """Paste a text into a pane, whatever the pane is showing.

    Without TEXT, it reads standard input. Put `--` before a text that starts with a dash. Prefer
    `run` for a shell and `ask` for an agent, since those first check that it is ready.

    Example:

    \b
        paneproof send builder 'echo hello' --enter
    """
    options |= {"bracketed": "always"} if always_bracketed else {}
    server.tmux(pin).send(pin, arguments.text_or_input(text), **options)


@parsing.command()
@arguments.pane
@click.argument("keys", nargs=-1, required=True)
@click.option("--gap", type=arguments.SECONDS, default=0.0, help="How long to wait between keys.")
@_expect
@arguments.witnesses
@click.pass_obj
def press(server: ServerOptions, /, pin: pp.Pin, keys: tuple[str, ...], **options: Any) -> None:
    """Press keys, such as C-c or Enter, in a pane.

    KEYS have the names that tmux gives them. For text, use `send`.

    Examples:

    \b
        paneproof press builder C-c
        paneproof press builder Up Enter
    """
    server.tmux(pin).press(pin, *keys, **options)


COMMANDS = run, submit, send, press
