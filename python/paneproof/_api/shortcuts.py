"""Calls that need no set-up: each uses the pin's own socket, else the default one."""

from __future__ import annotations

from collections.abc import Callable

from paneproof._api.arguments import Witnesses
from paneproof._api.tmux import Tmux
from paneproof._backend.local import Local
from paneproof._values.errors import InvalidInput, Refused
from paneproof._values.outcome import Outcome
from paneproof._values.pin import Pane, Pin, PinLike, as_pin
from paneproof._values.proof import Proof


def prove(pin: PinLike) -> Proof:
    """`Tmux.prove`, on the pin's own server.

    >>> pp.prove(str(pin)).status
    'live'
    """
    pin = as_pin(pin)
    return Tmux(pin.socket_path).prove(pin)


def require_live(pin: PinLike, pid: int | None = None) -> Pane:
    """`Tmux.require_live`, on the pin's own server.

    >>> pp.require_live(str(pin)).dead
    False
    """
    pin = as_pin(pin)
    return Tmux(pin.socket_path).require_live(pin, pid)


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
    """`Tmux.kill`, on the pin's own server.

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


def whoami(tmux: Tmux | None = None) -> Pin | None:
    """The caller's pane, by process ancestry, or `None` outside one. `TMUX_PANE` plays no part.

    Without `tmux`, it looks on the server that the caller descends from. Raises `ProofUnavailable`
    if there is a server and it cannot tell. Below a daemon that other panes use it gives `None`,
    and logs why. It does not work over a link.

    >>> print(pp.whoami(tmux))
    None
    """
    if not isinstance(backend := (tmux or Tmux())._backend, Local):
        raise InvalidInput("the caller's ancestry cannot be followed over a link")
    try:
        return backend.core.whoami(nearest=tmux is None)
    except Refused:
        return None
