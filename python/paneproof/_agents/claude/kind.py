"""Claude Code, and how it is started."""

import json
from pathlib import Path

from paneproof._agents.claude import dialogs, record
from paneproof._agents.entries import ToolCall
from paneproof._agents.helper import folder as folders
from paneproof._agents.kind import Kind, NoChannel
from paneproof._native import VERSION, SystemProcess

_INVISIBLE = r"[\u00ad\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e001f]"
_IMAGE = r"(?im)^\s*[\"']?[/~].*\.(png|jpe?g|gif|webp)[\"']?\s*$"
_WITHOUT_MODS = {"--bare", "--safe-mode"}


def _flags(argv: list[str], session: str | None) -> list[str]:
    return argv if session is None else [*argv, "--resume", session]


def _with_channel(argv: list[str], session: str | None, folder: Path) -> list[str]:
    """Claude Code writes into a mod's folder, so each start gets a copy."""
    if flags := _WITHOUT_MODS.intersection(argv):
        raise NoChannel(f"{min(flags)} turns mods off")
    helper = folders.helper_command("paneproof._agents.helper.child", folder, "claude")
    for name, text in {
        ".claude-plugin/plugin.json": json.dumps({"name": "paneproof", "version": VERSION}),
        "hooks/hooks.json": json.dumps({"modules": ["./mod.js"]}),
        "hooks/helper.js": f"export const HELPER = {json.dumps(helper)}",
        "hooks/mod.js": Path(__file__).with_name("mod.js").read_text("utf-8"),
    }.items():
        (path := folder / "mod" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return _flags([*argv, "--plugin-dir", str(folder / "mod")], session)


def _why_no_channel(process: SystemProcess) -> str:
    if flags := _WITHOUT_MODS.intersection(argv := process.argv()):
        return f"{min(flags)} turns mods off"
    if folders.named_in(argv):
        return "it has not loaded the mod: it is too old, or a setting turns mods off"
    return ""


def _subject_of(call: ToolCall) -> tuple[str | None, tuple[str, ...]]:
    command = call.input.get("command") if call.tool in ("Bash", "Monitor", "PowerShell") else None
    path = call.input.get(dialogs.FILE_TOOLS.get(call.tool, ""))
    return command if isinstance(command, str) else None, (path,) if isinstance(path, str) else ()


KIND = Kind(
    "claude",
    programs=("claude", "claude-code"),
    flags=_flags,
    find_record=record.find,
    find_transcript=record.find_transcript,
    subagents=record.subagents,
    decode=record.decode,
    signs=(b'"user"', b'"assistant"', b'"turn_duration"', b'"call-started"'),
    match=dialogs.match,
    input_style=dialogs.INPUT_STYLE,
    has_queue=dialogs.has_queue,
    subject_of=_subject_of,
    with_channel=_with_channel,
    why_no_channel=_why_no_channel,
    unwanted_variables=(record.NESTED,),
    quotes_pastes=True,
    composes_accents=True,
    refusals=(
        ("\t", "Claude Code turns each tab into spaces; do that first, or name a file"),
        (_INVISIBLE, "Claude Code drops invisible characters; remove them, or name a file"),
        (_IMAGE, "Claude Code takes an image's path on its own line for the image; add a word"),
        (r"\A/[^/\s]*(\s|\Z)", "Claude Code may run a first word with a slash; put another first"),
        (r"\A(exit|quit|:w?q!?)\Z", "Claude Code would exit on that word alone; add another"),
    ),
)
