"""The commands that show which panes there are, and what runs in them."""

from __future__ import annotations

import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import click

import paneproof as pp
from paneproof._values.json import plain
from paneproof.cli import arguments, errors, output, overview, parsing, requests
from paneproof.cli.overview import Facts, Overview
from paneproof.cli.server import ServerOptions

Pairs = tuple[tuple[str, str], ...]
_STYLES = {"needs input": "bold yellow", "working": "cyan", "idle": "green", "unknown": "red"}
_WAITING = "Waiting for the server. Any panes below are as they were last seen."
_RECENT_EVENTS = 5
_REQUEST_LINES = 8
"""The live view shows this much of each request, so that a long one does not hide the others."""

_fields = click.option(
    "--field",
    "fields",
    type=arguments.PAIR,
    multiple=True,
    metavar="NAME=FORMAT",
    help="Add a column with this tmux format. Can be repeated.",
)


def _state(pane: pp.Pane, agent: pp.AgentStatus | None) -> str:
    if not pane.dead:
        return agent.state.replace("_", " ") if agent else "running"
    if pane.exit_signal:
        return f"killed (signal {pane.exit_signal})"
    return "exited" if pane.exit_status is None else f"exited ({pane.exit_status})"


def _table(
    panes: Sequence[pp.Pane], known: Overview, fields: Pairs
) -> tuple[list[str], list[list[object]]]:
    """Return the headings and the rows of the table for a terminal."""
    has_owners = any(pane.owner for pane in panes)
    rows: list[list[object]] = []
    for pane in panes:
        key, name, program, agent = known.of(pane)
        program = agent.kind if agent else program
        extra = [pane.owner] * has_owners + [*overview.users_fields(pane).values()]
        rows.append([pane.id, key, name, program, _state(pane, agent), *extra])
    return ["PANE", "KEY", "NAME", "PROGRAM", "STATE", *["OWNER"] * has_owners, *dict(fields)], rows


def _requests(
    panes: Sequence[pp.Pane], known: Overview, server: ServerOptions
) -> Iterator[list[str]]:
    """Yield the lines that describe each agent's request."""
    for pane in panes:
        if (agent := known.of(pane).agent) and agent.request:
            yield requests.describe(agent.request, pane.id, pane.key, server)


def _pane_object(pane: pp.Pane) -> dict[str, Any]:
    return {**plain(pane), "fields": overview.users_fields(pane)}


@parsing.command()
@click.option("--owner", help="List only the panes with this owner.")
@click.option("--session", metavar="NAME", help="List only the session with exactly this name.")
@click.option("--window", metavar="NAME", help="List only the windows with exactly this name.")
@click.option("--no-server-ok", is_flag=True, help="If no server is running, list nothing.")
@_fields
@arguments.json
@click.pass_obj
def ls(server: ServerOptions, /, fields: Pairs, as_json: bool, **options: Any) -> None:
    """List the panes, and what each agent is doing or asking.

    A terminal gets a table, and below it each request that waits for a reply. A pipe gets a line
    for each pane, with tabs between these columns: pane id, pid, `live` or `dead`, session id,
    window id, owner, each `--field`, key, `SESSION:WINDOW`, program, the agent's state, its
    request, and the text of its question. An empty column is `-`.

    Examples:

    \b
        paneproof ls
        paneproof ls --field 'dir=#{pane_current_path}' --json
    """
    if options["owner"] == "":
        raise pp.InvalidInput("--owner is empty. Give an owner, or leave the option out.")
    tmux = server.tmux()
    panes = tmux.find(fields=dict(fields), **options)
    known = overview.read(tmux) if panes else Overview()
    if as_json:
        output.emit_json([_pane_object(pane) | known.of(pane)._asdict() for pane in panes])
    elif sys.stdout.isatty():
        output.emit_rows(*_table(panes, known, fields), _STYLES)
        for lines in _requests(panes, known, server):
            output.emit("\n".join(["", *lines]))
    else:
        output.emit_rows((), ((*_pane_cells(pane), *known.of(pane).cells()) for pane in panes))


def _pane_cells(pane: pp.Pane) -> tuple[object, ...]:
    state = "dead" if pane.dead else "live"
    place = pane.session_id, pane.window_id
    return pane.id, pane.pid, state, *place, pane.owner, *pane.fields.values()


def _is_news(event: pp.Event) -> bool:
    """Whether to report an event. A change to nothing but a pane's name or program is left out."""
    if event.kind != "changed" or event.pane is None or event.before is None:
        return True
    now, before = (
        (it.owner, it.key, overview.users_fields(it)) for it in (event.pane, event.before)
    )
    return now != before


def _batches(watcher: pp.Watcher, known: Overview) -> Iterator[list[tuple[pp.Event, Facts]]]:
    """Yield the news of each sync, with each pane's facts, until nobody reads the output."""
    while output.is_read():
        news = []
        for event in (events := watcher.sync()):
            known.take(event)
            facts = known.of(event.pane) if event.pane else Facts()
            if _is_news(event):
                news.append((event, facts._replace(agent=event.agent or facts.agent)))
        if events:
            known.keep_only(_panes_of(watcher))
        yield news
        watcher.wait(0.5)


def _panes_of(watcher: pp.Watcher) -> Sequence[pp.Pane]:
    with suppress(pp.ProofUnavailable):
        return list(watcher.snapshot)
    return ()


def _event_line(event: pp.Event, facts: Facts) -> str:
    if (pane := event.pane) is None:
        return output.line(event.kind, None if event.cause is None else event.cause.reason)
    fields = overview.users_fields(pane).values()
    return output.columns(event.kind, pane.id, pane.pid, pane.owner, *fields, *facts.cells())


def _event_object(event: pp.Event, facts: Facts) -> dict[str, Any]:
    panes = {"pane": event.pane, "before": event.before}
    objects = {name: pane and _pane_object(pane) for name, pane in panes.items()}
    return {
        **plain(event),
        **objects,
        "key": facts.key,
        "name": facts.name,
        "program": facts.program,
    }


def _event_sentence(event: pp.Event, facts: Facts) -> str:
    subject = "the server" if event.pane is None else f"{event.pane.id} {facts.key or ''}".strip()
    what = event.agent.state.replace("_", " ") if event.agent else event.kind
    return output.printable(f"{time.strftime('%X')}  {subject}: {what}")


def _shortened(lines: list[str], server: ServerOptions) -> list[str]:
    """Cut a long request short, and its reply with it, so that nobody allows it unread."""
    if len(lines) <= _REQUEST_LINES:
        return lines
    return [*lines[: _REQUEST_LINES - 1], f"  For the rest, run: {server.command_line('ls')}"]


def _show_live(watcher: pp.Watcher, fields: Pairs, server: ServerOptions) -> None:
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    known, outage = Overview(), ""
    recent: deque[str] = deque(maxlen=_RECENT_EVENTS)
    shown: object = None
    with Live(auto_refresh=False) as view:
        for news in _batches(watcher, known):
            for event, facts in news:
                recent.append(_event_sentence(event, facts))
                if (cause := event.cause) is not None:
                    why, *_ = errors.explain_outage(cause, server) or [cause.detail]
                    outage = f"{output.printable(why)}\n{_WAITING}\n"
                elif event.kind == "restored":
                    outage = ""
            panes = _panes_of(watcher)
            table = _table(panes, known, fields)
            asked = [] if outage else _requests(panes, known, server)
            text = "".join("\n".join(["", *_shortened(lines, server), ""]) for lines in asked)
            if shown != (shown := (table, text, tuple(recent), view.console.size)):
                notice = [Text(outage, style="red")] if outage else []
                log = Text.assemble(text, "\n", ("\n".join(recent), "dim"))
                view.update(Group(*notice, output.table(*table, _STYLES), log), refresh=True)


@parsing.command()
@click.option(
    "--refresh",
    type=arguments.SECONDS,
    default=0.25,
    show_default=True,
    help="How often to look for changes that the kernel does not report, such as a move.",
)
@click.option("--output", "has_output", is_flag=True, help="Also report each pane's new output.")
@_fields
@arguments.json
@click.pass_obj
def watch(
    server: ServerOptions, refresh: float, has_output: bool, fields: Pairs, as_json: bool
) -> None:
    """Follow the panes and their agents until you press Ctrl-C.

    A terminal gets what `ls` shows, kept up to date. A pipe gets a line for each event, with tabs
    between these columns: the kind of event, pane id, pid, owner, each `--field`, key,
    `SESSION:WINDOW`, program, the agent's state, its request, and the text of its question.

    The kinds are `appeared`, `exited`, `replaced`, `moved`, `changed`, `output` and `agent`. If the
    server stops answering, a line says `unavailable` and why, and a later one says `restored`.

    Examples:

    \b
        paneproof watch
        paneproof watch --json
    """
    tmux = server.tmux()
    with (
        tmux.watch(refresh, dict(fields) | overview.FIELDS, has_output, agents=True) as watcher,
        suppress(KeyboardInterrupt),
    ):
        if sys.stdout.isatty() and not as_json:
            _show_live(watcher, fields, server)
            return
        for news in _batches(watcher, Overview()):
            for event, facts in news:
                if as_json:
                    output.emit_json(_event_object(event, facts))
                else:
                    output.emit(_event_line(event, facts))


@parsing.command()
@arguments.pane
@arguments.json
@click.pass_obj
def ps(server: ServerOptions, pin: pp.Pin, as_json: bool) -> None:
    """List the processes that belong to a pane.

    These are the processes that `kill` would find. It would spare those that are marked `shared`,
    because other programs use them too.

    Example:

    \b
        paneproof ps builder
    """
    family = server.tmux(pin).processes(pin)
    if as_json:
        output.emit_json(family)
        return
    rows = []
    for it in family:
        state = ",".join(flag for flag in ("foreground", "stopped", "shared") if getattr(it, flag))
        rows.append((it.pid, it.parent, state or None, " ".join(it.argv)))
    output.emit_rows(("PID", "PARENT", "STATE", "COMMAND"), rows)


COMMANDS = ls, watch, ps
