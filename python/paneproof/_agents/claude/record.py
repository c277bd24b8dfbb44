"""Claude Code's record: a state file that is named after its pid, and a transcript."""

from __future__ import annotations

import datetime
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from paneproof._agents.claude import hooks, options
from paneproof._agents.entries import (
    Activity,
    Began,
    Called,
    Doing,
    Entry,
    Erred,
    Opened,
    RequestKind,
    Said,
    Settled,
    Stopped,
    SubagentDone,
    ToolCall,
    Used,
    Woke,
)
from paneproof._agents.kind import Record
from paneproof._native import SystemProcess

NESTED = "CLAUDE_CODE_CHILD_SESSION"
"""Claude Code sets this for its tools. A Claude Code that inherits it writes no transcript."""
_ACTIVITIES: dict[str | None, Activity] = {"idle": "idle", "shell": "idle", "busy": "working"}
WAITS: dict[str, RequestKind] = {
    "permission prompt": "permission",
    "sandbox request": "permission",
    "worker request": "permission",
    "input needed": "question",
    "goal proposal": "dialog",
    "dialog open": "dialog",
}
FIRST_PROMPT = 10.0
"""Seconds for which Claude Code may seem idle before it starts on its command line's prompt."""
_PASTE = re.compile(r"\s*<pasted_content[^>]*>\n(.*)\n</pasted_content[^>]*>\s*", re.DOTALL)
_SUBAGENT_DONE = re.compile(r"(?s)<task-id>(\w+)<.*?<status>completed<.*<subagent_tokens>")
_SLASH_COMMAND = re.compile(
    r"<command-message>.*?<command-name>(.*?)</command-name>\s*(?:<command-args>(.*)</command-args>)?",
    re.DOTALL,
)


class _StateFile(msgspec.Struct, rename="camel"):
    session_id: str
    version: str
    cwd: str
    proc_start: str | None = None
    started_at: float = 0
    kind: str = "interactive"
    status: str | None = None
    waiting_for: str = ""
    status_updated_at: float = 0
    prompted_at: float | None = None


def find(process: SystemProcess, last: Record | None) -> Record | None:
    """Return the record of this process, or `None` if it is no interactive Claude Code."""
    home = (
        Path(last.opened.home)
        if last
        else home_in(process.variable, process.working_directory() or Path("/"))
    )
    files = (home / "sessions" / f"{process.pid}.json",)
    try:
        state = msgspec.json.decode(files[0].read_bytes(), type=_StateFile)
    except OSError:
        return None
    except msgspec.DecodeError:
        return Record(Opened("", None, str(home)), Doing("unknown"), files)
    if state.kind != "interactive" or not _was_written_by(process, state):
        return None
    flaw = last.doing.flaw if last else _flaw_of(process)
    doing = Doing("unknown", flaw=flaw) if flaw else _doing(process, home, state, last)
    known = last and last.opened.session == state.session_id and last.opened.transcript
    # Claude Code moves its transcript when it enters or leaves a worktree. So try the path for its
    # current directory first, and the last known path second.
    directory = re.sub(r"[^a-zA-Z0-9]", "-", state.cwd)
    places = home / "projects" / directory / f"{state.session_id}.jsonl", known and Path(known)
    transcript = next((it for it in places if it and it.exists()), None)
    transcript = transcript or find_transcript(home, state.session_id)
    path = str(transcript) if transcript else None
    opened = Opened(state.session_id, state.version, str(home), path)
    is_new = doing.activity == "idle" and time.time() < state.started_at / 1000 + FIRST_PROMPT
    if is_new and options.parse(process.argv()).prompt():
        early = Doing("connecting" if state.prompted_at is None else "working", doing.since)
        return Record(opened, doing, files, early)
    return Record(opened, doing, files)


def _doing(process: SystemProcess, home: Path, state: _StateFile, last: Record | None) -> Doing:
    since = state.status_updated_at / 1000
    if state.status == "waiting":
        if state.waiting_for != "permission prompt":
            return waiting(state.waiting_for, since)
        if hooks.is_judging(process, home, since):
            return Doing("deliberating", time.time())
        was_judged = last is not None and last.doing.activity == "deliberating"
        if last and was_judged and time.time() < last.doing.since + hooks.DIALOG_CLOSE_DELAY:
            return last.doing
        hooked = hooks.tools_with("PreToolUse", process, home)
        return Doing("permission", since, hooked=hooked, vetoable=hooks.vetoable(process, home))
    return Doing(_ACTIVITIES.get(state.status, "unknown"), since)


def waiting(waiting_for: str, since: float) -> Doing:
    """Return the kind of dialog that Claude Code waits at, given its `waitingFor` value."""
    is_about_call = waiting_for in ("permission prompt", "input needed")
    return Doing(WAITS.get(waiting_for, "dialog"), since, is_about_call=is_about_call)


def own_home() -> Path:
    """Return the configuration directory of the Claude Code that started this process."""
    return home_in(os.environ.get, Path.cwd())


def home_in(variable: Callable[[str], str | None], directory: Path) -> Path:
    """Return where Claude Code keeps its files, given its environment and working directory."""
    return directory / (
        variable("CLAUDE_CONFIG_DIR") or f"{variable('HOME') or Path.home()}/.claude"
    )


def _flaw_of(process: SystemProcess) -> str:
    return (
        f"it keeps no transcript, since it was started with {NESTED}"
        if process.variable(NESTED)
        else ""
    )


def _was_written_by(process: SystemProcess, state: _StateFile) -> bool:
    """Whether a state file is this process's, and not left by an earlier one with its pid."""
    if state.proc_start is None:
        return state.started_at / 1000 >= process.started_at() - 1
    if state.proc_start.isdigit():
        return int(state.proc_start) == process.start_ticks
    # On macOS, `proc_start` is what `ps -o lstart=` prints, in UTC.
    return state.proc_start.split() == time.asctime(time.gmtime(process.started_at())).split()


def find_transcript(home: Path, session: str) -> Path | None:
    """Return a session's transcript, from whichever project has it."""
    return next((home / "projects").glob(f"*/{session}.jsonl"), None)


def subagents(transcript: Path) -> Iterable[Path]:
    """Return the transcripts of all the subagents of a conversation."""
    return transcript.with_suffix("").glob("subagents/*.jsonl")


class _Heading(msgspec.Struct):
    type: str = ""


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, object] = {}
    tool_use_id: str = ""


class _Usage(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(msgspec.Struct):
    content: str | list[_Block]
    id: str = ""
    model: str | None = None
    usage: _Usage | None = None

    def blocks(self) -> list[_Block]:
        return [_Block("text", self.content)] if isinstance(self.content, str) else self.content

    def text(self) -> str:
        return "".join(block.text for block in self.blocks() if block.type == "text")


class _Origin(msgspec.Struct):
    kind: str = ""


class _User(msgspec.Struct, rename="camel"):
    message: _Message
    uuid: str
    timestamp: datetime.datetime
    origin: _Origin | None = None
    is_meta: bool = False
    is_sidechain: bool = False
    parent_uuid: str | None = None
    tool_use_result: object = None


class _Assistant(msgspec.Struct, rename="camel"):
    message: _Message
    timestamp: datetime.datetime | None = None
    is_api_error_message: bool = False
    cwd: str | None = None


class _Ending(msgspec.Struct, rename="camel"):
    prompt_kept: bool


class _System(msgspec.Struct, rename="camel"):
    uuid: str = ""
    timestamp: datetime.datetime | None = None
    content: object = ""
    prompt_submit_ending: _Ending | None = None
    subtype: str = ""
    pending_background_agent_count: int = 0


class _CallStarted(msgspec.Struct, rename="camel"):
    tool_use_id: str


def decode(line: bytes) -> list[Entry]:
    """Return the entries in one line of a transcript."""
    match msgspec.json.decode(line, type=_Heading).type:
        case "user":
            return _said_by_user(msgspec.json.decode(line, type=_User))
        case "assistant":
            return _said_by_model(msgspec.json.decode(line, type=_Assistant))
        case "call-started":
            return [Settled(msgspec.json.decode(line, type=_CallStarted).tool_use_id)]
        case "system":
            system = msgspec.json.decode(line, type=_System)
            if (ending := system.prompt_submit_ending) and ending.prompt_kept:
                return [Stopped(None, "failed", str(system.content), is_final=True)]
            # A prompt that a hook has blocked makes a turn with nothing in it.
            if ending and system.timestamp:
                return [Began(system.uuid, system.timestamp.timestamp()), Stopped(is_final=True)]
            # A subagent's result arrives as a new prompt, which belongs to the same turn. So the
            # turn ends only when no subagent is pending.
            if system.subtype == "turn_duration" and not system.pending_background_agent_count:
                return [Stopped(is_final=True)]
    return []


def _said_by_user(user: _User) -> list[Entry]:
    is_from_person = user.origin is not None and user.origin.kind == "human"
    is_a_subagents_task = user.is_sidechain and user.parent_uuid is None
    if (is_from_person or is_a_subagents_task) and not user.is_meta:
        return [Began(user.uuid, user.timestamp.timestamp(), _as_typed(user.message.text()))]
    if user.origin is not None and user.origin.kind == "task-notification":
        at, done = user.timestamp.timestamp(), _SUBAGENT_DONE.search(user.message.text())
        return [Woke(user.uuid, at), *([SubagentDone(done[1], at)] if done else [])]
    entries: list[Entry] = []
    match user.tool_use_result:
        case {"status": "completed", "agentId": str(subagent)}:
            entries.append(SubagentDone(subagent, user.timestamp.timestamp()))
    for block in user.message.blocks():
        if block.type == "tool_result":
            entries.append(Settled(block.tool_use_id, has_ended=True))
        elif block.text.startswith("[Request interrupted"):
            entries.append(Stopped(how="interrupted", is_final=True))
    return entries


def _as_typed(text: str) -> str:
    """Return a prompt without the tags that Claude Code puts around a paste or a slash command."""
    if found := _PASTE.fullmatch(text) or _SLASH_COMMAND.fullmatch(text):
        return " ".join(filter(None, found.groups()))
    return text


def _said_by_model(assistant: _Assistant) -> list[Entry]:
    message = assistant.message
    if assistant.is_api_error_message:
        return [Erred(message.text())]
    uses = (block for block in message.blocks() if block.type == "tool_use")
    calls = [Called(ToolCall(use.id, use.name, use.input, made_in=assistant.cwd)) for use in uses]
    entries: list[Entry] = [Said(message.id, message.text()), *calls]
    if usage := message.usage:
        cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        tokens = usage.input_tokens + cached, usage.output_tokens
        at = assistant.timestamp.timestamp() if assistant.timestamp else 0
        entries.append(Used(message.model, *tokens, message=message.id, at=at))
    return entries
