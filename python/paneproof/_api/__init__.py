"""The public objects, and the workflows that join a backend to a store.

- `tmux` is `Tmux`, and `arguments` converts what callers give it.
- `bookkeeping` orders a ledger's writes around an action.
- `ensuring` finds or spawns the pane of a key, and `prompting` gives a prompt or a command.
- `agent` is `Agent`, `launching` starts one, and `shortcuts` has the module-level functions.
"""
