"""`subprocess`, with no fork for tmux. This must load quickly, so it imports next to nothing.

- `child` stands in for the process of the tmux binary.
- `popen` gives a `Popen` such a child, and `loop` does so for asyncio.
- `patching` puts the two into the standard library. `copies` has private copies of its functions.
- `program` runs a whole program.
"""
