"""The short steps, which a backend runs on the same host as tmux.

A step is a function whose first argument is the core's client. Its annotations tell a link how to
send the call, and tell the remote side how to check the arguments.
"""

from __future__ import annotations

import os
import re
import subprocess
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from paneproof._backend import leftovers, parent
from paneproof._backend.declaration import step as step
from paneproof._backend.waiting import Deadline, hub
from paneproof._native import Client, TmuxRun
from paneproof._values.log import log
from paneproof._values.outcome import Outcome, Process
from paneproof._values.output import Reading, Receipt
from paneproof._values.pin import Pane, Pin
from paneproof._values.proof import Diagnosis, Proof, Unavailable
from paneproof._values.requests import Begun, Job, Respawn, Spawn, Typing
from paneproof._values.terminal import Terminal

Keep: TypeAlias = Callable[[Pin], None]
"""A callback that stores the pin of a new occupant before its program runs."""


@step(acts=False, fallback=lambda outage, _: outage)
def prove(core: Client, pin: Pin) -> Proof:
    """Return the proof of a pin."""
    return core.prove(pin)


@step(acts=False)
def require_live(core: Client, pin: Pin, pid: int | None, owner: str | None) -> Pane:
    """Return the pane of a pin. Raises unless its occupant is live."""
    return core.require_live(pin, pid=pid, owner=owner)


@step(acts=False)
def require_unmarked(core: Client, pin: Pin) -> Pin:
    """Return the full pin of a live occupant. Raises if somebody is killing it."""
    return core.require_not_being_killed(pin)


@step(acts=False)
def freeze(core: Client, pin: Pin) -> Pin:
    """Return the full pin of a pane that is live or dead."""
    return core.resolve_pin(pin)


@step(acts=False)
def find(
    core: Client,
    fields: dict[str, str],
    no_server_ok: bool,
    session: str | None = None,
    window: str | None = None,
    owner: str | None = None,
) -> list[Pane]:
    """Return the panes that match the given session, window and owner."""
    return core.find(
        session=session, window=window, owner=owner, no_server_ok=no_server_ok, fields=fields
    )


@step(acts=False)
def terminals(core: Client, fields: dict[str, str], exported: str, shown: str) -> list[Terminal]:
    """Return the terminals of a new snapshot."""
    snapshot = core.snapshot(fields, False)
    return (snapshot and snapshot.terminals(exported, shown, None).terminals) or []


@step(acts=False)
def key_of(core: Client, pin: Pin) -> str:
    """Return the key under which an occupant's statuses are posted."""
    return core.key_of(pin)


@step(acts=False)
def processes(core: Client, pin: Pin) -> list[Process]:
    """Return the processes of an occupant's family."""
    return core.processes(pin)


@step(acts=False)
def members(core: Client, pin: Pin) -> list[str]:
    """Return the processes of an occupant's family, in the text form that a ledger stores."""
    return core.members(pin)


@step(acts=False)
def exempt(core: Client, pins: Sequence[Pin], witnesses: Sequence[Pin]) -> list[bool]:
    """Return for each pin whether a teardown would spare it as a witness or the caller's pane."""
    return core.exempt(pins, witnesses=witnesses)


@step(acts=False)
def capture(
    core: Client, pin: Pin, history: int | None, join: bool, escapes: bool, witnesses: Sequence[Pin]
) -> str:
    """Return the text of a pane's screen."""
    return core.capture(pin, history=history, join=join, escapes=escapes, witnesses=witnesses)


@step(acts=False)
def read(core: Client, pin: Pin, since: str | None) -> Reading:
    """Return the lines that a pane has printed after a mark."""
    return core.read(pin, since=since)


@step(acts=False)
def read_many(
    core: Client, pins: Sequence[Pin], since: Sequence[str | None]
) -> tuple[Reading | None, ...]:
    """Return the lines that each pane has printed after its mark."""
    return tuple(core.read_many([*zip(pins, since, strict=True)]))


@step(acts=False)
def diagnose(core: Client) -> Diagnosis:
    """Return what the machine and the server support."""
    return core.diagnose()


@step(acts=True)
def adopt(
    core: Client,
    key: str,
    variable: str,
    owner: str | None,
    program: str | None,
    witnesses: Sequence[Pin],
) -> Pin | None:
    """Return the pin of the live pane that has a key, if any, and claim it for `owner`."""
    return core.adopt(key=key, variable=variable, owner=owner, program=program, witnesses=witnesses)


@step(acts=True)
def kill(
    core: Client, job: Job, pid: int | None, grace: float, authorize: Callable[[Pane], bool] | None
) -> Outcome:
    """Kill one pane."""
    outcome = core.kill(job, pid=pid, grace=grace, authorize=authorize)
    leftovers.sweep(core)
    return outcome


def _unknown_outcomes(outage: Unavailable, arguments: Mapping[str, Any]) -> list[Outcome]:
    return [Outcome(job["pin"], "unknown", outage.reason) for job in arguments["jobs"]]


# A kill that is committed finishes without its caller, so `extend` need not be answered.
@step(acts=True, fallback=_unknown_outcomes, optional_callbacks=("extend",))
def teardown(
    core: Client,
    jobs: Sequence[Job],
    grace: float,
    begin: Callable[[list[Begun]], list[int]] | None,
    extend: Callable[[list[Begun]], None] | None,
) -> list[Outcome]:
    """Kill many panes. `begin` and `extend` are the methods of a ledger's `Journal`."""
    journal = begin and types.SimpleNamespace(begin=begin, extend=extend)
    outcomes = core.teardown(jobs, grace=grace, journal=journal)
    leftovers.sweep(core)
    return outcomes


@step(acts=True)
def spawn(
    core: Client, options: Spawn, keep: Keep, warn: Callable[[str], None] | None = None
) -> Pin:
    """Make a pane. `warn` is told of the errors in a new server's configuration."""
    is_wanted = options["remain_on_exit"] or options["program"]["log"] is not None
    words = parent.command() if is_wanted and options["may_have_parent"] else None
    return core.spawn(options, store=keep, parent=words, warn=warn or log.warning)


@step(acts=True)
def respawn(core: Client, pin: Pin, options: Respawn, keep: Keep | None) -> Pin:
    """Replace an occupant."""
    return core.respawn(pin, options, store=keep, parent=parent.command())


@step(acts=True)
def claim(core: Client, pin: Pin, owner: str | None, witnesses: Sequence[Pin]) -> Pin:
    """Set an occupant's owner."""
    return core.claim(pin, owner=owner, witnesses=witnesses)


@step(acts=True)
def send(core: Client, pin: Pin, text: str, typing: Typing) -> None:
    """Paste text."""
    core.send(pin, text, typing)


@step(acts=True)
def press(core: Client, pin: Pin, keys: Sequence[str], typing: Typing) -> None:
    """Press keys."""
    core.press(pin, keys, typing)


@step(acts=True)
def submit(
    core: Client,
    pin: Pin,
    text: str,
    typing: Typing,
    ready: re.Pattern[str] | None,
    timeout: float | None,
) -> Receipt:
    """Give a prompt."""
    seconds = (Deadline(timeout).timeout,) * 2
    return core.submit(
        hub(), pin, text, typing, ready=ready.search if ready else None, timeouts=seconds
    )


@step(acts=True)
def command(core: Client, pin: Pin, words: Sequence[str], witnesses: Sequence[Pin]) -> str:
    """Run one tmux command on a pane."""
    return core.command(pin, words, witnesses=witnesses)


@step(acts=True)
def unguarded(
    core: Client, binary: str, words: Sequence[str], input: str, timeout: float, forks: bool
) -> tuple[int | None, str, str]:
    """Run any tmux command, and return its status, output and errors.

    The status is `None` if the command timed out.
    """
    argv, data = [binary, "-u", "-S", core.socket_path, *words], os.fsencode(input)
    if not forks and (run := TmuxRun.prepare([*map(os.fsencode, argv[1:])], None, None, None)):
        run.start_in_memory(data)
        may_have_run, status = run.advance(timeout, True)
        run.stop()
        if may_have_run:
            output, errors = map(os.fsdecode, run.printed())
            return status, output, errors
    try:
        done = subprocess.run(argv, input=data, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return None, "", ""
    return done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr)
