"""What a watcher reports."""

from typing import Any, Literal

import attrs

from paneproof import _native
from paneproof._values.agent import AgentStatus
from paneproof._values.pickling import GainsFields
from paneproof._values.pin import Pane
from paneproof._values.proof import Unavailable


@_native.register
@attrs.frozen(getstate_setstate=False)
class Event(GainsFields):
    """One thing that a sync found.

    `pane` is the pane as it is, or as it was last seen, and `before` as it was at the sync before.
    Both are `None` for `restored`, and for `unavailable`, which has a `cause`. `tmux` is its
    server, in a watcher of many. `agent` is the new status, for the kind of that name.
    """

    kind: Literal[
        "appeared",
        "exited",
        "replaced",
        "moved",
        "changed",
        "output",
        "unavailable",
        "restored",
        "agent",
    ]
    pane: Pane | None = None
    before: Pane | None = None
    cause: Unavailable | None = None
    tmux: Any = attrs.field(default=None, repr=False)
    agent: AgentStatus | None = attrs.field(default=None, repr=False)
