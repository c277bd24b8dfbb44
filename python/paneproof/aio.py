"""The same API for asyncio. Each call but a wait runs the blocking one on a thread.

A cancelled `submit`, `send` or `press` types nothing more. Any other action that has started runs
to its end or its deadline, so treat it as `OutcomeUnknown` and prove the pane. Give `spawn` a
ledger, so that a pane whose pin was never returned is still cleaned up. Cancelling a sync loses no
event.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Generator, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from paneproof import _loop, _tmux, _waits, _watch
from paneproof._output import Found
from paneproof._pin import PinLike, as_pin
from paneproof._proof import Gone
from paneproof._snapshot import Snapshot
from paneproof._watch import Event

__all__ = ["Tmux", "Watcher"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _awaitable(
    method: Callable[Concatenate[_tmux.Tmux, _P], _T],
    run: Callable[..., Awaitable[Any]] = _loop.in_thread,
) -> Callable[Concatenate[Tmux, _P], Coroutine[Any, Any, _T]]:
    @functools.wraps(method)
    async def call(self: Tmux, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        if callable(authorize := kwargs.get("authorize")):
            kwargs["authorize"] = _on_the_loop(authorize)
        result: _T = await run(method, self.blocking, *args, **kwargs)
        return result

    return call


def _on_the_loop(callback: Callable[[Any], object]) -> Callable[[Any], object]:
    """Let a worker thread call `callback`, async or not. Refuses once the caller is cancelled."""
    loop, caller = asyncio.get_running_loop(), asyncio.current_task()
    cancellations = caller.cancelling() if caller else 0

    async def ask(pane: Any) -> object:
        answer = callback(pane)
        if inspect.isawaitable(answer):
            answer = await answer
        return False if caller and caller.cancelling() > cancellations else answer

    return lambda pane: asyncio.run_coroutine_threadsafe(ask(pane), loop).result()


class Tmux:
    """`paneproof.Tmux`, with the same arguments and awaitable methods. `authorize` may be async."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.blocking = _tmux.Tmux(*args, **kwargs)
        """The blocking client underneath."""

    @property
    def socket_path(self) -> str:
        """The absolute path of the server's socket."""
        return self.blocking.socket_path

    pin = _awaitable(_tmux.Tmux.pin)
    prove = _awaitable(_tmux.Tmux.prove)
    require_live = _awaitable(_tmux.Tmux.require_live)
    snapshot = _awaitable(_tmux.Tmux.snapshot)
    find = _awaitable(_tmux.Tmux.find)
    kill = _awaitable(_tmux.Tmux.kill)
    processes = _awaitable(_tmux.Tmux.processes)
    teardown = _awaitable(_tmux.Tmux.teardown)
    spawn = _awaitable(_tmux.Tmux.spawn)
    respawn = _awaitable(_tmux.Tmux.respawn)
    ensure = _awaitable(_tmux.Tmux.ensure)
    claim = _awaitable(_tmux.Tmux.claim)
    attach_argv = _awaitable(_tmux.Tmux.attach_argv)
    submit = _awaitable(_tmux.Tmux.submit, _loop.until_cancelled)
    send = _awaitable(_tmux.Tmux.send, _loop.until_cancelled)
    press = _awaitable(_tmux.Tmux.press, _loop.until_cancelled)
    capture = _awaitable(_tmux.Tmux.capture)
    read = _awaitable(_tmux.Tmux.read)
    command = _awaitable(_tmux.Tmux.command)

    async def wait_for(
        self,
        pin: PinLike,
        *patterns: _waits.Pattern,
        since: str | None = None,
        quiet: float = 0.0,
        timeout: float | None = 30.0,
    ) -> Found:
        """`paneproof.Tmux.wait_for`."""
        wait = _waits.ForText(as_pin(pin), patterns, since, quiet, timeout)
        return await self._wait(wait)

    async def wait_idle(
        self, pin: PinLike, quiet: float = 0.5, timeout: float | None = 30.0
    ) -> str:
        """`paneproof.Tmux.wait_idle`."""
        return await self._wait(_waits.ForIdle(as_pin(pin), timeout, quiet))

    async def wait_exit(self, pin: PinLike, timeout: float | None = None) -> Gone:
        """`paneproof.Tmux.wait_exit`."""
        return await self._wait(_waits.ForExit(as_pin(pin), timeout))

    async def _wait(self, wait: _waits.Wait[_T]) -> _T:
        far = self.blocking._far
        return await (
            _loop.run(wait, self.blocking._client) if far is None else _loop.run_far(wait, far)
        )

    close = _awaitable(_tmux.Tmux.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def watch(
        self, refresh: float = 0.25, fields: Mapping[str, str] | None = None, output: bool = False
    ) -> Watcher:
        """A watcher for `async with` and `async for`. Awaiting it is allowed, and not needed."""
        return Watcher(self.blocking.watch(refresh, fields, output))


class Watcher:
    """`paneproof.Watcher` for one task. `async for` yields each event, until it is closed."""

    def __init__(self, blocking: _watch.Watcher) -> None:
        self._blocking = blocking
        self._asking: Awaitable[None] | None = None
        self._events: deque[Event] = deque()
        self._wake: Callable[[], None] | None = None
        self._is_closed = False

    async def sync(self, fresh: bool = False) -> tuple[Event, ...]:
        """What has happened since the last sync. A quiet one stays on the loop's thread."""
        await self._catch_up(fresh)
        events = tuple(self._events)
        self._events.clear()
        return events

    async def _catch_up(self, fresh: bool) -> None:
        if self._asking is not None:
            await asyncio.shield(self._asking)
        if fresh or not self._blocking._is_quiet():
            self._asking = asyncio.ensure_future(self._ask(fresh))
            await asyncio.shield(self._asking)

    async def _ask(self, fresh: bool) -> None:
        try:
            self._events += await _loop.in_thread(self._blocking.sync, fresh)
        finally:
            self._asking = None

    @property
    def snapshot(self) -> Snapshot:
        """The panes as last known. Raises `ProofUnavailable` until a sync has succeeded."""
        return self._blocking.snapshot

    def fileno(self) -> int:
        """A descriptor that is readable when a sync is due."""
        return self._blocking.fileno()

    async def wait(self, timeout: float | None = None) -> bool:
        """Wait until a sync is due. False if `timeout` seconds pass first."""
        if self._events or self._asking is not None or self._blocking.wait(0):
            await asyncio.sleep(0)
            return True
        loop, descriptor = asyncio.get_running_loop(), self.fileno()
        due = loop.create_future()

        def wake() -> None:
            if not due.done():
                loop.remove_reader(descriptor)
                due.set_result(None)

        loop.add_reader(descriptor, wake)
        self._wake = wake
        try:
            return bool((await asyncio.wait([due], timeout=timeout))[0])
        finally:
            wake()

    async def close(self) -> None:
        """Release the descriptors, and end any `async for`."""
        self._is_closed = True
        if self._wake is not None:
            self._wake()
        if self._asking is not None:
            await asyncio.shield(self._asking)
        await _loop.in_thread(self._blocking.close)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._events and not self._is_closed:
            await self.wait()
            if not self._is_closed:
                await self._catch_up(False)
        if self._is_closed:
            raise StopAsyncIteration
        return self._events.popleft()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
