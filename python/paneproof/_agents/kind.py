"""All that differs between agents. Each agent's folder has one `KIND`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from paneproof._agents.entries import Entry, ToolCall
from paneproof._agents.record import AgentRecord
from paneproof._agents.screens import InputStyle, Match, Menu
from paneproof._native import SystemProcess


class Kind(NamedTuple):
    """One agent."""

    name: str
    programs: tuple[str, ...]
    flags: Callable[[list[str], str | None], list[str]]
    """A command with the flags by which it keeps a record, and resumes a session."""
    find_record: Callable[[SystemProcess, AgentRecord | None], AgentRecord | None]
    """Given the last record of the same process, if there is one, to save a search."""
    find_transcript: Callable[[Path, str], Path | None]
    """That of any session, given the record's `home`."""
    subagent_transcripts: Callable[[SystemProcess, Path], Iterable[Path]]
    decode: Callable[[bytes], list[Entry]]
    """Raises `msgspec.ValidationError` for a line that matters and has another shape."""
    signs: tuple[bytes, ...]
    """Each line that matters holds one of these. One that begins a turn holds the first."""
    match: Callable[[Menu, ToolCall, Path | None], Match]
    """How a dialog bears on a call, given the agent's working folder."""
    input_style: InputStyle
    has_queue: Callable[[Sequence[str]], bool]
    """Whether these rows show a message that waits for its turn, and that Escape would send."""
    subject_of: Callable[[ToolCall], tuple[str | None, tuple[str, ...]]]
    """The shell command that a call would run, and the files that it would write."""
    with_channel: Callable[[list[str], str | None], list[str]]
    """The same, but it opens a channel if it can."""
    why_no_channel: Callable[[SystemProcess], str]
    """What is known of that, for an agent that has none."""
    clearing: str | None = None
    """What must be typed for a new conversation, where the channel cannot ask for one."""
    lingering: tuple[str, ...] = ()
    """The tools whose dialog stays on show, though the channel has taken a reply."""
    has_unreported_dialogs: bool = False
    """Its interface shows dialogs of its own, of which its channel says nothing."""
    takes_prompts_through_input: bool = False
    """Even over its channel, so that a draft is in the way."""
    advice: str = ""
    """How to start it so that it keeps a record."""
    unwanted_variables: tuple[str, ...] = ()
    """With one of these it keeps none."""
    command_variable: str | None = None
    """Its commands have this variable, and go on after an interrupt."""
    quotes_pastes: bool = False
    composes_accents: bool = False
    """Its input turns a letter and an accent into one character."""
    refusals: tuple[tuple[str, str], ...] = ()
    """Patterns of prompts that would not reach the model as they are, each with the reason."""
