"""Claude Code. `record` reads its state file and transcript, and `dialogs` its screen."""

from paneproof._agents.claude import dialogs, record
from paneproof._agents.kind import Kind

KIND = Kind(
    "claude",
    # The stand-in keeps a record of this kind.
    programs=("claude", "stand_in.py"),
    flags=lambda argv, session: [] if session is None else ["--resume", session],
    find_record=record.find,
    find_transcript=record.find_transcript,
    subagent_transcripts=record.subagent_transcripts,
    decode=record.decode,
    signs=(b'"user"', b'"assistant"', b'"turn_duration"', b'"call-started"'),
    match=dialogs.match,
    draft_in=dialogs.draft_in,
    has_queue=dialogs.has_queue,
    unwanted_variables=(record.NESTED,),
    quotes_pastes=True,
    refusals=(
        ("\t", "Claude Code turns each tab into spaces; do that first, or name a file"),
        (r"\A/[^/\s]*(\s|\Z)", "Claude Code may run a first word with a slash; put another first"),
        (r"\A(exit|quit|:w?q!?)\Z", "Claude Code would exit on that word alone; add another"),
    ),
)
