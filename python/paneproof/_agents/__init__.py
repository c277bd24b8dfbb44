"""Agents, as they themselves tell of their work. All of this runs where tmux is.

- `entries` are what an agent can say of a turn, and `state` decides from them what it is doing.
  `narration` turns them into progress. These are pure. `screens` reads a screen, and types.
- `kind` is all that differs between agents. Each agent has a folder, which `kinds` finds.
- An agent speaks over its `channel`, or else through its `record` and its `transcript`. `finding`
  finds it, `driver` gathers the evidence that `state` needs, and `lines` mends its JSON.
- `starts`, `prompts`, `waits`, `replies`, `interrupts` and `upkeep` are the calls. `turns` finds a
  turn again, and `requests` makes what a caller sees of a request.
- `journal` and `ids` keep a prompt to once.
"""
