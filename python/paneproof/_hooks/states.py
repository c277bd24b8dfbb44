"""The state that an agent is in after one of its events."""

from __future__ import annotations

import json
import os

from paneproof._hooks import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TRANSCRIPT_TAIL = 1 << 20
"""The bytes at the end of a transcript that are searched for a queued prompt."""


def state_after(event: dict[str, Any]) -> str | None:
    """Return the agent's state, or `None` if the event says nothing about it."""
    name, kind = str(event.get("hook_event_name")), event.get("notification_type")
    # A subagent's events do not give the main agent's state, unless they ask for input. The main
    # agent may be waiting at a dialog meanwhile.
    if event.get("agent_id") and agents.STATES.get(name) != "needs_input":
        return None
    # A session also starts anew when its history is compacted, in the middle of its work.
    if name == "SessionStart" and event.get("source") == "compact":
        return None
    if name == "Notification" and kind is not None:
        return agents.NOTIFICATIONS.get(str(kind))
    if name == "Stop" and (_has_running_subagent(event) or _has_queued_prompt(event)):
        return "working"
    return agents.STATES.get(name)


def _has_running_subagent(event: dict[str, Any]) -> bool:
    """Whether Claude Code has left a subagent at work. Its result will start another turn.

    A background shell command does not count, since it may be a server that never ends.
    """
    tasks = event.get("background_tasks")
    return isinstance(tasks, list) and any(
        isinstance(it, dict) and (it.get("type"), it.get("status")) == ("subagent", "running")
        for it in tasks
    )


def _has_queued_prompt(event: dict[str, Any]) -> bool:
    """Whether Claude Code is about to start a prompt that was queued during this turn.

    No hook runs when such a prompt starts, so only the transcript can tell.
    """
    path, turn = event.get("transcript_path"), event.get("prompt_id")
    if not (isinstance(path, str) and isinstance(turn, str) and os.path.isfile(path)):
        return False
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_TAIL))
            _, _, lines = file.read().partition(f'"promptId":{json.dumps(turn)}'.encode())
        changes = [it for it in lines.splitlines() if it.startswith(b'{"type":"queue-operation"')]
        last = json.loads(changes[-1]) if changes else {}
    except (OSError, ValueError):
        return False
    # A slash command may start no turn, and then no later event would say that the agent is idle.
    prompt = last.get("content")
    return last.get("operation") == "enqueue" and isinstance(prompt, str) and prompt[:1] != "/"
