"""Claude Code's record: a state file that is named after its pid, and a transcript."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from paneproof._agents.record import (
    MISREAD,
    Call,
    Entry,
    Kind,
    Process,
    Progress,
    Tie,
    time_of,
)

_ACTIVITIES: dict[str, Any] = {"idle": "idle", "shell": "idle", "busy": "working"}
_WAITS: dict[str, Any] = {"permission prompt": "permission", "input needed": "question"}
_PASTE = re.compile(r"\s*<pasted_content[^>]*>\n(.*)\n</pasted_content[^>]*>\s*", re.DOTALL)


def _tie(process: Process, last: Tie | None) -> Tie | None:
    with suppress(OSError):
        files = last.files if last else _state_file_and_folder(process.pid)
        text = files[0].read_bytes()
        try:
            state = json.loads(text)
            # An earlier holder of the pid may have left the file.
            if state["procStart"] != process.birth:
                return None
            is_interactive = state.get("kind", "interactive") == "interactive"
            return _tie_in(state, files, last) if is_interactive else None
        except MISREAD:
            return Tie(None, "", None, files, "unknown")
    return None


def _state_file_and_folder(pid: int) -> tuple[Path, ...]:
    pairs = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    variables = dict(pair.partition("=")[::2] for pair in pairs)
    home = variables.get("CLAUDE_CONFIG_DIR") or f"{variables.get('HOME')}/.claude"
    folder = Path(os.readlink(f"/proc/{pid}/cwd"), home, "sessions")
    return folder / f"{pid}.json", folder


def _tie_in(state: Entry, files: tuple[Path, ...], last: Tie | None) -> Tie:
    session, status = state["sessionId"], state.get("status")
    transcript = last.transcript if last and last.session_id == session else None
    if transcript is None or not transcript.exists():
        projects = files[1].with_name("projects")
        usual = projects / re.sub(r"[^a-zA-Z0-9]", "-", state["cwd"]) / f"{session}.jsonl"
        transcript = usual if usual.exists() else next(projects.glob(f"*/{session}.jsonl"), None)
    activity = _ACTIVITIES.get(status or "", "unknown")
    if status == "waiting":
        activity = _WAITS.get(state.get("waitingFor", ""), "dialog")
    since = state.get("statusUpdatedAt", 0) / 1000
    return Tie(state["version"], session, transcript, files, activity, since)


def _helpers(_: Process, transcript: Path) -> Iterable[Path]:
    return transcript.with_suffix("").glob("subagents/*.jsonl")


def _advance(turn: Progress | None, entry: Entry) -> Progress | None:
    kind = entry.get("type")
    if kind == "user" and (prompt := _prompt_in(entry)) is not None:
        return Progress(entry["uuid"], prompt, time_of(entry))
    if turn is None:
        return None
    if kind == "call-started":
        return turn.without(entry["toolUseId"])
    if kind == "system" and entry.get("subtype") == "turn_duration":
        # A subagent comes back as a prompt of the agent's own, which belongs to the same turn.
        if turn.end or entry.get("pendingBackgroundAgentCount"):
            return turn
        return attrs.evolve(turn, end="done" if turn.error is None else "failed")
    if kind == "user":
        for block in _blocks(entry):
            if block["type"] == "tool_result":
                turn = turn.without(block["tool_use_id"])
            elif block.get("text", "").startswith("[Request interrupted"):
                turn = attrs.evolve(turn, end="interrupted", calls=())
    return _with_message(turn, entry) if kind == "assistant" else turn


def _blocks(entry: Entry) -> list[Entry]:
    content = entry["message"]["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _text(entry: Entry) -> str:
    return "".join(block["text"] for block in _blocks(entry) if block["type"] == "text")


def _prompt_in(entry: Entry) -> str | None:
    is_a_helpers = entry.get("isSidechain") and entry.get("parentUuid") is None
    if entry.get("isMeta") or not (entry.get("origin", {}).get("kind") == "human" or is_a_helpers):
        return None
    pasted = _PASTE.fullmatch(text := _text(entry))
    return pasted[1] if pasted else text


def _with_message(turn: Progress, entry: Entry) -> Progress:
    if entry.get("isApiErrorMessage"):
        return attrs.evolve(turn, error=_text(entry))
    message, uses = entry["message"]["id"], (b for b in _blocks(entry) if b["type"] == "tool_use")
    return attrs.evolve(
        turn,
        message=message,
        answer=turn.answer * (message == turn.message) + _text(entry),
        error=None,
        calls=(*turn.calls, *(Call(it["id"], it["name"], it["input"]) for it in uses)),
    )


KIND = Kind(
    "claude",
    # The stand-in keeps a record of this kind.
    ("claude", "stand_in.py"),
    _tie,
    helpers=_helpers,
    depth=1,
    advance=_advance,
    signs=(b'"user"', b'"assistant"', b'"turn_duration"', b'"call-started"'),
    flags=lambda argv, session: [] if session is None else ["--resume", session],
    quotes_pastes=True,
    refusals=(
        ("\t", "Claude Code turns each tab into spaces; do that first, or name a file"),
        (r"\A/[^/\s]*(\s|\Z)", "Claude Code may run a first word with a slash; put another first"),
    ),
)
