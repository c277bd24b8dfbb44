"""Codex's record: a lock that is named after its session, and a transcript.

Codex keeps both files open, so they are found among the open files of its process.
"""

from __future__ import annotations

import datetime
import functools
import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from paneproof._agents.codex import approvals, options, protocol, subjects
from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Doing,
    Entry,
    Opened,
    Placed,
    Prompted,
    Pursuing,
    Said,
    Settled,
    Stopped,
    ToolCall,
    Used,
)
from paneproof._agents.kind import Record
from paneproof._native import SystemProcess

_NAMING = 0.5
"""Seconds for which a new lock may lack the transcript that shows it to be a subagent's."""
_OPENING = 3.0
"""Seconds after a conversation opens during which Codex may open another for its reviewer."""
_TAIL = 1 << 16
"""How many bytes at the end of a transcript are searched for the end of its last turn."""
_PROMPTING = 5.0
"""Seconds that the prompt of a command line gets to begin its turn."""


class _Head(msgspec.Struct, frozen=True):
    thread_source: object = "user"
    cli_version: str | None = None
    session_id: str | None = None
    """For a subagent, the id of the conversation that it works for."""


class _FirstLine(msgspec.Struct):
    payload: _Head


def _is_transcript(path: str) -> bool:
    return path.endswith(".jsonl") and "/rollout-" in path


def find(process: SystemProcess, last: Record | None) -> Record | None:
    """Return the record of the conversation that this process is showing."""
    locks, transcripts = dict[str, tuple[float, Path]](), dict[str, Path]()
    for path in process.open_files():
        if path.endswith(".lock") and "/thread-writer-locks/" in path:
            with suppress(OSError):
                locks[Path(path).stem] = os.stat(path).st_mtime, Path(path)
        elif _is_transcript(path):
            # A rewind makes a new transcript, whose name has a suffix after the session's id.
            transcripts[Path(path).stem.partition("_")[0][-36:]] = Path(path)

    def head_of(session: str) -> _Head:
        """Return a session's first line. A closed subagent keeps its lock, but not its file."""
        if session in transcripts or len(locks) == 1:
            return _head(transcripts.get(session))
        return _head(find_transcript(locks[session][1].parents[1], session))

    heads = {session: head_of(session) for session in locks}
    own = [session for session, head in heads.items() if head.thread_source == "user"]
    if not own:
        return None

    def left_from(session: str) -> float:
        """Return the time from which a person could have switched away from a conversation."""
        ended_at = _busy_until(transcripts[session], process) if session in transcripts else 0
        return ended_at if ended_at > locks[session][0] else locks[session][0] + _OPENING

    def rank(session: str) -> tuple[bool, float]:
        locked_at, _ = locks[session]
        if session not in transcripts:
            # A lock that appears during a turn, or just after another lock, belongs to a side
            # conversation such as a reviewer's.
            earlier = (left_from(it) for it in own if locks[it][0] < locked_at)
            is_persons = max(earlier, default=0) < locked_at < time.time() - _NAMING
            return is_persons, locked_at if is_persons else -locked_at
        # A new transcript is empty for a moment, and may then turn out to be a subagent's.
        is_on_show = last is not None and last.opened.session == session
        return is_on_show or heads[session].cli_version is not None, locked_at

    session = max(own, key=rank)
    home = locks[session][1].parents[1]
    transcript = str(transcripts[session]) if session in transcripts else None
    opened = Opened(session, heads[session].cli_version, str(home), transcript)
    locked_at = locks[session][0]
    is_early = time.time() - locked_at < _PROMPTING and options.has_prompt(process.argv())
    return Record(opened, Doing("unsaid"), (), Doing("unrecorded") if is_early else None)


def _busy_until(transcript: Path, process: SystemProcess) -> float:
    """Return when a transcript's last turn ended, or infinity if the process is at work on it."""
    with suppress(OSError), transcript.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
        for line in reversed(file.readlines()):
            with suppress(msgspec.DecodeError):
                for entry in decode(line) if b'"event_msg"' in line else ():
                    if isinstance(entry, Stopped):
                        return entry.at
                    if isinstance(entry, Began | Pursuing):
                        return math.inf if entry.at >= process.started_at() else 0
        is_current = os.fstat(file.fileno()).st_mtime >= time.time() - _NAMING
        return math.inf if start and is_current else 0
    return 0


def find_transcript(home: Path, session: str) -> Path | None:
    """Return a session's newest transcript, on whichever day it began."""
    return max((home / "sessions").glob(f"*/*/*/*{session}*.jsonl"), default=None)


def subagents(process: SystemProcess, transcript: Path) -> Iterable[Path]:
    """Return the transcripts of running subagents, which are the others that Codex has open."""
    return {*map(Path, filter(_is_transcript, process.open_files()))} - {transcript}


def kept_subagents(transcript: Path) -> Iterable[Path]:
    """Return the transcripts of all the subagents that a conversation has had."""
    session, first_day = _head(transcript).session_id, transcript.parent
    days = (it for it in first_day.parent.parent.parent.glob("*/*/*") if it >= first_day)
    heads = ((it, _head(it)) for day in days for it in day.glob("rollout-*.jsonl"))
    return [
        path
        for path, head in heads
        if session and head.session_id == session and head.thread_source != "user"
    ]


def _head(path: Path | None) -> _Head:
    try:
        return _Head() if path is None else _whole_head(path)
    except (OSError, msgspec.DecodeError):
        return _Head()


@functools.lru_cache(16384)
def _whole_head(path: Path) -> _Head:
    with path.open("rb") as file:
        return msgspec.json.decode(file.readline(), type=_FirstLine).payload


class _Typed(msgspec.Struct):
    type: str = ""
    name: object = None


class _Line(msgspec.Struct):
    type: str = ""
    timestamp: datetime.datetime | None = None
    payload: msgspec.Raw = msgspec.Raw(b"{}")


class _Error(msgspec.Struct):
    message: str


class _Attribution(msgspec.Struct):
    turn_trigger: str | None = None
    parent_turn_id: str | None = None


class _TurnEvent(msgspec.Struct):
    turn_id: str | None = None
    turn_attribution: _Attribution | None = None
    last_agent_message: str | None = None
    error: _Error | None = None


class _ItemEvent(msgspec.Struct):
    item: msgspec.Raw
    turn_id: str | None = None


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: list[_Part] = []
    id: str = ""
    phase: str | None = None
    delivery: str | None = None
    questions: list[protocol.Question] | None = None


class _Plan(msgspec.Struct):
    id: str
    text: str


class _Tokens(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0


class _TokenInfo(msgspec.Struct):
    last_token_usage: _Tokens
    total_token_usage: _Tokens


class _Count(msgspec.Struct):
    info: _TokenInfo | None = None


class _Context(msgspec.Struct):
    model: str | None = None
    cwd: str = ""


class _CallEvent(msgspec.Struct):
    call_id: str
    name: str = ""
    namespace: str | None = None
    arguments: str | None = None
    input: str | None = None


def decode(line: bytes) -> list[Entry]:
    """Return the entries in one line of a transcript."""
    read = msgspec.json.decode
    outer = read(line, type=_Line)
    if outer.type == "turn_context":
        context = read(outer.payload, type=_Context)
        return [Used(context.model), Placed(context.cwd)]
    if outer.type not in ("event_msg", "response_item"):
        return []
    at = outer.timestamp.timestamp() if outer.timestamp else 0
    match (typed := read(outer.payload, type=_Typed)).type:
        case "task_started":
            start = read(outer.payload, type=_TurnEvent)
            if (key := start.turn_id) is None or not at:
                raise msgspec.ValidationError("a turn has no id or no time")
            if (cause := start.turn_attribution or _Attribution()).turn_trigger != "goal":
                return [Began(key, at)]
            return [*([] if cause.parent_turn_id else [Began(key, at)]), Pursuing(key, at)]
        case "function_call_output" if typed.name == "goal_objective":
            return [Pursuing()]
        case "item_completed":
            return _said_by_item(read(outer.payload, type=_ItemEvent))
        case "function_call" | "custom_tool_call":
            event = read(outer.payload, type=_CallEvent)
            # A real model calls its tools from a script.
            may_end_goal = "update_goal" in f"{event.name} {event.input}"
            return [Called(_call(event)), *[Pursuing(is_ending=True)] * may_end_goal]
        case "function_call_output" | "custom_tool_call_output":
            return [Settled(read(outer.payload, type=_CallEvent).call_id, has_ended=True)]
        case "token_count" if info := read(outer.payload, type=_Count).info:
            last, total = info.last_token_usage, info.total_token_usage
            return [Used(None, last.input_tokens, last.output_tokens, message=str(total), at=at)]
        case "turn_aborted":
            return [
                Stopped(
                    read(outer.payload, type=_TurnEvent).turn_id,
                    "interrupted",
                    is_final=True,
                    at=at,
                )
            ]
        case "task_complete":
            end = read(outer.payload, type=_TurnEvent)
            if end.error is not None:
                return [Stopped(end.turn_id, "failed", end.error.message, is_final=True, at=at)]
            return [Stopped(end.turn_id, "done", end.last_agent_message, at=at)]
    return []


def _said_by_item(event: _ItemEvent) -> list[Entry]:
    read = msgspec.json.decode
    if (kind := read(event.item, type=_Typed).type) == "Plan":
        plan = read(event.item, type=_Plan)
        call = ToolCall(plan.id, approvals.PLAN, {"plan": plan.text})
        return [Asked("permission", call, is_offer=True)]
    if kind not in ("UserMessage", "AgentMessage"):
        return []
    message = read(event.item, type=_Message)
    text = "".join(part.text for part in message.content)
    if kind == "UserMessage":
        return [Prompted(event.turn_id, text, approvals.is_reply(text))]
    if message.questions:
        asked = approvals.asked_aside(message.id, message.questions)
        return [Said(message.id, text), replace(asked, is_offer=True)]
    phase = "commentary" if message.delivery == "async" else message.phase
    return [Said(message.id, text), *protocol.conclusion(phase, text)]


def _call(event: _CallEvent) -> ToolCall:
    try:
        given = msgspec.json.decode(event.arguments or "", type=dict[str, object])
    except msgspec.DecodeError:
        given = {"input": event.arguments if event.input is None else event.input}
    tool, space = event.name, (event.namespace or "functions").removesuffix("__")
    if space.startswith("mcp__") or (space != "functions" and tool in subjects.TOOLS):
        tool = f"{space}__{tool}"
    directory = (given.get("workdir") if tool in subjects.SHELLS else None) or "."
    is_local = tool in subjects.TOOLS and given.get("environment_id") in (None, "local")
    # Codex removes `..` before it follows links. For `write_stdin` the directory is unknown, since
    # the terminal may have changed it.
    is_known = is_local and tool != "write_stdin" and isinstance(directory, str)
    cwd = (
        os.path.normpath(str(directory))
        if is_known and not str(directory).startswith("~")
        else None
    )
    return ToolCall(event.call_id, tool, given, cwd)
