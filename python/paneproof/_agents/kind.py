"""All that differs between agents. Each agent's folder has one `KIND`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from paneproof._agents.command_line import CommandLine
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
    """The files to watch. Watching their directory would wake each agent's calls for all agents."""
    until_first_turn: Doing | None = None
    """Replaces `doing` until the transcript shows the prompt of the agent's command line."""


class Kind(NamedTuple):
    """How to start, read and drive one kind of agent."""

    name: str
    programs: Collection[str]
    flags: Callable[[list[str], str | None], list[str]]
    """Adds to a command the flags by which the agent keeps a record, and resumes a session."""
    with_channel: Callable[[list[str], str | None, Path], list[str]]
    """As `flags`, with a channel in this folder. Raises `NoChannel`."""
    find_record: Callable[[SystemProcess, Record | None], Record | None]
    """Reads a process's record. It is given the previous one, if any, to save a search."""
    find_transcript: Callable[[Path, str], Path | None]
    """Finds the transcript of any session, in the agent's home."""
    decode: Callable[[bytes], list[Entry]]
    """Reads a transcript's line. Raises `msgspec.ValidationError` if its shape is unexpected."""
    signs: tuple[bytes, ...]
    """Each relevant line contains one of these, and a line that begins a turn has the first."""
    input_style: InputStyle
    match: Callable[[Menu, ToolCall, Path | None], Match]
    """Says how well a dialog matches a call, given the agent's working directory."""
    subject_of: Callable[[ToolCall], tuple[str | None, tuple[str, ...]]]
    """Gives the shell command that a call would run, and each path that it would open to writes."""
    subagents: Callable[[SystemProcess, Path], Iterable[Path]] = lambda *_: ()
    """Gives the transcripts of the subagents that may be running, given the agent's own."""
    kept_subagents: Callable[[Path], Iterable[Path]] = lambda _: ()
    """Gives the transcripts of all subagents so far, whose tokens the agent's own leaves out."""
    acceptance_of: Callable[[ToolCall, list[list[str]]], str] = lambda *_: ""
    """Gives the prompt that answers offered questions, or the choice that approves a plan."""
    parse: Callable[[Sequence[str]], CommandLine] | None = None
    """Splits its command line, if that can have a prompt."""
    home_in: Callable[[Callable[[str], str | None], Path], Path] = lambda _, folder: folder
    """Gives the directory of its files, from its environment variables and working directory."""
    has_queue: Callable[[Sequence[str]], bool] = lambda _: False
    """Says whether these rows show a queued message, which Escape would send."""
    is_suspended: Callable[[Sequence[str]], bool] = lambda _: False
    """Says whether these rows show that it is suspended, with no shell to bring it back."""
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
