"""What the far side does for each step that `Tmux(via=)` asks of it."""

from __future__ import annotations

import functools
import threading
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paneproof._errors import ProofUnavailable
from paneproof._link.calls import Call, whenever_due
from paneproof._link.tagged import decode, encode
from paneproof._pin import Pane
from paneproof._tmux import Tmux
from paneproof._watch import turn_at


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
        """Sends each sync that has events, until cancelled.

        The panes go with it if they have changed. One that is as it was last sent goes as its id.
        """
        lock, sent = threading.Lock(), set[Pane]()

        def sync(fresh: bool) -> None:
            nonlocal sent
            with turn_at(lock, call.tmux._settings[0]) as has_turn:
                if not has_turn:
                    return
                events, panes = watcher.sync(fresh), None
                if fresh or any(event.kind != "output" for event in events):
                    with suppress(ProofUnavailable):
                        unchanged = sent - {event.pane for event in events}
                        current = list(watcher.snapshot)
                        panes = [pane.id if pane in unchanged else pane for pane in current]
                        sent = set(current)
                if events or fresh:
                    call.notify("sync", {"events": encode(list(events)), "panes": encode(panes)})

        with call.tmux.watch(**options) as watcher:
            self._refreshers[number] = lambda: sync(True)
            try:
                sync(True)
                for _ in whenever_due(call, watcher):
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
