"""One tmux server: its proofs and its guarded actions."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from paneproof import _names, _native
from paneproof._errors import InvalidInput, log
from paneproof._ledger import Ledger
from paneproof._names import Names
from paneproof._outcome import Outcome, Report, outcome_from
from paneproof._pin import Pane, Path, Pin, PinLike, as_pin, as_pins
from paneproof._proof import Proof, proof_from
from paneproof._snapshot import Snapshot
from paneproof._watch import Watcher

Env = Mapping[str, Path | None]
Witnesses = Iterable[PinLike]


def _program(argv: Sequence[Path] | None, env: Env | None, cwd: Path | None) -> _native._Program:
    if isinstance(argv, str | bytes):
        raise TypeError(f"argv is a list that no shell interprets; try ['sh', '-c', {argv!r}]")
    words = None if argv is None else [os.fsdecode(word) for word in argv]
    variables = (env or {}).items()
    return words, [(name, None if to is None else os.fsdecode(to)) for name, to in variables], cwd


def _count(what: str, number: int) -> int:
    if not 0 <= number < 2**31:
        raise InvalidInput(f"{what} must be from 0 to {2**31 - 1}, not {number}")
    return number


def _allows(answer: object) -> bool:
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError("authorize is async, so it has not decided; use paneproof.aio")
    return answer is None or bool(answer)


def _done(action: str, parts: _native._PinParts) -> Pin:
    pin = Pin(*parts)
    log.info("%s %s: pid %s, owner %r", action, pin.pane_id, pin.pid, pin.owner)
    return pin


class Tmux:
    """A way to one server. It holds no connection, so threads and forked children may share it.

    With no path or name, the socket is found as tmux itself finds it. `timeout` is the seconds
    that tmux has for each step of a call. `config_file` is for a server that `spawn` starts.

    Every action takes `witnesses`, pins on the same server that must be live for it to happen.
    One whose pin is not live raises `NotLive`, `IdentityChanged`, `OwnerChanged` or
    `ProofUnavailable`, and does nothing.
    """

    __slots__ = ("_client", "_settings")

    def __init__(
        self,
        socket_path: Path | None = None,
        *,
        socket_name: str | None = None,
        timeout: float = 5.0,
        transport: Literal["auto", "socket", "binary"] = "auto",
        binary: Path = "tmux",
        config_file: Path | None = None,
    ) -> None:
        self._settings = timeout, transport, binary, config_file
        self._client = _native.Client(socket_path, socket_name, *self._settings)

    @property
    def socket_path(self) -> str:
        """The absolute path of the server's socket."""
        return self._client.socket_path

    def __repr__(self) -> str:
        return f"Tmux({self.socket_path!r})"

    def __getstate__(self) -> tuple[Any, ...]:
        return self.socket_path, self._settings

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        path, self._settings = state
        self._client = _native.Client(path, None, *self._settings)

    def pin(self, pane: PinLike, pid: int | None = None, owner: str | None = None) -> Pin:
        """Freeze a live pane. `pid` and `owner`, if given, must match."""
        return self._client.require_live(as_pin(pane), pid, owner).pin

    def prove(self, pin: PinLike) -> Proof:
        """What is true of `pin` now. Always fresh; never raises for what tmux did."""
        return proof_from(self._client.prove(as_pin(pin)))

    def require_live(self, pin: PinLike, pid: int | None = None) -> Pane:
        """The pin's pane, if it is live and has `pid`. Raises otherwise."""
        return self._client.require_live(as_pin(pin), pid, None)

    def snapshot(self, fields: Mapping[str, str] | None = None) -> Snapshot:
        """Every pane, in one request. `fields` maps your names to tmux formats.

        Raises `ProofUnavailable`, and never gives a shorter list, if the answer is not whole.
        """
        return Snapshot(self._client.snapshot(list(fields.items()) if fields else ()), {})

    def find(
        self,
        session: str | None = None,
        window: str | None = None,
        owner: str | None = None,
        no_server_ok: bool = False,
    ) -> tuple[Pane, ...]:
        """The panes with exactly these names. With `no_server_ok`, no server means no panes."""
        return tuple(self._client.find(session, window, owner, no_server_ok))

    def watch(self, refresh: float = 0.25, fields: Mapping[str, str] | None = None) -> Watcher:
        """A watcher that asks tmux when the kernel reports a change, or every `refresh` seconds."""
        return Watcher(self._client.watch(refresh, list(fields.items()) if fields else ()))

    def kill(
        self,
        pin: PinLike,
        *,
        pid: int | None = None,
        authorize: Callable[[Pane], object] | None = None,
        reap: bool = True,
        grace: float = 2.0,
        allow_self: bool = False,
        witnesses: Witnesses = (),
    ) -> Outcome:
        """Kill the pane if it still has the pinned occupant. Gone is success.

        `authorize(pane)` may raise, return `False` to refuse, or return `None` or `True`. `reap`
        also ends the pane's descendants and POSIX session: TERM, at most `grace` seconds, KILL.
        The caller's own pane is refused unless `allow_self`.
        """
        pin = as_pin(pin)
        ask = None if authorize is None else lambda pane: _allows(authorize(pane))
        found = self._client.kill(pin, pid, as_pins(witnesses), ask, reap, grace, allow_self)
        return outcome_from(pin, found)

    def teardown(
        self,
        pins: Iterable[PinLike],
        *,
        ledger: Ledger | None = None,
        reap: bool = True,
        grace: float = 2.0,
        witnesses: Witnesses = (),
    ) -> Report:
        """Kill many panes within one grace. One refusal does not stop the rest.

        Witnesses, the caller's own pane and pins without a pid are refused. With a ledger, each
        pin is recorded first, and stays there unless it is settled.
        """
        pins, witnesses = as_pins(pins), as_pins(witnesses)
        if ledger is not None:
            return Report(ledger._teardown(self._client, pins, witnesses, reap, grace))
        jobs = [(pin, witnesses, reap, (), None) for pin in pins]
        return Report(map(outcome_from, pins, self._client.teardown(jobs, False, grace, None)))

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
        _key: tuple[str, str] | None = None,
    ) -> Pin:
        """Start `argv`, or the user's shell, in a new window or in a `split` of a pin.

        It creates the session (`"paneproof"` unless named) and the server if need be, and never
        takes the user's focus. The pane gets the caller's `PATH` and folder. `env` reaches it
        alone, and `None` unsets a variable. With a ledger no pane leaks, whenever the caller
        crashes. A missing executable or folder is `CommandFailed`.
        """
        parts = self._client.spawn(
            _program(argv, env, cwd),
            owner,
            _key,
            remain_on_exit,
            None if history_limit is None else _count("history_limit", history_limit),
            session,
            new_session,
            window_name,
            None if size is None else (_count("columns", size[0]), _count("rows", size[1])),
            None if split is None else as_pin(split),
            direction,
            None if length is None else str(length),
            as_pins(witnesses),
            None if ledger is None else lambda *pin: ledger._hold(Pin(*pin)),
        )
        return _done("spawn", parts)

    def respawn(
        self,
        pin: PinLike,
        argv: Sequence[Path] | None,
        *,
        env: Env | None = None,
        cwd: Path | None = None,
        ledger: Ledger | None = None,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Replace a live or dead occupant, keeping its owner, its key and its debt in `ledger`.

        The old process is only hung up on.
        """
        pin, program, store = as_pin(pin), _program(argv, env, cwd), None
        if ledger is not None:
            pin = Pin(*self._client.freeze(pin))
            move = ledger._hand_over(pin)
            store = lambda *new: move(Pin(*new))  # noqa: E731
        return _done("respawn", self._client.respawn(pin, program, as_pins(witnesses), store))

    def ensure(
        self,
        /,
        key: str,
        argv: Sequence[Path] | None,
        *,
        name: str,
        names: Names,
        key_env: str = "PANEPROOF_KEY",
        **spawn_options: Any,
    ) -> Pin:
        """The live pane that carries `key`, as a tag or in `key_env`, or else a new one.

        Either way the key's name file is rewritten. Several matches, or one with an owner other
        than `owner=`, are refused as `ambiguous`. Racing calls with one `names` make one pane.
        """
        _names.checked(name)
        inspect.signature(self.spawn).bind(**spawn_options)
        witnesses = spawn_options["witnesses"] = as_pins(spawn_options.get("witnesses", ()))
        with names._locked():
            found = self._client.adopt(key, key_env, spawn_options.get("owner"), witnesses)
            names.write(key, name)
            if found is not None:
                return _done("reattach", found)
            spawn_options["env"] = {**(spawn_options.get("env") or {}), _names.NAME_VARIABLE: name}
            return self.spawn(argv, _key=(key, key_env), **spawn_options)

    def claim(self, pin: PinLike, owner: str | None, *, witnesses: Witnesses = ()) -> Pin:
        """Set the owner, or with `None` release it, if it is still the one that `pin` has.

        A bare id must be untagged. Returns the pin to use from now on.
        """
        return _done("claim", self._client.claim(as_pin(pin), owner, as_pins(witnesses)))

    def send(
        self,
        pin: PinLike,
        text: str,
        *,
        enter: bool = False,
        enter_delay: float = 0.2,
        bracketed: bool = True,
        expect_command: str | None = None,
        witnesses: Witnesses = (),
    ) -> None:
        """Paste `text` into this pane alone, in brackets if its program asked for them.

        Refuses control characters other than tab, CR and newline, and, as `not_ready`, a pane
        with input off or without `expect_command` in the foreground. Text that arrived without
        its Enter is `OutcomeUnknown`.
        """
        pin, delay = as_pin(pin), enter_delay if enter else None
        self._client.send(pin, text, delay, bracketed, expect_command, as_pins(witnesses))
        log.info("send %s: %d characters", pin.pane_id, len(text))

    def press(
        self, pin: PinLike, *keys: str, expect_command: str | None = None, witnesses: Witnesses = ()
    ) -> None:
        """Press keys such as `"C-c"` or `"Escape"` in this pane alone. Refuses unknown names."""
        pin = as_pin(pin)
        self._client.press(pin, keys, expect_command, as_pins(witnesses))
        log.info("press %s: %d keys", pin.pane_id, len(keys))

    def capture(
        self,
        pin: PinLike,
        *,
        history: int | None = 0,
        join: bool = False,
        escapes: bool = False,
        witnesses: Witnesses = (),
    ) -> str:
        """The screen of a live or dead pane, after `history` lines above it (`None`: all).

        `join` unwraps long lines, and `escapes` keeps colours.
        """
        lines = None if history is None else _count("history", min(history, 2**31 - 1))
        return self._client.capture(as_pin(pin), lines, join, escapes, as_pins(witnesses))

    def command(self, pin: PinLike, *words: str, witnesses: Witnesses = ()) -> str:
        """Run one tmux command with the pane as its target, and return what it printed.

        The words are tmux's own syntax, so do not pass untrusted text. Refuses another target,
        and any command not known to neither kill, respawn nor type.
        """
        pin = as_pin(pin)
        printed = self._client.command(pin, words, as_pins(witnesses))
        log.info("command %s: %s", pin.pane_id, words[0])
        return printed
