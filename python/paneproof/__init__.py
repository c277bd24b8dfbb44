"""Prove what a tmux pane id means now, and act only if that still holds.

This page is the table of contents of the API; `docs/api.md` is its manual.
"""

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
from paneproof._native import VERSION as _VERSION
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

__version__: str = _VERSION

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
