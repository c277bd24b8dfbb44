"""Claude Code's `Kind`, and how to start it with a channel."""

import json
import os
import shlex
from pathlib import Path

from paneproof._agents.claude import dialogs, options, record
from paneproof._agents.command_line import CommandLine
from paneproof._agents.entries import ToolCall
from paneproof._agents.helper import directories
from paneproof._agents.kind import Kind, NoChannel
from paneproof._native import VERSION, SystemProcess
from paneproof._values.errors import InvalidInput

_INVISIBLE = r"[\u00ad\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e001f]"
_IMAGE = r"(?im)^\s*[\"']?[/~].*\.(png|jpe?g|gif|webp)[\"']?\s*$"


def _followed(argv: list[str]) -> CommandLine:
    """Parse a command. Raises `InvalidInput` if its agent could not be followed."""
    if why := options.why_unfollowed(command := options.parse(argv)):
        raise InvalidInput(f"nothing was started, since the agent could not be followed: {why}")
    return command


def _with_channel(argv: list[str], session: str | None, directory: Path) -> list[str]:
    """Write a copy of the mod, and return a command that loads it.

    Each start needs its own copy, because Claude Code writes to the mod's directory.
    """
    if why := options.why_no_channel(command := _followed(argv)):
        raise NoChannel(why)
    facts = {
        "HELPER": directories.helper_command("paneproof._agents.helper.child", directory, "claude"),
        "FORM": (form := str(directory / "mod/form")),
        "HAS_FIRST_PROMPT": bool(command.prompt()),
    }
    # Only a command hook can answer a form, so this one prints the answer that the mod has saved.
    answering = {"type": "command", "command": f"cat {shlex.quote(form)} 2>/dev/null || true"}
    hooks = {"modules": ["./mod.js"], "hooks": {"ElicitationResult": [{"hooks": [answering]}]}}
    for name, text in {
        ".claude-plugin/plugin.json": json.dumps({"name": "paneproof", "version": VERSION}),
        "hooks/hooks.json": json.dumps(hooks),
        "hooks/helper.js": "".join(
            f"export const {name} = {json.dumps(it)};\n" for name, it in facts.items()
        ),
        "hooks/mod.js": Path(__file__).with_name("mod.js").read_text("utf-8"),
    }.items():
        (path := directory / "mod" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return options.with_flags(command, session, "--plugin-dir", str(directory / "mod"))


def _why_no_channel(process: SystemProcess) -> str:
    if why := options.why_no_channel(options.parse(argv := process.argv())):
        return why
    if directories.named_in(argv):
        return "it has not loaded the mod: it is too old, or a setting turns mods off"
    return ""


def _subject_of(call: ToolCall) -> tuple[str | None, tuple[str, ...]]:
    command = call.input.get("command") if call.tool in ("Bash", "Monitor", "PowerShell") else None
    path = call.input.get(dialogs.FILE_TOOLS.get(call.tool, ""))
    # Claude Code removes each `..` together with the name before it, even if that is a symbolic
    # link.
    paths = (os.path.normpath(path),) if isinstance(path, str) else ()
    return command if isinstance(command, str) else None, paths


KIND = Kind(
    "claude",
    programs=options.SYNTAX.programs,
    parse=options.parse,
    home_in=record.home_in,
    flags=lambda argv, session: options.with_flags(_followed(argv), session),
    has_interface=options.has_interface,
    find_record=record.find,
    find_transcript=record.find_transcript,
    subagents=lambda _, transcript: record.subagents(transcript),
    kept_subagents=record.subagents,
    decode=record.decode,
    line_markers=(
        b'"user"',
        b'"assistant"',
        b'"turn_duration"',
        b'"call-started"',
        b'"promptKept"',
    ),
    match=dialogs.match,
    input_style=dialogs.INPUT_STYLE,
    has_queue=dialogs.has_queue,
    is_suspended=dialogs.is_suspended,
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
