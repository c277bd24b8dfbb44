"""The helper: a process in an agent's pane that follows its channel, and hosts its session.

It holds the whole state, so a caller may come, go or die at any moment.

- `folder` is the private place of its socket, and `messages` are what passes through that socket.
- `client` is a caller's end, and `server` is the helper's.
- `child` runs the helper of an agent that starts it and talks to it through pipes.
"""
