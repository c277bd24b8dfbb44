"""The layer between the API and the Rust core.

A *step* is a function that must run on the same host as the tmux server. A *backend* runs steps,
either in this process or over a link to a remote host.

- `interface` says what the API needs of a backend. `local` is the backend in this process, and the
  remote one is in `_link`.
- `steps` has the short steps. `waits` has the waits on a pane, and `commands` runs shell commands.
- `declaration` has the `@step` decorator, which tells a link what to do with a step in an outage.
- `leftovers` removes the files that killed agents have left on disk.
- `parent` gives the command for the process that keeps a program's last output from being lost.
- `snapshot` has the public `Snapshot`.
- `waiting` lets a wait be written once, and runs it on a thread. `loop` runs it on asyncio.
"""
