"""The calls of `Tmux` that start programs, and say whose they are."""

from __future__ import annotations

import inspect
import os
from collections.abc import Sequence
from typing import Any, Literal

from paneproof._api import arguments, owing
from paneproof._api.arguments import Env, Witnesses
from paneproof._api.killing import Killing
from paneproof._backend import steps
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._values.pin import Path, Pin, PinLike, as_pin, as_pins
from paneproof._values.requests import Respawn, Spawn


class Launching(Killing):
    """A part of `Tmux`."""

    __slots__ = ()

    def spawn(
        self,
        argv: Sequence[Path] | None = None,
        *,
        owner: str | None = None,
        env: Env | None = None,
        cwd: Path | None = None,
        remain_on_exit: bool = False,
        history_limit: int | None = None,
        ledger: Ledger | None = None,
        session: str | None = None,
        new_session: bool | None = None,
        window_name: str | None = None,
        size: tuple[int, int] | None = None,
        split: PinLike | None = None,
        direction: Literal["below", "above", "left", "right"] = "below",
        length: int | str | None = None,
        witnesses: Witnesses = (),
        clear_env: bool = False,
        log: Path | None = None,
        full: bool = False,
        _key: tuple[str, str] | None = None,
    ) -> Pin:
        """Start `argv`, or the user's shell, in a new window or in a `split` of a pin.

        It creates the session (`"paneproof"` unless named) and the server if need be, and never
        takes the user's focus. The pane gets the caller's `PATH` and folder. `env` reaches it
        alone, and `None` unsets a variable; with `clear_env` it gets none of the server's. With a
        ledger no pane leaks, whenever the caller crashes. `log` gets every byte of its output, from
        the first. A missing executable or folder, or a log that cannot be opened, is
        `CommandFailed`.

        `new_session` demands or forbids a new session. `size` is columns and rows, and `length` is
        cells or a share such as `"30%"`. A `full` split goes across the whole window. It returns
        once the program has started. What `execve` would not take is refused first.

        >>> worker = tmux.spawn(["sh", "-c", "echo $ROLE; read line"], env={"ROLE": "tester"})
        >>> tmux.wait_for(worker, "tester").match[0]
        'tester'
        """
        options: Spawn = {
            "program": arguments.program(argv, env, clear_env, cwd, log),
            "owner": owner,
            "key": _key,
            "remain_on_exit": remain_on_exit,
            "history_limit": history_limit and arguments.count("history_limit", history_limit),
            "session": session,
            "new_session": new_session,
            "window_name": window_name,
            "size": size
            and (arguments.count("columns", size[0]), arguments.count("rows", size[1])),
            "split": None if split is None else as_pin(split),
            "direction": direction,
            "full": full,
            "length": None if length is None else str(length),
            "witnesses": as_pins(witnesses),
        }
        return owing.spawn(self._backend, ledger, options)

    def respawn(
        self,
        pin: PinLike,
        argv: Sequence[Path] | None,
        *,
        env: Env | None = None,
        cwd: Path | None = None,
        ledger: Ledger | None = None,
        clear_env: bool = False,
        log: Path | None = None,
        reap: bool | None = None,
        grace: float = 2.0,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Replace a live or dead occupant, keeping its owner, its key and its debt in `ledger`.

        The old family is ended first, as by `kill`. With `reap=False` the old process is only hung
        up on, and the next kill of this pane ends what it has left. That is all that can be done
        where the server's processes cannot be seen, and there `reap=True` is `Refused`.

        >>> newcomer = tmux.respawn(pin, ["sleep", "600"])
        >>> newcomer.owner, tmux.prove(pin).reason
        ('team:a', 'identity_changed')
        """
        options: Respawn = {
            "program": arguments.program(argv, env, clear_env, cwd, log),
            "reap": reap,
            "grace": grace,
            "witnesses": as_pins(witnesses),
        }
        return owing.done("respawn", owing.respawn(self._backend, ledger, as_pin(pin), options))

    def ensure(
        self,
        /,
        key: str,
        argv: Sequence[Path] | None,
        *,
        name: str | None = None,
        names: Names | None = None,
        key_env: str = "PANEPROOF_KEY",
        **spawn_options: Any,
    ) -> Pin:
        """The live pane that carries `key`, as a tag or in `key_env`, or else a new one.

        With `names`, the key's name file is rewritten either way. Several matches, or one with an
        owner other than `owner=`, are refused as `ambiguous`. Racing calls make one pane if they
        have the same `names`, or none. A new pane replaces the owner's dead ones with that key.

        A match that has no owner is claimed, and with a `ledger` one that has a debt is adopted. A
        pane that has yet to start its program is waited for, until it is five seconds old. If no
        pane matches, but one that hides its variables was started with the same program, that is
        refused too.

        >>> first = tmux.ensure("tab-1", ["sleep", "600"], name="builder", names=names)
        >>> tmux.ensure("tab-1", ["sleep", "600"], name="tester", names=names) == first
        True
        """
        exported = {} if name is None else Names._exported(name)
        locks = names or Names(f"/tmp/paneproof-{os.getuid()}")
        inspect.signature(self.spawn).bind(**spawn_options)
        witnesses = spawn_options["witnesses"] = as_pins(spawn_options.get("witnesses", ()))
        # Callers that queue behind a stalled server find that out for themselves.
        with locks._locked(meanwhile=lambda: self.find(no_server_ok=True)):
            found = self._backend.run(
                steps.adopt,
                key=key,
                variable=key_env,
                owner=spawn_options.get("owner"),
                program=os.fsdecode(argv[0]) if argv else None,
                witnesses=witnesses,
            )
            if names is not None and name is not None:
                names.write(key, name)
            if found is not None:
                if (ledger := spawn_options.get("ledger")) is not None:
                    owing.hold(ledger, found, only_if_owed=True)
                return owing.done("reattach", found)
            spawn_options["env"] = {**(spawn_options.get("env") or {}), **exported}
            dead = [it for it in self.find(key=key, no_server_ok=True) if it.dead]
            pin = self.spawn(argv, _key=(key, key_env), **spawn_options)
            own = [pane for pane in dead if pane.owner in (None, spawn_options.get("owner"))]
            if own:
                self.teardown(own, reap=False)
            return pin

    def claim(
        self,
        pin: PinLike,
        owner: str | None,
        ledger: Ledger | None = None,
        *,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Set the owner, or with `None` release it, if it is still the one that `pin` has.

        A bare id must be untagged. Refuses, as `not_ready`, a pane that is being killed. Its debt
        in `ledger` follows it, even if the caller crashes. Returns the pin to use from now on.

        >>> tmux.claim(pin, "team:b").owner, tmux.prove(pin).reason
        ('team:b', 'owner_changed')
        """
        pin, witnesses = as_pin(pin), as_pins(witnesses)
        return owing.done("claim", owing.claim(self._backend, ledger, pin, owner, witnesses))
