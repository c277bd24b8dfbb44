"""Codex, and how it is started."""

import re
from pathlib import Path

from paneproof._agents.codex import dialogs, options, record
from paneproof._agents.entries import ToolCall
from paneproof._agents.helper import folder as folders
from paneproof._agents.kind import Kind

_PATCHED = re.compile(r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)")


def _flags(argv: list[str], session: str | None) -> list[str]:
    own_process = argv if "--no-daemon" in argv else [*argv, "--no-daemon"]
    return own_process if session is None else [*own_process, "resume", session]


def _with_channel(argv: list[str], session: str | None, folder: Path) -> list[str]:
    helper = folders.helper_command(f"{__package__}.launcher", folder)
    return [*helper, session or "", *(word for word in argv if word != "--no-daemon")]


def _subject_of(call: ToolCall) -> tuple[str | None, tuple[str, ...]]:
    command, changes = call.input.get("cmd", call.input.get("command")), call.input.get("changes")
    if call.tool == "apply_patch" and isinstance(changes, list):
        targets = ((it["path"], it["kind"].get("move_path")) for it in changes)
        return None, tuple(path for pair in targets for path in pair if isinstance(path, str))
    if call.tool == "apply_patch":
        return None, tuple(_PATCHED.findall(str(call.input.get("input"))))
    is_shell = call.tool in ("exec_command", "shell", "shell_command")
    return command if is_shell and isinstance(command, str) else None, ()


KIND = Kind(
    "codex",
    programs=("codex", "codex.js"),
    flags=_flags,
    find_record=record.find,
    find_transcript=record.find_transcript,
    subagents=record.subagents,
    decode=record.decode,
    signs=(b'"task_started"', b'"event_msg"', b'"call_id"', b'"turn_context"'),
    match=dialogs.match,
    input_style=dialogs.INPUT_STYLE,
    has_queue=dialogs.has_queue,
    subject_of=_subject_of,
    with_channel=_with_channel,
    why_no_channel=lambda process: process.variable(options.WHY_NO_CHANNEL) or "",
    advice="a shared daemon may hold its record; start it with --no-daemon, as Agent.start does",
    command_variable="CODEX_THREAD_ID",
)
