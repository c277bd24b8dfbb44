"""`paneproof-hook --follower PATH`: reads an agent's event, and posts the matching status.

An agent runs this at every tool call, so it must be quick and harmless. It prints nothing on
standard output, always exits with 0, and waits no longer than a second for any one thing. It does
not load attrs, click, logging or typing.
"""

from __future__ import annotations

import json
import os
import select
import sys
import time

from paneproof import _native
from paneproof._hooks import agents
from paneproof._hooks.states import state_after
from paneproof._stores import posts
from paneproof._stores.store import Locked

_INPUT_SECONDS = 0.8
"""The most seconds to wait for more input."""
_TMUX_SECONDS = 0.8
_LOCK_SECONDS, _LATE_SECONDS = 0.2, 120.0
"""Seconds to wait for a locked store: first while the agent waits, then in a detached process."""
_MOST_INPUT = 64 << 20
_MOST_MESSAGE = 2000


def main() -> None:
    """Post the event. Errors go to standard error, which agents keep for debugging."""
    at = time.time()
    try:
        match sys.argv[1:]:
            case ["--follower", path]:
                pass
            case [word] if word.startswith("--follower="):
                path = word.partition("=")[2]
            case others:
                path = "" if others else os.environ.get("PANEPROOF_FOLLOWER", "")
        if not path:
            raise ValueError(
                "usage: paneproof-hook --follower PATH, with an agent's event as input"
            )
        _report(path, json.loads(_input()), at)
    except Exception as error:
        if sys.stderr is not None:
            print(f"paneproof-hook: {error}", file=sys.stderr, flush=True)


def _input() -> bytes:
    content = b""
    while len(content) < _MOST_INPUT and select.select([0], [], [], _INPUT_SECONDS)[0]:
        if not (more := os.read(0, 1 << 20)):
            break
        content += more
    return content


def _is_nested() -> bool:
    """Whether this hook's agent was started by another agent, whose pane and key it inherited."""
    process, agents_above, was_agent = _native.SystemProcess.at(os.getppid()), 0, False
    while process is not None:
        if (name := process.name()).startswith("tmux"):
            return agents_above > 1
        is_agent = name in agents.AGENTS
        if is_agent and not was_agent:
            agents_above += 1
        process, was_agent = process.parent(), is_agent
    return False


def _sure_key() -> str | None:
    """Return the key of the hook's pane, or `None` if the hook may be running for another pane."""
    exported = os.environ.get(_native.KEY_VARIABLE)
    if exported and not (
        "TMUX" in os.environ or "TMUX_PANE" in os.environ or "PANEPROOF_OCCUPANT" in os.environ
    ):
        return exported
    key = _native.own_key(_TMUX_SECONDS)
    return key and (exported or key)


def _report(path: str, event: dict[str, object], at: float) -> None:
    if (state := state_after(event)) is None or _is_nested():
        return
    name, session, message = event["hook_event_name"], event.get("session_id"), event.get("message")
    message = message or (event.get("error") if name == "StopFailure" else None)
    session = session if session and isinstance(session, str) else None
    message = message[:_MOST_MESSAGE] if isinstance(message, str) else None
    prompt = event.get("prompt") if name in agents.PROMPTS else None
    text = json.dumps({"state": state, "event": name, "session_id": session, "message": message})

    sure_key = _sure_key()

    def post(patience: float) -> None:
        key = sure_key
        with (
            posts.Posts(path, patience) as store,
            store._transaction(write=True, patience=patience) as db,
        ):
            if session is not None:
                _native.check_name("session", session)
                said = prompt if isinstance(prompt, str) else None
                key = posts.assign_key(db, session, key, said, name == "SessionStart")
            if key is not None:
                posts.write(db, key, "hook", text, at)

    try:
        post(_LOCK_SECONDS)
    except Locked:
        # A post carries the time of its event, so a detached process can safely write it later.
        if os.fork() == 0:
            os.setsid()
            for descriptor in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            post(_LATE_SECONDS)
