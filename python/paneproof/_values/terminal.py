"""The values of key following."""

from typing import Literal, NamedTuple

import attrs

from paneproof import _native


@_native.register
@attrs.frozen
class Terminal:
    """One terminal in the list that you give to `Follower.sync`.

    Attributes:
        id: A name that stays the same for as long as the terminal exists. `Snapshot.terminals`
            joins a name for the server to the pane's id, as in `4021-9f3c0a7e51b2d648:%3`.
        exported: The key in the terminal's environment, under which its hooks post.
        shown: The key under which your application shows the terminal now.
        connected: Whether the terminal's process is running and attached.
    """

    id: str
    exported: str | None = None
    shown: str | None = None
    connected: bool = True


@_native.register
@attrs.frozen
class Move:
    """A change in the key under which a terminal's status shows.

    Attributes:
        kind: `transfer` if the status now shows under another key than the exported one, `return`
            if it is back under the exported key, and `clear` if the terminal has gone.
        terminal: The terminal's id.
        source: The key under which the status showed before.
        target: The key under which it shows now, or `None` after a `clear`.
    """

    kind: Literal["transfer", "return", "clear"]
    terminal: str
    source: str
    target: str | None


@_native.register
class Exported(NamedTuple):
    """A snapshot's terminals. `pause` is the seconds until they expire, or `None` for never.

    `terminals` is `None` if they were put in the caller's `Inventory`.
    """

    terminals: list[Terminal] | None
    pause: float | None
