"""Starting an agent, or finding the one that has a key, so that a failure leaves nothing behind."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from paneproof._agents import starts
from paneproof._agents.kinds import kinds
from paneproof._agents.starts import Launch, StartSpec
from paneproof._api import ensuring
from paneproof._api.tmux import Tmux
from paneproof._values.agent import AgentStatus
from paneproof._values.errors import (
    CommandFailed,
    Error,
    InvalidInput,
    NotLive,
    Refused,
    WaitTimeout,
)
from paneproof._values.log import log
from paneproof._values.pin import Pane, Path, Pin
from paneproof._values.proof import Gone

_EXITING = 2.0
"""Seconds by which a pane's occupant may outlast its agent."""
_LAST_LINES = 40
"""How many lines above the screen are shown in the error for an agent that has died."""


def start_spec(
    argv: Sequence[Path], kind: str | None, direct: bool | None, options: Mapping[str, Any]
) -> StartSpec:
    """Check the arguments that `Agent.start` and `Agent.ensure` share."""
    words = [os.fsdecode(word) for word in argv]
    if not words:
        raise InvalidInput("argv is empty. Give the agent's command, such as ['claude'].")
    agent = starts.kind_in(words) if kind is None else kinds().get(kind)
    if agent is None and kind is not None:
        raise InvalidInput(f"kind must be one of {list(kinds())}, not {kind!r}.")
    if agent is None:
        raise InvalidInput(
            f"argv starts {words[0]!r}, which is not Claude Code or Codex. If it is a wrapper, "
            f"give kind as one of {list(kinds())}. For another program, use Tmux.spawn."
        )
    search = options.get("cwd"), (options.get("env") or {}).get("PATH")
    directory, path = (os.fsdecode(it) if it else None for it in search)
    env = options.get("env") or {}
    homes = {name: os.fsdecode(env[name] or "") for name in starts.HOME_VARIABLES if name in env}
    return StartSpec(agent.name, words, direct, directory, path, homes=homes)


class Start:
    """A start of an agent. A dead pane is kept until `finish`, so that its output can be read."""

    def __init__(self, tmux: Tmux, spec: StartSpec, options: Mapping[str, Any]) -> None:
        self._tmux, self.spec, self._options = tmux, spec, dict(options)
        self._lock, self._is_undone = threading.RLock(), False
        self._launch: Launch | None = None
        self.spawned: Pin | None = None

    def pane(self) -> Pin:
        """Return the pane that has the key, or else spawn one."""
        if (key := self.spec.key) is None:
            return self._spawn(self.spec.argv, **self._options)
        tmux, options = self._tmux, dict(self._options)
        naming = options.pop("name", None), options.pop("names", None)
        key_env = options.pop("key_env", "PANEPROOF_KEY")
        pin = ensuring.ensure(tmux, key, self.spec.argv, *naming, key_env, options, self._spawn)
        if self.spawned is None:
            tmux._backend.run(starts.require_agent, pin)
        return pin

    def finish(self, pin: Pin, status: AgentStatus | None) -> None:
        """Raise if the agent has died, or lacks a channel that was demanded."""
        if status and status.state == "ended":
            with suppress(WaitTimeout):
                self._tmux.wait_exit(pin, _EXITING)
        if self.spawned and not self._options.get("remain_on_exit"):
            with suppress(NotLive):
                self._tmux.command(pin, "set-option", "-pu", "remain-on-exit")
                # Before tmux 3.7, `spawn` adds a pipe to a pane with `remain_on_exit`, to save its
                # last output. Close that pipe.
                if self._options.get("log") is None:
                    self._tmux.command(pin, "pipe-pane")
        proof = self._tmux.prove(pin)
        if isinstance(proof, Gone) or (status and status.state == "ended"):
            raise self._death(pin, proof.pane if isinstance(proof, Gone) else None)
        # If the agent shows a start-up dialog, such as the one about trust, its channel may still
        # come.
        if status is None or status.direct or status.state not in ("idle", "working"):
            return
        if self.spec.direct is not False and not (self._launch and self._launch.why_no_channel):
            self._lack_channel(self._tmux._backend.run(starts.explain_channel, pin))

    def undo(self) -> None:
        """Remove the pane and the channel's directory. This waits for a spawn that is under way."""
        with self._lock:
            self._is_undone = True
            with suppress(Error):
                if self.spawned is not None:
                    self._tmux.kill(self.spawned, grace=0)
            with suppress(Error):
                if self._launch is not None:
                    self._tmux._backend.run(starts.settle_launch, self._launch, None)

    def _spawn(self, _: object, /, **options: Any) -> Pin:
        backend = self._tmux._backend
        with self._lock:
            if self._is_undone:
                raise InvalidInput("The start was cancelled, so no pane was made.")
            launch = self._launch = backend.run(starts.prepare_launch, self.spec)
            if launch.why_no_channel:
                self._lack_channel(launch.why_no_channel)
            # A pane that remains only during the start needs no parent for the rest of its life.
            options["_may_have_parent"] = bool(options.get("remain_on_exit") or options.get("log"))
            options |= {"env": {**(options.get("env") or {}), **launch.env}, "remain_on_exit": True}
            pin = self.spawned = self._tmux.spawn(launch.argv, **options)
            backend.run(starts.settle_launch, launch, pin)
        log.info("start %s in %s", self.spec.kind, pin.pane_id)
        return pin

    def _lack_channel(self, why: str) -> None:
        if self.spec.direct:
            raise Refused(
                f"{self.spec.kind} can have no channel: {why.removesuffix('.')}. "
                "To drive it through its screen, leave out direct=True.",
                "unsupported",
            )
        log.warning("%s is driven through its screen, with no channel: %s", self.spec.kind, why)

    def _death(self, pin: Pin, pane: Pane | None) -> Error:
        how, screen = "has ended", ""
        if pane is not None and pane.exit_signal:
            how = f"was ended by signal {pane.exit_signal}"
        elif pane is not None and pane.exit_status is not None:
            how = f"has exited with status {pane.exit_status}"
        with suppress(Error):
            shown = self._tmux.capture(pin, history=_LAST_LINES, join=True).splitlines()
            screen = "\n".join(it for it in shown if it and not it.startswith("Pane is dead"))
        return CommandFailed._showing(f"{self.spec.kind} {how} at its start", screen)
