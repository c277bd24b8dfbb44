"""What the far side does for each method."""

from __future__ import annotations

import functools
import inspect
import re
import select
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Protocol

from paneproof._errors import ProofUnavailable
from paneproof._json import pin_object
from paneproof._link import methods
from paneproof._link.tagged import decode, encode
from paneproof._pin import Pin
from paneproof._snapshot import Snapshot
from paneproof._stores.follower import Follower
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._terminal import Terminal
from paneproof._tmux import Tmux
from paneproof._watch import Watcher, turn_at

_LONGEST_SLEEP = 0.25
"""Seconds for which a watch may outlast its cancellation."""


class Call(Protocol):
    """One request, as its method sees it."""

    tmux: Tmux
    cancelled: threading.Event

    def ask(self, method: str, params: Any) -> Any:
        """Put a question to the client, and wait for its answer."""

    def notify(self, method: str, params: dict[str, Any]) -> None:
        """Tell the client something about this request."""


def run_api(call: Call, name: str, params: dict[str, Any]) -> Any:
    """Carry out one of `methods.API`. Wrong parameters are a `TypeError`."""
    method, known = methods.API[name], _parameters(name)
    if unknown := params.keys() - known.keys():
        raise TypeError(f"{name} has no parameter {min(unknown)[:100]!r}")
    options = {key: _argument(call, key, value) for key, value in params.items()}
    if method.store and method.store not in options:
        raise TypeError(f"{name} needs the parameter {method.store!r}")
    arguments = [options.pop(method.store) if method.store else call.tmux]
    for key, parameter in known.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            words = options.pop(key, [])
            if not isinstance(words, list):
                raise TypeError(f"{key} is a list")
            arguments += [options.pop("pin", None), *words]
    result = method.function(*arguments, **options)
    if isinstance(result, Watcher):
        with result:
            for _ in _whenever_due(call, result):
                for event in result.sync():
                    call.notify("event", {"event": event})
        return None
    if isinstance(result, Pin):
        return pin_object(result)
    return list(result) if isinstance(result, Snapshot) else result


@functools.cache
def _parameters(name: str) -> dict[str, inspect.Parameter]:
    return methods.API[name].parameters


def _argument(call: Call, name: str, value: Any) -> Any:
    def pattern(given: Any) -> Any:
        return re.compile(given["regex"]) if isinstance(given, dict) else given

    def pin(given: Any) -> Any:
        return given["pin"] if isinstance(given, dict) else given

    timeout, transport, binary, _ = call.tmux._settings
    if value is None:
        return None
    match name:
        case "ledger":
            return Ledger(value, timeout=timeout, transport=transport, binary=binary)
        case "follower":
            return Follower(value)
        case "names":
            return Names(value)
        case "authorize":
            return (lambda pane: call.ask("authorize", {"pane": pane}) is True) if value else None
        case "patterns" if isinstance(value, list):
            return [*map(pattern, value)]
        case "terminals":
            return [Terminal(**each) for each in value]
        case "pin" | "pane" | "split":
            return pin(value)
        case "pins" | "witnesses" if isinstance(value, list):
            return [*map(pin, value)]
        case "ready":
            return pattern(value)
    return value


def _whenever_due(call: Call, watcher: Watcher) -> Iterator[None]:
    due = select.poll()
    due.register(watcher, select.POLLIN)
    while not call.cancelled.is_set():
        if due.poll(_LONGEST_SLEEP * 1000):
            yield


class Core:
    """The steps of `Tmux(via=)`: the native client's methods, and a few that need more than it."""

    def __init__(self) -> None:
        self._refreshers: dict[int, Callable[[], None]] = {}

    def run(self, call: Call, name: str, params: dict[str, Any]) -> Any:
        """Carry out one of the core's reads or actions."""
        arguments, options = decode(params["arguments"]), decode(params["options"])

        def callback(which: str) -> Callable[[Any], Any]:
            return lambda value: decode(call.ask(which, {"value": encode(value)}))

        for which in params["callbacks"]:
            journal = types.SimpleNamespace(
                begin=callback("begin"), extend=_quietly(callback("extend"))
            )
            options[which] = journal if which == "journal" else callback(which)
        own = getattr(self, f"_{name}", None)
        step = functools.partial(own, call) if own else getattr(call.tmux._client, name)
        return encode(step(*arguments, **options))

    def _snapshot(self, call: Call, fields: dict[str, str]) -> Any:
        return call.tmux._client.snapshot(fields).panes()

    def _terminals(self, call: Call, fields: dict[str, str], exported: str, shown: str) -> Any:
        return call.tmux.snapshot(fields).terminals(exported, shown)

    def _submit(self, call: Call, *arguments: Any, **options: Any) -> Any:
        return call.tmux._submit(*arguments, **options)

    def _wait(self, call: Call, kind: str, *arguments: Any, **options: Any) -> Any:
        waits: dict[str, Callable[..., Any]]
        waits = {"text": Tmux.wait_for, "screen": Tmux.wait_idle, "exit": Tmux.wait_exit}
        return waits[kind](call.tmux, *arguments, **options)

    def _watch(self, call: Call, number: int, **options: Any) -> None:
        """Sends each sync that has events, with the panes if they have changed, until cancelled."""
        lock = threading.Lock()

        def sync(fresh: bool) -> None:
            with turn_at(lock, call.tmux._settings[0]) as has_turn:
                if not has_turn:
                    return
                events, panes = watcher.sync(fresh), None
                if fresh or any(event.kind != "output" for event in events):
                    with suppress(ProofUnavailable):
                        panes = list(watcher.snapshot)
                if events or fresh:
                    call.notify("sync", {"events": encode(list(events)), "panes": encode(panes)})

        with call.tmux.watch(**options) as watcher:
            self._refreshers[number] = lambda: sync(True)
            try:
                sync(True)
                for _ in _whenever_due(call, watcher):
                    sync(False)
            finally:
                del self._refreshers[number]

    def _refresh(self, call: Call, number: int) -> None:
        self._refreshers[number]()


def _quietly(callback: Callable[[Any], Any]) -> Callable[[Any], None]:
    """A kill that is committed finishes without its caller, and does not wait long for it."""

    def call(value: Any) -> None:
        def tell() -> None:
            with suppress(Exception):
                callback(value)

        (thread := threading.Thread(target=tell, daemon=True)).start()
        thread.join(0.5)

    return call
