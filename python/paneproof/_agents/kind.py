"""The description of a kind of agent. Each agent's directory defines one as `KIND`."""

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
    """What an agent's own files, other than its transcript, say about it now."""

    opened: Opened
    doing: Doing
    files: tuple[Path, ...] = ()
    """The files to watch. Watching their directory would wake each agent's calls for all agents."""
    until_first_turn: Doing | None = None
    """The activity to report until the transcript shows the prompt from the command line."""


class Kind(NamedTuple):
    """How to start, read and drive one kind of agent."""

    name: str
    programs: Collection[str]
    flags: Callable[[list[str], str | None], list[str]]
    """Adds the flags that make the agent keep a record, and resume a session if one is given."""
    with_channel: Callable[[list[str], str | None, Path], list[str]]
    """Does as `flags` does, and adds a channel in the given directory. May raise `NoChannel`."""
    find_record: Callable[[SystemProcess, Record | None], Record | None]
    """Reads a process's record. The previous record, if any, is passed in to save a search."""
    find_transcript: Callable[[Path, str], Path | None]
    """Finds the transcript of any session, in the agent's home."""
    decode: Callable[[bytes], list[Entry]]
    """Reads a transcript's line. Raises `msgspec.ValidationError` if its shape is unexpected."""
    line_markers: tuple[bytes, ...]
    """Each relevant line contains one of these strings. A line that begins a turn has the first."""
    input_style: InputStyle
    match: Callable[[Menu, ToolCall, Path | None], Match]
    """Says how well a dialog matches a call, given the agent's working directory."""
    subject_of: Callable[[ToolCall], tuple[str | None, tuple[str, ...]]]
    """Gives the shell command that a call would run, and each path that it would open to writes."""
    subagents: Callable[[SystemProcess, Path], Iterable[Path]] = lambda *_: ()
    """Gives the transcripts of the subagents that may be running, given the main transcript."""
    kept_subagents: Callable[[Path], Iterable[Path]] = lambda _: ()
    """Gives the transcripts of all subagents so far. The main transcript omits their tokens."""
    acceptance_of: Callable[[ToolCall, list[list[str]]], str] = lambda *_: ""
    """Gives the prompt that answers offered questions, or the choice that approves a plan."""
    parse: Callable[[Sequence[str]], CommandLine] | None = None
    """Parses the agent's command line. This is needed only if the command can have a prompt."""
    home_in: Callable[[Callable[[str], str | None], Path], Path] = lambda _, directory: directory
    """Gives the agent's home, from its environment variables and its working directory."""
    has_queue: Callable[[Sequence[str]], bool] = lambda _: False
    """Says whether these rows show a queued message, which Escape would send."""
    is_suspended: Callable[[Sequence[str]], bool] = lambda _: False
    """Says whether these rows show that the agent is suspended, with no shell to resume it."""
    has_interface: Callable[[list[str]], bool] = lambda _: True
    """Says whether a command opens the agent's interface, and does not just run and end."""
    why_no_channel: Callable[[SystemProcess], str] = lambda _: ""
    advice: str = ""
    """Advice on how to start the agent so that it keeps a record."""
    unwanted_variables: tuple[str, ...] = ()
    """The environment variables that stop the agent from keeping a record."""
    command_variable: str | None = None
    """The environment variable that marks the agent's commands, if they outlive an interrupt."""
    quotes_pastes: bool = False
    composes_accents: bool = False
    """Whether the agent's input turns a letter and an accent into one character."""
    refusals: tuple[tuple[str, str], ...] = ()
    """Patterns of prompts that would not reach the model as typed, each with the reason."""
