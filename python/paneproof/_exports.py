"""The public names of the package, which loads this module when one is first used."""

from typing import TYPE_CHECKING

from paneproof import _native
from paneproof._api.arguments import SpawnOptions
from paneproof._api.shortcuts import kill, prove, require_live, whoami
from paneproof._api.tmux import Tmux
from paneproof._backend.snapshot import Snapshot
from paneproof._stores.block import install_block
from paneproof._stores.debts import Debt
from paneproof._stores.follower import Follower, Status
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._values.agent import AgentStatus, Progress, Question, Request, Turn, Usage
from paneproof._values.errors import (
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
from paneproof._values.event import Event
from paneproof._values.outcome import Outcome, Process, Report
from paneproof._values.output import Completed, Found, Reading, Receipt
from paneproof._values.pin import Pane, Pin, PinLike
from paneproof._values.proof import Changed, Gone, Live, Proof, Unavailable
from paneproof._values.terminal import Move, Terminal
from paneproof._watch.watcher import Watcher, watch

if TYPE_CHECKING:
    from paneproof._api.agent import Agent

__version__ = _native.VERSION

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
    "SpawnOptions",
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
    "Completed",
    # Agents
    "Agent",
    "AgentStatus",
    "Turn",
    "Request",
    "Question",
    "Progress",
    "Usage",
    # Sync loops and key following
    "Watcher",
    "watch",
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
