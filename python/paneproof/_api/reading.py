"""The calls of `Tmux` that read a pane's output, or wait for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from paneproof._api import arguments
from paneproof._api.arguments import Witnesses
from paneproof._api.reached import Reached
from paneproof._backend import steps, waits
from paneproof._backend.waiting import Waiting, blocking
from paneproof._values.errors import InvalidInput
from paneproof._values.output import Found, Reading
from paneproof._values.pin import PinLike, as_pin, as_pins
from paneproof._values.proof import Gone


class Observing(Reached):
    """A part of `Tmux`."""

    __slots__ = ()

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

        >>> tmux.capture(pin).split()
        ['$']
        """
        lines = None if history is None else arguments.count("history", min(history, 2**31 - 1))
        pin, witnesses = as_pin(pin), as_pins(witnesses)
        return self._backend.run(steps.capture, pin, lines, join, escapes, witnesses)

    def read(self, pin: PinLike, since: str | None = None) -> Reading:
        r"""The lines that a live or dead pane has finished after the mark `since`, each once.

        With no mark, all that tmux holds. Refuses a mark that is damaged, or another occupant's.

        >>> mark = tmux.submit(pin, "seq 3").mark
        >>> _ = tmux.wait_for(pin, "2\n3\n", since=mark)
        >>> tmux.read(pin, since=mark).text.splitlines()[-3:]
        ['1', '2', '3']
        """
        return self._backend.run(steps.read, as_pin(pin), since)

    def read_many(
        self, pins: Iterable[PinLike], since: Sequence[str | None] | None = None
    ) -> tuple[Reading | None, ...]:
        """As `read` for each pin and the mark at its place in `since`, at far less cost to tmux.

        A pin whose occupant has gone or changed gives `None`. A dead pane can still be read.

        >>> [reading.lost for reading in tmux.read_many([pin], since=[tmux.read(pin).mark])]
        [False]
        """
        pins = as_pins(pins)
        marks = [None] * len(pins) if since is None else [*since]
        if isinstance(since, str) or len(marks) != len(pins):
            raise InvalidInput("since must be a list with one mark, or None, for each pin")
        return self._backend.run(steps.read_many, pins, marks)

    @blocking
    def wait_for(
        self,
        pin: PinLike,
        *patterns: waits.Pattern,
        since: str | None = None,
        quiet: float = 0.0,
        timeout: float | None = 30.0,
    ) -> Waiting[Found]:
        r"""Wait until a pattern shows: a string, which stands for itself, or a compiled one.

        It searches the screen, or all that came after the mark `since`. With `quiet`, the screen
        must then also have been still for that many seconds. Raises `IdentityChanged` on a respawn,
        `NotLive` on an exit, and `WaitTimeout` at the deadline. An outage is waited out.

        >>> mark = tmux.submit(pin, "echo exit $((1 + 2))").mark
        >>> found = tmux.wait_for(pin, "Error", re.compile(r"exit (\d+)"), since=mark)
        >>> found.index, found.match[1]
        (1, '3')
        """
        pin, searches = as_pin(pin), waits.compiled(patterns)
        seen = yield from self._backend.wait(waits.wait_for, pin, patterns, since, quiet, timeout)
        match = searches[seen.pattern].search(seen.text, seen.start)
        assert match is not None
        return Found(seen.pattern, match, seen.text, seen.mark, seen.lost)

    @blocking
    def wait_idle(
        self, pin: PinLike, quiet: float = 0.5, timeout: float | None = 30.0
    ) -> Waiting[str]:
        """The screen, once it has not changed for `quiet` seconds. Raises as `wait_for` does.

        >>> tmux.wait_idle(pin, quiet=0.1).split()
        ['$']
        """
        return self._backend.wait(waits.wait_idle, as_pin(pin), quiet, timeout)

    @blocking
    def wait_exit(self, pin: PinLike, timeout: float | None = None) -> Waiting[Gone]:
        """The proof that the occupant is gone, once it is. A respawn raises `IdentityChanged`.

        The proof has the pane, and so its exit status, only if tmux keeps dead panes.

        >>> job = tmux.spawn(["sh", "-c", "exit 3"], remain_on_exit=True)
        >>> tmux.wait_exit(job).reason
        'dead'
        """
        return self._backend.wait(waits.wait_exit, as_pin(pin), timeout)
