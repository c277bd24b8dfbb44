"""The stand-in: how it is started, and what its record and its screen say."""

import json
import os
from pathlib import Path

import msgspec

from paneproof._agents.conversation import CLOCK_ERROR
from paneproof._agents.entries import Doing, Entry, Opened, ToolCall
from paneproof._agents.helper import directories
from paneproof._agents.kind import Kind, Record
from paneproof._agents.screens import InputStyle, Match, Menu, shows_exactly
from paneproof._native import SystemProcess

ENTRIES = msgspec.json.Decoder(Entry)


class _State(msgspec.Struct):
    opened: Opened
    doing: Doing


def _flags(argv: list[str], session: str | None) -> list[str]:
    return argv if session is None else [*argv, "--resume", session]


def _with_channel(argv: list[str], session: str | None, directory: Path) -> list[str]:
    helper = directories.helper_command("paneproof._agents.helper.child", directory, "stand-in")
    (directory / "helper.json").write_text(json.dumps(helper))
    return [*_flags(argv, session), "--channel", str(directory / "helper.json")]


def _find_record(process: SystemProcess, last: Record | None) -> Record | None:
    if last is None and not any(word.endswith("/stand_in.py") for word in process.argv()[:3]):
        return None
    home = os.path.join(process.variable("TMPDIR") or "/tmp", f"paneproof-stand-in-{os.getuid()}")
    files = (Path(home, f"{process.pid}.json"),)
    try:
        # An earlier process with the same pid may have left the file.
        if files[0].stat().st_mtime < process.started_at() - CLOCK_ERROR:
            return None
        state = msgspec.json.decode(files[0].read_bytes(), type=_State)
    except OSError:
        return None
    except msgspec.DecodeError:
        return Record(Opened("", None, home), Doing("unknown"), files)
    return Record(state.opened, state.doing, files)


def _find_transcript(home: Path, session: str) -> Path | None:
    return path if (path := home / f"{session}.jsonl").exists() else None


def _match(menu: Menu, call: ToolCall, _: Path | None) -> Match:
    """Match a dialog, which shows the tool and then its one argument between dashed rules."""
    if "questions" in call.input:
        return Match.NONE if menu.key_to_allow_once() else Match.POSSIBLE
    rules = [at for at, row in enumerate(menu.above) if row.startswith("╌╌╌")]
    if len(rules) < 2:
        return Match.PARTIAL
    subject = "".join(map(str, call.input.values()))
    return (
        Match.EXACT if shows_exactly(menu.above[rules[-2] + 1 : rules[-1]], subject) else Match.NONE
    )


def _subject_of(call: ToolCall) -> tuple[str | None, tuple[str, ...]]:
    command, path = call.input.get("command"), call.input.get("file_path")
    return None if command is None else str(command), () if path is None else (str(path),)


KIND = Kind(
    "stand-in",
    programs=("stand_in.py",),
    flags=_flags,
    with_channel=_with_channel,
    find_record=_find_record,
    find_transcript=_find_transcript,
    decode=lambda line: [ENTRIES.decode(line)],
    line_markers=(b'"Began"', b'"type"'),
    input_style=InputStyle(marker="❯", rule="─"),
    match=_match,
    subject_of=_subject_of,
)
