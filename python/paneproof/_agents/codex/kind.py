"""Codex's `Kind`, and how to start it with a channel."""

from pathlib import Path

from paneproof._agents.codex import approvals, dialogs, options, protocol, record, subjects
from paneproof._agents.helper import directories
from paneproof._agents.kind import Kind, NoChannel
from paneproof._native import SystemProcess


def _with_channel(argv: list[str], session: str | None, directory: Path) -> list[str]:
    options.require_channel(argv)
    return [*directories.helper_command(f"{__package__}.launcher", directory), session or "", *argv]


def _why_no_channel(process: SystemProcess) -> str:
    try:
        options.require_channel(process.argv())
    except NoChannel as error:
        return str(error)
    return ""


KIND = Kind(
    "codex",
    programs=options.SYNTAX.programs,
    parse=options.parse,
    home_in=options.home_in,
    flags=options.in_one_process,
    find_record=record.find,
    find_transcript=record.find_transcript,
    subagents=record.subagents,
    kept_subagents=record.kept_subagents,
    acceptance_of=approvals.acceptance_of,
    decode=record.decode,
    line_markers=(
        b'"task_started"',
        b'"event_msg"',
        b'"call_id"',
        b'"turn_context"',
        b'"goal_objective"',
    ),
    match=dialogs.match,
    input_style=dialogs.INPUT_STYLE,
    has_queue=dialogs.has_queue,
    subject_of=subjects.subject_of,
    with_channel=_with_channel,
    has_interface=options.has_interface,
    why_no_channel=_why_no_channel,
    advice="a shared daemon may hold its record; start it with --no-daemon, as Agent.start does",
    command_variable="CODEX_THREAD_ID",
    refusals=((rf"(?s)\A.{{{protocol.LONGEST + 1}}}", protocol.TOO_LONG),),
)
