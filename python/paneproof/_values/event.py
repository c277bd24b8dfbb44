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
    """One change that a `Watcher` has seen.

    | `kind` | Meaning |
    |---|---|
    | `appeared` | There is a new pane. The first sync reports each pane in this way. |
    | `exited` | The pane has closed, its process has ended, or its server has ended. |
    | `replaced` | The pane runs another process. |
    | `moved` | The pane is in another window or session. |
    | `changed` | The pane has another owner, key, or value in one of your `fields`. |
    | `output` | The pane has printed something. This needs `output=True`. |
    | `agent` | The agent in the pane has a new status. This needs `agents=True`. |
    | `unavailable` | The server has stopped answering. |
    | `restored` | The server answers again. |

    Attributes:
        kind: What has happened.
        pane: The pane as it is now, or as it was last seen. `None` for `unavailable` and
            `restored`.
        before: The pane as it was at the previous sync, if it existed then.
        cause: Why the server is `unavailable`.
        tmux: The `Tmux` of the event's server, if the watcher came from `paneproof.watch`.
        agent: The new status, in an `agent` event.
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
