"""What `serve` does for each of the public methods."""

from __future__ import annotations

import functools
import inspect
import re
import select
import threading
from collections.abc import Iterator
from typing import Any, Protocol

from paneproof._json import pin_object
from paneproof._link import methods
from paneproof._pin import Pin
from paneproof._snapshot import Snapshot
from paneproof._stores.follower import Follower
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._terminal import Terminal
from paneproof._tmux import Tmux
from paneproof._watch import Watcher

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
            for _ in whenever_due(call, result):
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


def whenever_due(call: Call, watcher: Watcher) -> Iterator[None]:
    """Yields each time that a sync is due, until the request is cancelled."""
    due = select.poll()
    due.register(watcher, select.POLLIN)
    while not call.cancelled.is_set():
        if due.poll(_LONGEST_SLEEP * 1000):
            yield
