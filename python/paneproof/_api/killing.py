"""The calls of `Tmux` that end panes."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from paneproof._api import arguments, owing
from paneproof._api.arguments import Witnesses
from paneproof._api.proving import Proving
from paneproof._backend import steps
from paneproof._stores.debts import Terms
from paneproof._stores.ledger import Ledger
from paneproof._values.errors import InvalidInput
from paneproof._values.outcome import Outcome, Process, Report, logged
from paneproof._values.pin import Pane, PinLike, as_pin, as_pins
from paneproof._values.requests import Job


class Killing(Proving):
    """A part of `Tmux`."""

    __slots__ = ()

    def kill(
        self,
        pin: PinLike,
        *,
        pid: int | None = None,
        authorize: Callable[[Pane], object] | None = None,
        reap: bool = True,
        grace: float = 2.0,
        daemons: bool = False,
        allow_self: bool = False,
        witnesses: Witnesses = (),
    ) -> Outcome:
        """Kill the pane if it still has the pinned occupant. Gone is success.

        `authorize(pane)` may raise, return `False` to refuse, or return `None` or `True`. `reap`
        also ends the occupant's family, with TERM, at most `grace` seconds and KILL, and spares
        daemons that other processes use. `daemons` adds full daemons that descend from an occupant
        that `spawn` started. The caller's own pane is refused unless `allow_self`.

        Once the kill is committed nobody can claim the pane, and Ctrl-C only cuts the grace short.

        It raises for a pin that is changed or unavailable. A matching dead pane is removed.

        >>> tmux.kill(pin).status, tmux.kill(pin).status
        ('killed', 'already_gone')
        """
        job: Job = {
            "pin": as_pin(pin),
            "witnesses": as_pins(witnesses),
            "reap": reap,
            "daemons": daemons,
            "allow_self": allow_self,
        }
        ask = None if authorize is None else lambda pane: arguments.allows(authorize(pane))
        return logged(self._backend.run(steps.kill, job, pid, grace, ask))

    def processes(self, pin: PinLike) -> tuple[Process, ...]:
        """The family of a live or dead occupant, its own process first: what a kill would find.

        Raises `ProofUnavailable` where the server's processes cannot be seen.

        >>> [process.argv for process in tmux.processes(pin)]
        [('bash', '--norc')]
        """
        return tuple(self._backend.run(steps.processes, as_pin(pin)))

    def teardown(
        self,
        pins: Iterable[PinLike],
        *,
        ledger: Ledger | None = None,
        reap: bool = True,
        grace: float = 2.0,
        daemons: bool = False,
        witnesses: Witnesses = (),
    ) -> Report:
        """Kill many panes within one grace. One refusal does not stop the rest.

        Witnesses, the caller's own pane and pins without a pid are refused. With a ledger, each pin
        is recorded first, and stays there unless it is settled.

        >>> worker = tmux.spawn(["sleep", "600"])
        >>> [outcome.status for outcome in tmux.teardown([pin, worker], witnesses=[pin])]
        ['refused', 'killed']
        """
        pins, witnesses = as_pins(pins), as_pins(witnesses)
        if ledger is not None:
            if self._route and any(pin._seal is None for pin in pins):
                raise InvalidInput(
                    "a debt on another host needs a full pin, which names its server"
                )
            terms = Terms(witnesses, None, reap, daemons)
            return Report(owing.teardown(self._backend, ledger, pins, terms, grace))
        jobs: list[Job] = [
            {"pin": pin, "witnesses": witnesses, "reap": reap, "daemons": daemons} for pin in pins
        ]
        return Report(map(logged, self._backend.run(steps.teardown, jobs, grace, None, None)))
