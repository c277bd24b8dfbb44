"""Starting an agent so that it can be followed, and explaining one that cannot be."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import attrs

from paneproof._agents import last_conversation
from paneproof._agents.finding import find_agent
from paneproof._agents.helper import directories
from paneproof._agents.journal import digest
from paneproof._agents.kind import Kind, NoChannel
from paneproof._agents.kinds import kind_named_in, kinds
from paneproof._agents.sources.transcript import Transcript
from paneproof._backend import leftovers
from paneproof._backend.declaration import step
from paneproof._native import Client, SystemProcess
from paneproof._values.errors import InvalidInput, StoreError
from paneproof._values.log import log
from paneproof._values.pin import Pin

HOME_VARIABLES = "HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"
"""The environment variables that say where an agent keeps its conversations."""


@attrs.frozen
class StartSpec:
    """What a caller wants to start. `directory` and `path` are the pane's, if they are given."""

    kind: str
    argv: list[str]
    direct: bool | None
    directory: str | None = None
    path: str | None = None
    session: str | None = None
    key: str | None = None
    resumes_key: bool = False
    homes: dict[str, str] = attrs.field(factory=dict)
    """The `HOME_VARIABLES` that the caller sets for the pane. Those that it unsets are empty."""


@attrs.frozen
class Launch:
    """The command and environment variables that start an agent, and why it has no channel."""

    argv: list[str]
    env: dict[str, str | None]
    why_no_channel: str = ""


def kind_in(words: list[str]) -> Kind | None:
    """Return the agent that a command names. A wrapper such as `env` may come first."""
    return next(filter(None, (kind_named_in(words[at:]) for at in range(len(words)))), None)


def starts_interface(words: Sequence[str]) -> bool:
    """Whether a command runs an agent and opens its interface, unlike `codex exec`."""
    kind = kind_named_in(words)
    return kind is not None and kind.has_interface(list(words))


@step(acts=True)
def prepare_launch(core: Client, wish: StartSpec) -> Launch:
    """Return how to start an agent, and create the directory of its channel."""
    kind, session = kinds()[wish.kind], wish.session
    argv = [os.path.expanduser(wish.argv[0]), *wish.argv[1:]]
    env: dict[str, str | None] = dict.fromkeys(
        [*kind.unwanted_variables, last_conversation.VARIABLE]
    )
    file = None
    if wish.key is not None:
        file = last_conversation.path_for(core.socket_path, wish.key, kind)
        env[last_conversation.VARIABLE] = str(file)
        session = last_conversation.resumable(file, kind) if wish.resumes_key else session
        last_conversation.expect_start(file, passes_ids=wish.resumes_key and session is None)
    if kind.parse and (prompt := (line := kind.parse(argv)).prompt()) is not None:
        if _has_had(kind, wish, file, prompt):
            log.info("%s has had the prompt of its command, and does not get it again", kind.name)
            argv = line.without_prompt().words()
        elif file:
            last_conversation.expect_prompt(file)
    directory = os.path.expanduser(wish.directory or "")
    program = os.path.join(directory, argv[0]) if "/" in argv[0] else argv[0]
    # Add no helper if the program is missing, so that `spawn` sees that and reports it.
    if wish.direct is False or not shutil.which(program, path=wish.path):
        return Launch(kind.flags(argv, session), env)
    leftovers.sweep(core)
    channel_directory = command = None
    try:
        channel_directory = directories.make(kind.name)
        leftovers.tie(channel_directory, core.socket_path, os.getpid(), is_starter=True)
        command = kind.with_channel(argv, session, channel_directory)
        return Launch(command, env)
    except NoChannel as error:
        return Launch(kind.flags(argv, session), env, str(error))
    except OSError as error:
        return Launch(kind.flags(argv, session), env, f"its files cannot be made: {error}")
    finally:
        if channel_directory and command is None:
            leftovers.remove(channel_directory)


def _has_had(kind: Kind, spec: StartSpec, file: Path | None, prompt: str) -> bool:
    """Whether the conversation that a launch resumes has already had this prompt."""
    transcripts = last_conversation.transcripts(file, kind) if file and spec.resumes_key else []
    if spec.session is not None:
        directory = Path(os.path.expanduser(spec.directory or ""))
        home = kind.home_in({**os.environ, **spec.homes}.get, directory)
        transcripts += filter(None, [kind.find_transcript(home, spec.session)])
    try:
        prompts = (it for path in transcripts for it in Transcript(kind, path, 0).prompts())
        return digest(prompt) in map(digest, prompts)
    except OSError as error:
        raise StoreError(f"nothing was started: a transcript cannot be read: {error}") from None


@step(acts=True)
def settle_launch(core: Client, launch: Launch, pin: Pin | None) -> None:
    """Tie a channel's directory to the pane that was spawned. With no pane, remove it."""
    if named := directories.named_in(launch.argv):
        if pin is None:
            leftovers.remove(named[0])
        elif pin.pid is not None:
            leftovers.tie(named[0], core.socket_path, pin.pid)


@step(acts=False)
def require_agent(core: Client, pin: Pin) -> None:
    """Raise unless the pane runs an agent, or was started by `Agent.ensure`."""
    occupant = SystemProcess.at(pin.pid or 0)
    is_meant = occupant and occupant.variable(last_conversation.VARIABLE)
    if not is_meant and find_agent(core, pin).kind is None:
        raise InvalidInput(f"{pin.pane_id} has that key, and runs neither Claude Code nor Codex")


@step(acts=False)
def explain_channel(core: Client, pin: Pin) -> str:
    """Say where an agent's helper has saved an error, or else why the agent may have no channel."""
    found = find_agent(core, pin)
    if found.channel_directory and (fault := found.channel_directory / directories.FAULT).exists():
        return f"its helper could not read a message, and has saved it in {fault}"
    known = found.kind and found.process and found.kind.why_no_channel(found.process)
    return known or "it was not started with one, as Agent.start and `paneproof start` do"
