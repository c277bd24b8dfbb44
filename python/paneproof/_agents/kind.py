"""All that differs between agents. Each agent's folder has one `KIND`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from paneproof._agents.entries import Doing, Entry, Opened, ToolCall
from paneproof._agents.screens import InputStyle, Match, Menu
from paneproof._native import SystemProcess


class NoChannel(Exception):
    """A command can have no channel, for the reason in the message."""


class Record(NamedTuple):
    """What the files that an agent keeps of itself say now, apart from its transcript."""

    opened: Opened
    doing: Doing
    files: tuple[Path, ...] = ()
    """The files whose changes matter. A folder would wake every agent's calls for each one's."""


class Kind(NamedTuple):
    """One agent."""

    name: str
    programs: tuple[str, ...]
    flags: Callable[[list[str], str | None], list[str]]
    """Adds to a command the flags by which the agent keeps a record, and resumes a session."""
    with_channel: Callable[[list[str], str | None, Path], list[str]]
    """As `flags`, with a channel in this folder. Raises `NoChannel`."""
    find_record: Callable[[SystemProcess, Record | None], Record | None]
    """Is given the last record of the same process, if there is one, to save a search."""
    find_transcript: Callable[[Path, str], Path | None]
    """Finds the transcript of any session, in the agent's home."""
    decode: Callable[[bytes], list[Entry]]
    """Raises `msgspec.ValidationError` for a line that matters and has another shape."""
    signs: tuple[bytes, ...]
    """Each line that matters holds one of these. One that begins a turn holds the first."""
    input_style: InputStyle
    match: Callable[[Menu, ToolCall, Path | None], Match]
    """Says how well a dialog matches a call, given the agent's working directory."""
    subject_of: Callable[[ToolCall], tuple[str | None, tuple[str, ...]]]
    """Gives the shell command that a call would run, and each path that it would open to writes."""
    subagents: Callable[[SystemProcess, Path], Iterable[Path]] = lambda *_: ()
    """Gives the subagents' transcripts that go with a transcript."""
    kept_subagents: Callable[[Path], Iterable[Path]] = lambda _: ()
    """Gives those of every subagent that it has had, whose tokens the transcript leaves out."""
    has_queue: Callable[[Sequence[str]], bool] = lambda _: False
    """Says whether these rows show a queued message, which Escape would send."""
    is_suspended: Callable[[Sequence[str]], bool] = lambda _: False
    """Says whether these rows show that it waits for a SIGCONT, which no shell is there to send."""
    has_interface: Callable[[list[str]], bool] = lambda _: True
    """Says whether a command opens the agent's interface, and does not just run and end."""
    why_no_channel: Callable[[SystemProcess], str] = lambda _: ""
    advice: str = ""
    """How to start it so that it keeps a record."""
    unwanted_variables: tuple[str, ...] = ()
    """With one of these environment variables it keeps no record."""
    command_variable: str | None = None
    """Its commands have this environment variable, and go on after an interrupt."""
    quotes_pastes: bool = False
    composes_accents: bool = False
    """Its input turns a letter and an accent into one character."""
    refusals: tuple[tuple[str, str], ...] = ()
    """Patterns of prompts that would not reach the model as typed, each with the reason."""
