"""Calls that need no set-up: each uses the pin's own socket, else the default one."""

from __future__ import annotations

from collections.abc import Callable

from paneproof._api.arguments import Witnesses
from paneproof._api.tmux import Tmux
from paneproof._backend.local import Local
from paneproof._values.checks import checked
from paneproof._values.errors import InvalidInput, Refused
from paneproof._values.outcome import Outcome
from paneproof._values.pin import Pane, Pin, PinLike, as_pin
from paneproof._values.proof import Proof


def prove(pin: PinLike) -> Proof:
    """Call `Tmux.prove` on the server that `pin` names, or else on the default server.

    Examples:
        >>> pp.prove(str(pin)).status
        'live'
    """
    pin = as_pin(pin)
    return Tmux(pin.socket_path).prove(pin)


@checked
def require_live(pin: PinLike, pid: int | None = None) -> Pane:
    """Call `Tmux.require_live` on the server that `pin` names, or else on the default server.

    Examples:
        >>> pp.require_live(str(pin)).dead
        False
    """
    pin = as_pin(pin)
    return Tmux(pin.socket_path).require_live(pin, pid)


@checked
def kill(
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
    """Call `Tmux.kill` on the server that `pin` names, or else on the default server.

    Examples:
        >>> pp.kill(str(pin)).ok
        True
    """
    pin = as_pin(pin)
    return Tmux(pin.socket_path).kill(
        pin,
        pid=pid,
        authorize=authorize,
        reap=reap,
        grace=grace,
        daemons=daemons,
        allow_self=allow_self,
        witnesses=witnesses,
    )


@checked
def whoami(tmux: Tmux | None = None) -> Pin | None:
    """Return the pin of the pane in which the caller runs, or `None` if it runs in none.

    The answer comes from the caller's ancestry, and never from `TMUX_PANE`, which may be stale.

    Args:
        tmux: The server to look on. The default is the one from which the caller descends.

    Raises:
        ProofUnavailable: There is a server, but its panes or processes cannot be seen.
        InvalidInput: `tmux` uses `via`.

    Notes:
        If the caller runs below a daemon that other panes use too, it may be acting for any of
        them. The result is then `None`, and the reason is logged.

    Examples:
        >>> print(pp.whoami(tmux))
        None
    """
    if not isinstance(backend := (tmux or Tmux())._backend, Local):
        raise InvalidInput("whoami does not work with via. Call it on the host of the server.")
    try:
        return backend.core.whoami(nearest=tmux is None)
    except Refused:
        return None
