"""The one watcher, and its sources.

- `watcher` is the public class. It has one queue of events, and one source for each server.
- `source` says what a source must do. `local` and `far` are the two kinds.
- `agents` adds the statuses of agents to the events of a local server.
"""

# Pickles of 0.1 and 0.2 name this module as the home of their events.
from paneproof._values.event import Event as Event
