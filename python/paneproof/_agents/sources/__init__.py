"""Where a conversation's entries come from, apart from the screen.

- `source` is what an observer needs of one.
- `channel` takes them from an adapter, as the agent sends them.
- `record` reads them from the files that an agent keeps of itself, such as its `transcript`.
"""
