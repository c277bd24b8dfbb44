"""Following and driving agents through their channels and records. This runs on tmux's host.

- `entries` are what can be learned of an agent. A `conversation` takes them, and alone decides when
  a turn begins, asks and ends, with the table in `state`. `requests` makes what a caller sees of a
  request.
- A `session` has each call once. Its `observer` feeds the conversation from `sources` and from
  `screens`, and it acts through one of the `controls`. `history` and `journal` see that each prompt
  is given once, and find old turns. A `call` is one caller's pin, deadline and lock.
- The `helper` process hosts the session of an agent that has a channel, and the caller hosts any
  other. `calls` sends each call to that host, `finding` finds the agent, and `starts` starts it.
  `command_line` parses its command, `last_conversation` remembers what a key should resume, and
  `forms` reads an MCP server's form.
- `kind` is all that differs between agents, and `adapter` the part of it that speaks a channel's
  protocol. Each agent has a directory, which `kinds` finds.
"""
