"""The protocol's methods. Each is a function, whose annotations define its JSON types."""

from __future__ import annotations

import functools
import inspect
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from types import NoneType
from typing import Any, Literal, NamedTuple, Unpack, cast, get_args, get_origin

import attrs
import msgspec

from paneproof._api import shortcuts
from paneproof._api.agent import Agent
from paneproof._api.arguments import SpawnOptions
from paneproof._api.tmux import Tmux
from paneproof._backend.declaration import STEPS
from paneproof._backend.interface import Route, Transport
from paneproof._backend.snapshot import Snapshot
from paneproof._backend.waiting import Waiting, drive
from paneproof._link import codec
from paneproof._link.signature import Signature, signature_of
from paneproof._serve import watching
from paneproof._serve.watching import Call
from paneproof._stores.debts import Debt
from paneproof._stores.follower import Follower
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._stores.store import Store
from paneproof._values.json import pin_object
from paneproof._values.pin import Path, Pin, PinLike
from paneproof._watch.watcher import Watcher

_LOCAL_ONLY = "_key", "_may_have_parent", "progress", "through", "until"
"""Parameters that only Python can give."""
_STORES: dict[type, Callable[[str, Tmux], object]] = {
    Ledger: lambda path, tmux: Ledger(
        path,
        timeout=tmux._settings.timeout,
        transport=cast(Transport, tmux._settings.transport),
        binary=tmux._settings.binary,
    ),
    Follower: lambda path, _: Follower(path),
    Names: lambda path, _: Names(path),
}
"""Opens each kind of store whose methods a client can call. The client gives its path."""
codec.SHAPES |= dict.fromkeys(_STORES, str)
REQUIRED = inspect.Parameter.empty


@attrs.frozen
class Ran:
    """The status, output and errors that the tmux program would have given."""

    returncode: int
    stdout: str
    stderr: str


class Field(NamedTuple):
    """One parameter of a method."""

    name: str
    kind: Any
    default: Any = REQUIRED

    def allows(self, kind: Any) -> bool:
        """Whether the field's type is `kind`, or a union that includes it."""
        return kind in (self.kind, *get_args(self.kind))


@attrs.frozen(slots=False)
class Method:
    """A function that a client can call, and what becomes of it if the client stops waiting."""

    function: Callable[..., Any]
    receiver: str = "tmux"
    """What the function gets as its first argument: `tmux`, `core`, `call`, `agent` or a store."""
    acts: bool = True
    """Whether the method may have changed something by the time that it is cancelled."""
    lasts: Literal["to its end", "while read", "while connected"] = "to its end"
    """How long the method goes on after the client's input has ended.

    A wait goes on while the client can still read its answer. A watch ends at once.
    """
    timeout_parameter: str = "timeout"
    """The parameter that holds the timeout, for a method that lasts `while read`."""
    optional_callbacks: tuple[str, ...] = ()

    @functools.cached_property
    def signature(self) -> Signature:
        """The signature of the function."""
        return signature_of(self.function)

    @functools.cached_property
    def fields(self) -> list[Field]:
        """The parameters that a client may give."""
        found = [Field(self.receiver, self._store)] if self._store else []
        found += [Field("pin", PinLike)] if self.receiver == "agent" else []
        for it in self.signature.parameters:
            kind = self.signature.hints[it.name]
            if it.kind is it.VAR_KEYWORD:
                found += [field for field in API["spawn"].fields if field.name != "argv"]
            elif it.kind is it.VAR_POSITIONAL:
                found.append(Field(it.name, list[kind], ()))  # type: ignore[valid-type]
            elif it.name not in _LOCAL_ONLY:
                found.append(Field(it.name, kind, it.default))
        return found

    @functools.cached_property
    def _parameters(self) -> type:
        members: Any = [
            (it.name, codec.shape(it.kind), *([] if it.default is REQUIRED else [it.default]))
            for it in self.fields
        ]
        return msgspec.defstruct("Parameters", members, kw_only=True, forbid_unknown_fields=True)

    @functools.cached_property
    def _null_is_default(self) -> set[str]:
        optional = (it for it in self.fields if it.default is not REQUIRED)
        return {it.name for it in optional if it.kind is not Any and not it.allows(NoneType)}

    @functools.cached_property
    def _store(self) -> type | None:
        """The class of the store that is the first argument, or `None` if that is no store."""
        return next((it for it in _STORES if it.__name__.lower() == self.receiver), None)

    def arguments(self, params: dict[str, Any]) -> dict[str, Any]:
        """Check and load `params`. A null means the default, unless the type itself allows null."""
        given = {k: v for k, v in params.items() if v is not None or k not in self._null_is_default}
        loaded = codec.load(given, self._parameters)
        return {name: getattr(loaded, name) for name in given}

    def run(self, call: Call, given: dict[str, Any]) -> Any:
        """Carry the method out, with checked arguments."""
        if self._store is None:
            return self._run(call, given)
        store = given[self.receiver] = _STORES[self._store](given[self.receiver], call.tmux)
        with store if isinstance(store, Store) else nullcontext():
            return self._run(call, given)

    def _run(self, call: Call, given: dict[str, Any]) -> Any:
        for name in given.keys() & self.signature.callbacks.keys():
            given[name] = self._callback(call, name) if given[name] else None
        if self.receiver == "core":
            backend = call.tmux._backend
            if self.lasts == "while read":
                return drive(backend.wait(self.function, **given))
            return backend.run(self.function, **given)
        if call.tmux._route:
            # A store can reach a remote pane only through a link that it is given.
            routes = {Route | None: call.tmux, Iterable[Route]: [call.tmux]}
            given |= {name: routes[it] for name, it in self.signature.hints.items() if it in routes}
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

    def _callback(self, call: Call, name: str) -> Callable[[Any], Any]:
        callback, is_required = self.signature.callbacks[name], name not in self.optional_callbacks

        def ask(value: Any) -> Any:
            answer = call.ask(name, {callback.key: value}, is_required)
            # For a yes-or-no question, any answer other than `true` means no.
            is_yes_or_no = callback.answer in (bool, object)
            return answer is True if is_yes_or_no else codec.load(answer, callback.answer)

        return ask


def _debts(ledger: Ledger) -> list[Debt]:
    """Return every debt in the ledger."""
    return list(ledger)


def _start(
    tmux: Tmux,
    argv: Sequence[Path],
    resume: str | None = None,
    kind: str | None = None,
    direct: bool | None = None,
    **spawn_options: Unpack[SpawnOptions],
) -> Pin:
    """Spawn Claude Code or Codex, and wait up to a minute until it is idle or shows a dialog."""
    return Agent.start(tmux, argv, resume, kind=kind, direct=direct, **spawn_options).pin


def _ensure(
    tmux: Tmux,
    key: str,
    argv: Sequence[Path],
    resume: bool = False,
    kind: str | None = None,
    direct: bool | None = None,
    **spawn_options: Unpack[SpawnOptions],
) -> Pin:
    """Find the agent whose pane carries `key`, or start one, which may resume its conversation."""
    return Agent.ensure(tmux, key, argv, resume, kind=kind, direct=direct, **spawn_options).pin


def _methods_of(kind: type, receiver: str) -> dict[str, Method]:
    prefix = "" if kind is Tmux else f"{receiver}."
    return {
        prefix + name: Method(function, receiver)
        for name, function in vars(kind).items()
        if inspect.isfunction(function) and name[0] != "_" and name not in ("close", "path")
    }


def _method_of_step(step: Callable[..., Any]) -> Method:
    declared, is_wait = STEPS[step], get_origin(signature_of(step).result) is get_origin(Waiting)
    lasts: Any = "while read" if is_wait else "to its end"
    return Method(
        step, "core", declared.acts, lasts, declared.timeout_parameter, declared.optional_callbacks
    )


API = _methods_of(Tmux, "tmux") | {"whoami": Method(shortcuts.whoami)}
API |= {"watcher.prove": Method(watching.prove), "watcher.prove_many": Method(watching.prove_many)}
API |= _methods_of(Ledger, "ledger") | {"ledger.debts": Method(_debts, "ledger")}
API |= _methods_of(Follower, "follower") | _methods_of(Names, "names")
API |= _methods_of(Agent, "agent") | {
    "agent.start": Method(_start),
    "agent.ensure": Method(_ensure),
}

for _name in (
    *("run", "agent.ask", "agent.begin", "agent.reply", "agent.interrupt"),
    *("agent.steer", "agent.compact", "agent.clear"),
):
    API[_name] = attrs.evolve(API[_name], lasts="while read")
for _name in (
    *("wait_for", "wait_idle", "wait_exit", "wait_command"),
    *("follower.wait", "agent.status", "agent.wait", "agent.progress"),
):
    API[_name] = attrs.evolve(API[_name], acts=False, lasts="while read")
API["watch"] = attrs.evolve(API["watch"], acts=False, lasts="while connected")

BACKEND = {f"backend.{step.__name__}": _method_of_step(step) for step in STEPS}
BACKEND |= {
    "backend.watch": Method(watching.feed, "call", acts=False, lasts="while connected"),
    "backend.refresh": Method(watching.refresh, "call"),
    "backend.prove_watched": Method(watching.prove_watched, "call"),
}
"""The methods that a link calls for `Tmux(via=)`. They may change with each release."""
