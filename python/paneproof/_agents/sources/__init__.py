"""Where a conversation's entries come from, apart from the screen.

- `source` is the interface that an observer uses.
- `channel` takes entries from an adapter, as the agent sends them.
- `record` reads entries from the agent's own files. `transcript` reads the main one of those files.
"""
