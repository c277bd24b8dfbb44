"""The command that starts an agent so that it can be followed."""

from __future__ import annotations

import os
import shutil

from paneproof._agents.driver import driver_of
from paneproof._agents.kind import Kind
from paneproof._agents.kinds import kind_named_in, kinds
from paneproof._backend.steps import step
from paneproof._native import Client
from paneproof._values.pin import Pin


def kind_in(words: list[str]) -> Kind | None:
    """The agent that a command names. A wrapper such as `env` may come first."""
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
    """`search` is the pane's folder and `PATH`, where they are not the caller's."""
    agent, (folder, path) = kinds()[kind], search
    program = os.path.join(folder or "", argv[0]) if "/" in argv[0] else argv[0]
    # A helper in front would hide a missing program from `spawn`.
    if direct and shutil.which(program, path=path):
        return agent.with_channel(argv, resume)
    return agent.flags(argv, resume)


@step(acts=False)
def why_no_channel(core: Client, pin: Pin) -> str:
    """For an agent that has none."""
    driver = driver_of(pin)
    driver.look(core)
    known = driver.process and driver.kind.why_no_channel(driver.process)
    return known or "it was not started with one, as Agent.start and `paneproof start` do"
