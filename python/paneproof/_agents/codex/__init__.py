"""Codex. `record` reads its lock and transcript, and `dialogs` its screen."""

from paneproof._agents.codex import dialogs, record
from paneproof._agents.kind import Kind


def _flags(argv: list[str], session: str | None) -> list[str]:
    own_process = [] if "--no-daemon" in argv else ["--no-daemon"]
    return own_process if session is None else [*own_process, "resume", session]


KIND = Kind(
    "codex",
    programs=("codex", "codex.js"),
    flags=_flags,
    find_record=record.find,
    find_transcript=record.find_transcript,
    subagent_transcripts=record.subagent_transcripts,
    decode=record.decode,
    signs=(b'"task_started"', b'"event_msg"', b'"call_id"'),
    match=dialogs.match,
    draft_in=dialogs.draft_in,
    has_queue=dialogs.has_queue,
    advice="a shared daemon may hold its record; start it with --no-daemon, as Agent.start does",
    command_variable="CODEX_THREAD_ID",
)
