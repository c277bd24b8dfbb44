"""The protocol's methods. Each is a function, whose annotations say the rest."""

from __future__ import annotations

import functools
import inspect
import subprocess
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_origin

import attrs

from paneproof._api import shortcuts
from paneproof._api.agent import Agent
from paneproof._api.reached import members_of
from paneproof._api.tmux import Tmux
from paneproof._backend import steps
from paneproof._backend.snapshot import Snapshot
from paneproof._backend.waiting import Waiting, drive
from paneproof._link import wire
from paneproof._serve import watching
from paneproof._serve.watching import Call
from paneproof._stores.debts import Debt
from paneproof._stores.follower import Follower
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._values.json import pin_object
from paneproof._values.outcome import Outcome, Report
from paneproof._values.pin import Pane, Path, Pin, PinLike
from paneproof._watch.watcher import Watcher

_LOCAL_ONLY = "_key", "progress", "through", "until"
"""Parameters that only Python can give."""
_STORES: dict[str, Callable[[str, Tmux], object]] = {
    "ledger": lambda path, tmux: Ledger(
        path,
        timeout=tmux._settings.timeout,
        transport=tmux._settings.transport,
        binary=tmux._settings.binary,
    ),
    "follower": lambda path, _: Follower(path),
    "names": lambda path, _: Names(path),
}
"""The parameters that are a store's path."""

wire.FORMS |= {kind: wire.Form(str) for kind in (Ledger, Follower, Names)}
wire.FORMS |= {Snapshot: wire.form(list[Pane]), Report: wire.form(list[Outcome])}
wire.FORMS |= dict.fromkeys([Watcher, Iterator], wire.form(None))


@attrs.frozen
class Ran:
    """What the tmux binary would have given."""

    returncode: int
    stdout: str
    stderr: str


wire.FORMS[subprocess.CompletedProcess] = wire.form(Ran)


@attrs.frozen(slots=False)
class Method:
    """`receiver` is its first argument: `tmux`, `core`, `call`, `agent` or a store."""

    function: Callable[..., Any]
    receiver: str = "tmux"

    @functools.cached_property
    def signature(self) -> wire.Signature:
        """That of its function."""
        return wire.signature(self.function)

    @functools.cached_property
    def fields(self) -> list[wire.Field]:
        """The parameters that a client may give."""
        found = [wire.Field(self.receiver, str)] if self.receiver in _STORES else []
        found += [wire.Field("pin", PinLike)] if self.receiver == "agent" else []
        for it in self.signature.parameters:
            kind = self.signature.hints[it.name]
            if it.kind is it.VAR_KEYWORD:
                found += [field for field in API["spawn"].fields if field.name != "argv"]
            elif it.kind is it.VAR_POSITIONAL:
                found.append(wire.Field(it.name, list[kind], ()))  # type: ignore[valid-type]
            elif it.name not in _LOCAL_ONLY:
                found.append(wire.Field(it.name, kind, it.default))
        return found

    @functools.cached_property
    def form(self) -> wire.Form:
        """That of its parameters."""
        return wire.record("Parameters", self.fields)

    @property
    def is_wait(self) -> bool:
        """Whether it changes nothing, and may go on for ever."""
        result = self.signature.result
        return (
            get_origin(result) in (get_origin(Waiting), Iterator)
            or result is Watcher
            or self.function is watching.feed
        )

    def arguments(self, params: dict[str, Any]) -> dict[str, Any]:
        """Check `params`, and do nothing else. A null that a type lacks stands for the default."""
        defaulted = (it for it in self.fields if it.default is not wire.REQUIRED)
        nulls = {
            it.name for it in defaulted if params.get(it.name, 0) is None and not it.is_nullable
        }
        given: dict[str, Any] = self.form.read({k: v for k, v in params.items() if k not in nulls})
        return given

    def run(self, call: Call, given: dict[str, Any]) -> Any:
        """Carry it out, with checked arguments."""
        for name in given.keys() & self.signature.callbacks.keys():
            given[name] = self._question(call, name) if given[name] else None
        for name, make in _STORES.items():
            if given.get(name) is not None:
                given[name] = make(given[name], call.tmux)
        if self.receiver == "core":
            backend = call.tmux._backend
            if self.is_wait:
                return drive(backend.wait(self.function, **given))
            return backend.run(self.function, **given)
        if "through" in self.signature.hints and call.tmux._route:
            given["through"] = [call.tmux] if self.function is Ledger.replay else call.tmux
        if self.receiver == "agent":
            given["agent"] = Agent(call.tmux, given.pop("pin"))
        leading = [given.pop(self.receiver, call if self.receiver == "call" else call.tmux)]
        for it in self.signature.parameters:
            if it.kind is it.VAR_POSITIONAL:
                leading += [given.pop("pin")] if "pin" in given else []
                leading += [*given.pop(it.name, ())]
        result = self.function(*leading, **given)
        if isinstance(result, Watcher):
            return watching.send_events(call, result)
        if isinstance(result, Iterator):
            for step in result:
                call.notify("progress", {"step": step})
            return None
        if isinstance(result, subprocess.CompletedProcess):
            return Ran(result.returncode, result.stdout, result.stderr)
        if isinstance(result, Pin):
            return pin_object(result)
        return list(result) if isinstance(result, Snapshot) else result

    def _question(self, call: Call, name: str) -> Callable[[Any], Any]:
        argument, answer = self.signature.callbacks[name]

        def ask(value: Any) -> Any:
            # A kill that is committed finishes without its caller.
            said = call.ask(name, {wire.subject(argument): value}, name != "extend")
            return said is True if name == "authorize" else wire.form(answer).read(said)

        return ask


def _debts(ledger: Ledger) -> list[Debt]:
    """Every debt in the ledger."""
    return list(ledger)


def _start(
    tmux: Tmux,
    argv: Sequence[Path],
    resume: str | None = None,
    kind: str | None = None,
    direct: bool = True,
    **spawn_options: Any,
) -> Pin:
    """Spawn Claude Code or Codex, and wait up to a minute until it is idle or shows a dialog."""
    return Agent.start(tmux, argv, resume, kind=kind, direct=direct, **spawn_options).pin


def _methods_of(kind: type, receiver: str) -> dict[str, Method]:
    prefix = "" if kind is Tmux else f"{receiver}."
    return {
        prefix + name: Method(function, receiver)
        for name, function in members_of(kind).items()
        if inspect.isfunction(function) and name not in ("close", "path")
    }


API = _methods_of(Tmux, "tmux") | {"whoami": Method(shortcuts.whoami)}
API |= {"watcher.prove": Method(watching.prove), "watcher.prove_many": Method(watching.prove_many)}
API |= _methods_of(Ledger, "ledger") | {"ledger.debts": Method(_debts, "ledger")}
API |= _methods_of(Follower, "follower") | _methods_of(Names, "names")
API |= _methods_of(Agent, "agent") | {"agent.start": Method(_start)}

BACKEND = {f"backend.{step.__name__}": Method(step, "core") for step in steps.ACTS}
BACKEND |= {
    "backend.watch": Method(watching.feed, "call"),
    "backend.refresh": Method(watching.refresh, "call"),
    "backend.prove_watched": Method(watching.prove_watched, "call"),
}
"""What `Tmux(via=)` asks for. These may change with each release."""
