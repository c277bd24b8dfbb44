"""The calls of `Tmux` that say what is true of panes."""

from __future__ import annotations

import os
from collections.abc import Mapping

from paneproof._api.reached import Reached
from paneproof._backend import steps
from paneproof._backend.snapshot import Snapshot
from paneproof._values.errors import InvalidInput
from paneproof._values.pin import Pane, Pin, PinLike, as_pin
from paneproof._values.proof import Proof
from paneproof._watch.source import Options
from paneproof._watch.watcher import Watcher


class Proving(Reached):
    """A part of `Tmux`."""

    __slots__ = ()

    def pin(self, pane: PinLike, pid: int | None = None, owner: str | None = None) -> Pin:
        """Freeze a live pane. `pid` and `owner`, if given, must match.

        >>> tmux.pin(pin.pane_id, owner="team:a") == pin
        True
        """
        return self._backend.run(steps.require_live, as_pin(pane), pid, owner).pin

    def prove(self, pin: PinLike) -> Proof:
        """What is true of `pin` now. Always fresh; never raises for what tmux did.

        Even a malformed pane id gives a proof, which is `Unavailable`.

        >>> tmux.prove(pin).status, tmux.prove("%99").reason
        ('live', 'absent')
        """
        return self._backend.run(steps.prove, as_pin(pin))

    def require_live(self, pin: PinLike, pid: int | None = None) -> Pane:
        """The pin's pane, if it is live and has `pid`. Raises otherwise.

        >>> tmux.require_live(pin).owner
        'team:a'
        """
        return self._backend.run(steps.require_live, as_pin(pin), pid, None)

    def snapshot(
        self, fields: Mapping[str, str] | None = None, no_server_ok: bool = False
    ) -> Snapshot:
        """Every pane, in one request. `fields` maps your names to tmux formats.

        Raises `ProofUnavailable`, and never gives a shorter list, if the answer is not whole. With
        `no_server_ok`, no server means no panes.

        >>> snapshot = tmux.snapshot(fields={"command": "#{pane_current_command}"})
        >>> snapshot[pin.pane_id].fields
        {'command': 'bash'}
        """
        return Snapshot(self._backend.snapshot(dict(fields or {}), no_server_ok), {})

    def find(
        self,
        session: str | None = None,
        window: str | None = None,
        owner: str | None = None,
        no_server_ok: bool = False,
        fields: Mapping[str, str] | None = None,
        key: str | None = None,
    ) -> tuple[Pane, ...]:
        """The live or dead panes with exactly these names, and this `key` as `ensure` gives it.

        `no_server_ok` and `fields` are as for `snapshot`.

        >>> [pane.pin for pane in tmux.find(owner="team:a")] == [pin]
        True
        """
        formats = dict(fields or {})
        panes = self._backend.run(steps.find, formats, no_server_ok, session, window, owner)
        return tuple(pane for pane in panes if key is None or pane.key == key)

    def attach_argv(self, pin: PinLike) -> list[str]:
        """The command that shows a person this live or dead pane, from a terminal outside tmux.

        It is not available over a link, which carries no terminal.

        >>> tmux.attach_argv(pin)[3:]
        ['attach-session', '-t', '%0']
        """
        pane, binary = self._backend.run(steps.freeze, as_pin(pin)).pane_id, self._settings.binary
        if self._route:
            raise InvalidInput(
                "attaching needs a terminal, which a link does not carry; attach on the far side"
            )
        return [os.fspath(binary), "-S", self._backend.socket_path, "attach-session", "-t", pane]

    def watch(
        self,
        refresh: float = 0.25,
        fields: Mapping[str, str] | None = None,
        output: bool = False,
        agents: bool = False,
    ) -> Watcher:
        """A watcher that sees what the kernel reports at once, and all else within `refresh`.

        With `output` it also says which panes have been written to, and with `agents` each new
        status of Claude Code or Codex in a pane. It first asks tmux at its first sync.

        >>> with tmux.watch() as watcher:
        ...     [event.kind for event in watcher.sync()]
        ['appeared']
        """
        options = Options(refresh, dict(fields or {}), output, agents)
        return Watcher([self], options, is_over_many=False)
