"""The helper: a process in an agent's pane that follows its channel and hosts its session.

The helper holds all the state, so a caller may come, go or die at any moment.

- `directories` manages the private directory that holds the helper's socket.
- `messages` defines what passes through that socket. `client` is the caller's end, and `server` is
  the helper's end.
- `child` runs a helper that the agent itself starts, and talks to through pipes.
"""
