"""Prove what a tmux pane id means now, and act only if that still holds.

This page is the table of contents of the API; the manual is in `docs`.
"""

# Each name is loaded when it is first used, because a hook needs none of them.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from paneproof._errors import (
        CommandFailed,
        Error,
        IdentityChanged,
        InvalidInput,
        NotLive,
        OutcomeUnknown,
        OwnerChanged,
        ProofUnavailable,
        Refused,
        StoreError,
        WaitTimeout,
    )
    from paneproof._fleet import FleetWatcher, watch
    from paneproof._outcome import Outcome, Process, Report
    from paneproof._output import Found, Reading, Receipt
    from paneproof._pin import Pane, Pin, PinLike
    from paneproof._proof import Changed, Gone, Live, Proof, Unavailable
    from paneproof._shortcuts import kill, prove, require_live, whoami
    from paneproof._snapshot import Snapshot
    from paneproof._stores.block import install_block
    from paneproof._stores.debts import Debt
    from paneproof._stores.follower import Follower, Status
    from paneproof._stores.ledger import Ledger
    from paneproof._stores.names import Names
    from paneproof._terminal import Move, Terminal
    from paneproof._tmux import Tmux
    from paneproof._watch import Event, Watcher

    __version__: str

__all__ = [  # noqa: RUF022 (by subject)
    # Proofs
    "Tmux",
    "Pin",
    "PinLike",
    "Pane",
    "Snapshot",
    "Proof",
    "Live",
    "Gone",
    "Changed",
    "Unavailable",
    "prove",
    "require_live",
    # Guarded actions and cleanup debt
    "kill",
    "Outcome",
    "Report",
    "Process",
    "Ledger",
    "Debt",
    # Prompts and output
    "Receipt",
    "Reading",
    "Found",
    # Sync loops and key following
    "Watcher",
    "watch",
    "FleetWatcher",
    "Event",
    "Follower",
    "Terminal",
    "Move",
    "Status",
    # Names
    "Names",
    "whoami",
    "install_block",
    # Errors
    "Error",
    "NotLive",
    "IdentityChanged",
    "OwnerChanged",
    "ProofUnavailable",
    "Refused",
    "OutcomeUnknown",
    "CommandFailed",
    "StoreError",
    "InvalidInput",
    "WaitTimeout",
]

_HOMES = {
    "_fleet": "FleetWatcher watch",
    "_errors": "CommandFailed Error IdentityChanged InvalidInput NotLive OutcomeUnknown"
    " OwnerChanged ProofUnavailable Refused StoreError WaitTimeout",
    "_outcome": "Outcome Process Report",
    "_output": "Found Reading Receipt",
    "_pin": "Pane Pin PinLike",
    "_proof": "Changed Gone Live Proof Unavailable",
    "_shortcuts": "kill prove require_live whoami",
    "_snapshot": "Snapshot",
    "_stores.block": "install_block",
    "_stores.debts": "Debt",
    "_stores.follower": "Follower Status",
    "_stores.ledger": "Ledger",
    "_stores.names": "Names",
    "_terminal": "Move Terminal",
    "_tmux": "Tmux",
    "_watch": "Event Watcher",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        homes = [home for home, names in _HOMES.items() if name in names.split()]
        home, attribute = (
            ("_native", "VERSION") if name == "__version__" else (homes and homes[0], name)
        )
        if not home:
            raise AttributeError(f"module 'paneproof' has no attribute {name!r}")
        value = globals()[name] = getattr(
            __import__(f"paneproof.{home}", fromlist=["*"]), attribute
        )
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "__version__"} - {"TYPE_CHECKING"})
