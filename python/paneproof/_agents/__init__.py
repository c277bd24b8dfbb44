"""Agents, as their own records show them. All of this runs where tmux is.

- `entries` are what an agent can say of a turn, and `state` decides from them what it is doing.
  `menus` reads a dialog on its screen. These three are pure.
- `kind` is all that differs between agents. Each agent has a folder, which `kinds` finds.
- `transcript` reads an agent's log, and `driver` gathers the evidence that `state` needs.
- `waits`, `prompts`, `replies` and `interrupts` are the calls, and `ids` keeps a prompt to once.
- `watching` adds agents' statuses to a watcher.
"""
