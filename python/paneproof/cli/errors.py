"""Reporting a failure: its message, what to do next, and the exit status."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

import paneproof as pp
from paneproof.cli import output
from paneproof.cli.server import ServerOptions

EXIT = {"live": 0, "killed": 0, "already_gone": 0, "done": 0, "failed": 1, "gone": 3, "ended": 3}
EXIT |= {"changed": 4, "refused": 4, "interrupted": 4, "unavailable": 5, "unknown": 5}
EXIT |= {"needs_input": 7}
"""The exit status for each status of a proof, a kill or a turn."""
INTERRUPTED = 130
"""The exit status after Ctrl-C."""

WANTS_JSON = "paneproof.json"
"""The key in click's `Context.meta` that says whether `--json` was given."""

OLDEST_TMUX = 3, 2
INSTALL_TMUX = "Install tmux {}.{} or later.".format(*OLDEST_TMUX)
NO_TMUX = f"tmux is not installed, or is not on PATH. {INSTALL_TMUX}"


def exit_status(error: Exception) -> int:
    """Return the exit status for an error."""
    match error:
        case pp.InvalidInput() | UnicodeError() | OverflowError():
            return 2
        case pp.NotLive():
            return EXIT["gone"]
        case pp.IdentityChanged() | pp.OwnerChanged() | pp.Refused():
            return EXIT["refused"]
        case pp.ProofUnavailable() | pp.OutcomeUnknown():
            return EXIT["unknown"]
        case pp.WaitTimeout():
            return 6
    return 1


def report(error: Exception, ctx: click.Context) -> None:
    """Print an error of the library with its notes, and also as JSON if that was asked for."""
    message, *advice = _explain(error, ctx.ensure_object(ServerOptions))
    if ctx.meta.get(WANTS_JSON):
        facts = {name: getattr(error, name, None) for name in ("proof", "screen", "output")}
        code = getattr(error, "code", "invalid_input")
        output.emit_json({"error": {"code": code, "message": message, **facts}})
    has_screen = getattr(error, "screen", None)
    lines = message.split("\n") if has_screen else [message]
    output.warn(*lines, *advice, *getattr(error, "__notes__", ()))


def _explain(error: Exception, server: ServerOptions) -> list[str]:
    """Return the error's message, and any advice that only the command line can give."""
    proof = getattr(error, "proof", None)
    if isinstance(error, pp.ProofUnavailable) and isinstance(proof, pp.Unavailable):
        return explain_outage(proof, server) or [str(error)]
    if isinstance(error, pp.NotLive):
        return [str(error), f"To list the panes, run: {server.command_line('ls')}"]
    # A failure of the system or of SQLite comes with no advice. paneproof's own refusals have some.
    if isinstance(error, pp.StoreError) and error.__cause__ is not None:
        return [str(error), "Check that path and its permissions, or give another one."]
    return [str(error)]


def explain_outage(cause: pp.Unavailable, server: ServerOptions) -> list[str] | None:
    """Say why tmux cannot be reached and what to do, or return `None` for an unusual cause."""
    is_local = server.via is None
    if cause.reason in ("no_server", "query_failed") and is_local and not shutil.which("tmux"):
        return [NO_TMUX]
    if cause.reason == "link_down":
        return [
            f"Cannot reach paneproof through {server.via!r} ({cause.detail}).",
            f"Check that this works: {server.via} {server.remote_command or 'paneproof'} --version",
        ]
    if cause.reason == "timeout":
        return [
            f"The tmux server did not answer within {server.timeout:g} s.",
            "It may be stopped or busy. To wait longer, put --timeout SECONDS before the command.",
        ]
    if cause.reason == "no_server" and server.latest:
        path = server.latest.socket_path
        others = _other_socket_names(Path(path)) if is_local else []
        return [
            f"No tmux server is running at {path}.",
            "Choose another with -L NAME or -S PATH, or start one with paneproof spawn.",
            *([f"The other socket names are {output.listed(others)}."] if others else []),
        ]
    return None


def _other_socket_names(socket: Path) -> list[str]:
    """Return the other names that `-L` could take, if `socket` is in tmux's own directory."""
    with suppress(OSError):
        if socket.parent.name == f"tmux-{os.getuid()}":
            return sorted(
                it.name for it in socket.parent.iterdir() if it != socket and it.is_socket()
            )
    return []


def report_usage(error: click.ClickException) -> None:
    """Print one of click's errors, with the usage of the command if that was the mistake."""
    ctx = error.ctx if isinstance(error, click.UsageError) else None
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        error.show()
        return
    advice = getattr(error, "__notes__", [])
    if ctx is not None:
        usage = " ".join([ctx.command_path, *ctx.command.collect_usage_pieces(ctx)])
        advice = [f"Usage: {usage}", f"For help and examples, run: {ctx.command_path} --help"]
    # click puts each of an argument's choices on a line of its own.
    output.warn(error.format_message().replace("\n\t", " "), *advice)


def report_system(error: OSError) -> None:
    """Print an error of the operating system."""
    subject = "" if error.filename is None else f": {error.filename}"
    output.warn(f"{error.strerror or error}{subject}.")


def finish_kills(outcomes: Iterable[pp.Outcome], as_json: object | None) -> None:
    """Print `outcomes`, or `as_json` in their place, and exit with the status of the worst."""
    status = 0
    for outcome in outcomes:
        status = max(status, EXIT[outcome.status], 0 if outcome.ok else 1)
        if as_json is None:
            pane = outcome.pin and outcome.pin.pane_id
            survivors = ",".join(map(str, outcome.survivors)) or None
            output.emit(output.line(pane, outcome.status, outcome.reason, survivors))
    if as_json is not None:
        output.emit_json(as_json)
    click.get_current_context().exit(status)
