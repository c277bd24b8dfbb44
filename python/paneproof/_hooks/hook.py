"""`paneproof-hook --follower PATH`: posts the status that the event on standard input means.

An agent runs this at every tool call. It prints nothing on standard output, exits 0 and gives up
within a second. It loads neither attrs, click, logging nor typing.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time

from paneproof import _native
from paneproof._hooks import agents
from paneproof._stores import posts

_SECONDS = 0.8
_TMUX_SECONDS = 0.3
_MOST_INPUT = 64 << 20
_MOST_MESSAGE = 2000


def main() -> int:
    """The program. Its complaints go to standard error, which agents keep for debugging."""
    at = time.time()
    # SQLite's journal makes an exit safe at any instant.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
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
        _report(path, json.loads(sys.stdin.buffer.read(_MOST_INPUT)), at)
    except Exception as error:
        if sys.stderr is not None:
            print(f"paneproof-hook: {error}", file=sys.stderr)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return 0


def _state(event: dict[str, object]) -> str | None:
    name, kind = str(event.get("hook_event_name")), event.get("notification_type")
    # A session also starts anew when its history is compacted, in the middle of its work.
    if name == "SessionStart" and event.get("source") == "compact":
        return None
    if name == "Notification" and kind is not None:
        return agents.NOTIFICATIONS.get(str(kind))
    return agents.STATES.get(name)


def _sure_key() -> str | None:
    """The key of the hook's pane, unless it may be running for another pane."""
    exported = os.environ.get(_native.KEY_VARIABLE)
    if exported and not (
        "TMUX" in os.environ or "TMUX_PANE" in os.environ or "PANEPROOF_OCCUPANT" in os.environ
    ):
        return exported
    key = _native.own_key(_TMUX_SECONDS)
    return key and (exported or key)


def _report(path: str, event: dict[str, object], at: float) -> None:
    if (state := _state(event)) is None:
        return
    name, session, message = event["hook_event_name"], event.get("session_id"), event.get("message")
    session = session if session and isinstance(session, str) else None
    message = message[:_MOST_MESSAGE] if isinstance(message, str) else None
    prompt = event.get("prompt") if name in agents.PROMPTS else None
    text = json.dumps({"state": state, "event": name, "session_id": session, "message": message})

    key = _sure_key()
    with posts.Posts(path)._transaction(write=True) as db:
        if session is not None:
            _native.check_name("session", session)
            key = posts.attribute(
                db,
                session,
                key,
                prompt if isinstance(prompt, str) else None,
                name == "SessionStart",
            )
        number = 0 if key is None else posts.write(db, key, "hook", text, at)
        if number and number % posts.PRUNE_EVERY == 0:
            posts.prune(db, posts.MOST_UNCLAIMED, posts.UNCLAIMED_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
