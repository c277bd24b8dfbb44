"""The public objects, and the workflows that join a backend to a store.

- `tmux` is `Tmux`. Its parts are `proving`, `killing`, `launching`, `prompting` and `reading`,
  which all stand on `reached`. `arguments` checks what callers give them.
- `owing` orders a ledger's writes around an action, and `delivery` a hook's around a prompt.
- `agent` is `Agent`, and `shortcuts` the functions.
"""
