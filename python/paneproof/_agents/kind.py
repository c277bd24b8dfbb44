"""All that differs between agents. Each agent's folder has one `KIND`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from paneproof._agents.entries import Entry, ToolCall
from paneproof._agents.menus import Bearing, Menu
from paneproof._agents.state import Activity
from paneproof._native import SystemProcess


class AgentRecord(NamedTuple):
    """The files that an agent keeps of itself, found through its process, as of now."""

    version: str | None
    session_id: str
    home: Path
    """The folder in which the agent keeps all its conversations."""
    transcript: Path | None
    files: tuple[Path, ...] = ()
    """Others whose changes matter."""
    activity: Activity | None = None
    """`None` where the transcript must tell it."""
    since: float = 0.0
    """When that last changed."""
    flaw: str = ""
    """Why the activity is `unknown`, if that is not just for the agent's version."""


class Kind(NamedTuple):
    """One agent."""

    name: str
    programs: tuple[str, ...]
    flags: Callable[[list[str], str | None], list[str]]
    """What to add to a command so that it keeps a record, and resumes a session."""
    find_record: Callable[[SystemProcess, AgentRecord | None], AgentRecord | None]
    """Given the last record of the same process, if there is one, to save a search."""
    find_transcript: Callable[[Path, str], Path | None]
    """That of any session, given the record's `home`."""
    subagent_transcripts: Callable[[SystemProcess, Path], Iterable[Path]]
    decode: Callable[[bytes], list[Entry]]
    """Raises `msgspec.ValidationError` for a line that matters and has another shape."""
    signs: tuple[bytes, ...]
    """Each line that matters holds one of these. One that begins a turn holds the first."""
    match: Callable[[Menu, ToolCall, Path | None], Bearing]
    """How a dialog bears on a call, given the agent's working folder."""
    draft_in: Callable[[Sequence[str]], str | None]
    """What its input holds, given rows from `without_hints`. `None` if no input is on show."""
    has_queue: Callable[[Sequence[str]], bool]
    """Whether these rows show a message that waits for its turn, and that Escape would send."""
    advice: str = ""
    """How to start it so that it keeps a record."""
    unwanted_variables: tuple[str, ...] = ()
    """With one of these it keeps none."""
    command_variable: str | None = None
    """Its commands have this variable, and go on after an interrupt."""
    quotes_pastes: bool = False
    refusals: tuple[tuple[str, str], ...] = ()
    """Patterns of prompts that would not reach the model as they are, each with the reason."""
