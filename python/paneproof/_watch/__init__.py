"""The `Watcher`, which reports changes to the panes of one server or several.

- `watcher` has the public class. It has one queue of events, and one source for each server.
- `source` has the queue, and says what a source must do. A source follows one server, and puts that
  server's events in the queue.
- `local` is the source for a server on this host, and `remote` for a server behind a link.
- `agents` adds the statuses of agents to the events of a local server.
"""

# Pickles from versions 0.1 and 0.2 look for `Event` in this module.
from paneproof._values.event import Event as Event
