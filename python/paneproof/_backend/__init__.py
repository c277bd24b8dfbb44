"""What can be asked of the core, and how that is carried out in this process.

- `interface` is what the API needs of a backend. `local` is the one here, and `_link` the other.
- `steps` are the calls that a backend runs. `waits` and `commands` have the longer ones.
- `declaration` is how a step says what it does in an outage.
- `leftovers` removes what killed agents have left on disk.
- `parent` is the command that keeps a program's last output from being lost.
- `snapshot` is the public face of the panes that a backend has listed.
- `waiting` lets a wait be written once, for a thread or, through `loop`, for asyncio.
"""
