"""Codex's record: a lock that is named after its session, and a transcript. It holds both open."""

from __future__ import annotations

import functools
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import attrs

from paneproof._agents.record import MISREAD, Call, Entry, Kind, Process, Progress, Tie, time_of


def _open_files(process: Process) -> Iterator[str]:
    with suppress(OSError):
        for descriptor in os.scandir(f"/proc/{process.pid}/fd"):
            with suppress(OSError):
                yield os.readlink(descriptor)


def _is_transcript(path: str) -> bool:
    return path.endswith(".jsonl") and "/rollout-" in path


def _tie(process: Process, _: Tie | None) -> Tie | None:
    locks, transcripts = {}, {}
    for path in _open_files(process):
        if path.endswith(".lock") and "/thread-writer-locks/" in path:
            with suppress(OSError):
                locks[Path(path).stem] = os.stat(path).st_mtime_ns
        elif _is_transcript(path):
            transcripts[Path(path).stem[-36:]] = Path(path)
    # Each subagent has a lock and a transcript too.
    heads = {session: _head(path) for session, path in transcripts.items()}
    own = [it for it in locks if heads.get(it, {}).get("thread_source", "user") == "user"]
    if not own:
        return None
    # A fresh lock with no transcript yet may be that of a subagent, too.
    session = max(own, key=lambda it: (it in transcripts or not _is_new(locks[it]), locks[it]))
    return Tie(heads.get(session, {}).get("cli_version"), session, transcripts.get(session))


def _helpers(process: Process, transcript: Path) -> Iterable[Path]:
    return {*map(Path, filter(_is_transcript, _open_files(process)))} - {transcript}


def _is_new(nanoseconds: int) -> bool:
    return time.time_ns() - nanoseconds < 500_000_000


def _head(path: Path) -> Entry:
    try:
        return _whole_head(path)
    except (OSError, *MISREAD):
        return {}


@functools.lru_cache(1024)
def _whole_head(path: Path) -> Entry:
    with path.open("rb") as file:
        facts = json.loads(file.readline())["payload"]
    return {name: facts[name] for name in ("thread_source", "cli_version") if name in facts}


def _advance(turn: Progress | None, entry: Entry) -> Progress | None:
    if entry.get("type") not in ("event_msg", "response_item"):
        return turn
    event = entry["payload"]
    kind = event.get("type")
    if kind == "task_started":
        return Progress(event["turn_id"], None, time_of(entry))
    if turn is None or event.get("turn_id", turn.key) != turn.key:
        return turn
    match kind:
        case "item_completed" if event["item"]["type"] == "UserMessage" and turn.prompt is None:
            parts = event["item"]["content"]
            return attrs.evolve(turn, prompt="".join(it.get("text", "") for it in parts))
        case "function_call" | "custom_tool_call":
            return attrs.evolve(turn, calls=(*turn.calls, _call(event)))
        case "function_call_output" | "custom_tool_call_output":
            return turn.without(event["call_id"])
        case "turn_aborted":
            return attrs.evolve(turn, end="interrupted")
        case "task_complete" if event.get("error"):
            return attrs.evolve(turn, end="failed", error=event["error"]["message"])
        case "task_complete":
            return attrs.evolve(turn, end="done", answer=event["last_agent_message"] or "")
    return turn


def _call(event: Entry) -> Call:
    given = {"input": event.get("input", event.get("arguments"))}
    # The model wrote these, so they may be anything.
    with suppress(*MISREAD):
        given = {**json.loads(event["arguments"])}
    return Call(event["call_id"], event["name"], given)


def _flags(argv: list[str], session: str | None) -> list[str]:
    alone = [] if "--no-daemon" in argv else ["--no-daemon"]
    return alone if session is None else [*alone, "resume", session]


KIND = Kind(
    "codex",
    ("codex", "codex.js"),
    _tie,
    helpers=_helpers,
    depth=3,
    advance=_advance,
    signs=(b'"task_started"', b'"event_msg"', b'"call_id"'),
    flags=_flags,
    advice="a shared daemon may hold its record; start it with --no-daemon, as Agent.start does",
)
