"""Starting an agent so that it can be followed, and explaining one that cannot be."""

from __future__ import annotations

import os
import shutil

from paneproof._agents.finding import find_agent
from paneproof._agents.helper import folder as folders
from paneproof._agents.kind import Kind
from paneproof._agents.kinds import kind_named_in, kinds
from paneproof._backend.declaration import step
from paneproof._native import Client
from paneproof._values.log import log
from paneproof._values.pin import Pin


def kind_in(words: list[str]) -> Kind | None:
    """Return the agent that a command names. A wrapper such as `env` may come first."""
    return next(filter(None, (kind_named_in(words[at:]) for at in range(len(words)))), None)


@step(acts=True)
def command_for(
    core: Client,
    kind: str,
    argv: list[str],
    resume: str | None,
    direct: bool,
    search: list[str | None],
) -> list[str]:
    """Return the command that starts an agent. `search` is the pane's directory and `PATH`."""
    agent, (directory, path) = kinds()[kind], search
    program = os.path.join(directory or "", argv[0]) if "/" in argv[0] else argv[0]
    # A helper in front would hide a missing program from `spawn`.
    if direct and shutil.which(program, path=path):
        folder, command = None, None
        try:
            command = agent.with_channel(argv, resume, folder := folders.make(kind))
        except OSError as error:
            log.warning("%s gets no channel, since its files cannot be made: %s", kind, error)
        finally:
            if folder and command is None:
                folders.remove(folder)
        if command is not None:
            return command
    return agent.flags(argv, resume)


@step(acts=True)
def discard_channel(core: Client, command: list[str]) -> None:
    """Remove the folder that `command_for` made, after a start that has failed."""
    if named := folders.named_in(command):
        folders.remove(named[0])


@step(acts=False)
def explain_channel(core: Client, pin: Pin) -> str:
    """Say where an agent's helper has kept a fault, or else why the agent may have no channel."""
    found = find_agent(core, pin)
    if found.channel_folder and (fault := found.channel_folder / folders.FAULT).exists():
        return f"its helper has kept what it could not read in {fault}"
    known = found.kind and found.process and found.kind.why_no_channel(found.process)
    return known or "it was not started with one, as Agent.start and `paneproof start` do"
