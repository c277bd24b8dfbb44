"""Following and driving agents. This package runs on the same host as tmux.

An agent is followed through its *channel*, which is a direct connection to the program, or through
its *record*, which is the set of files in which the agent keeps its state and its transcript.

What is known of an agent:

- `entries` defines the facts that can be learned of an agent.
- `conversation` takes those entries, and decides when a turn begins, needs input and ends.
- `state` has the table that turns this knowledge into the agent's state.
- `requests` builds the `Request` that a caller sees, and `forms` reads an MCP server's form.

How a call is carried out:

- `session` implements each call. `call` holds one caller's pin, deadline and lock.
- `observer` feeds the conversation from `sources` and `screens`. `controls` acts on the agent.
- `history` and `journal` ensure that each prompt is given only once, and find old turns.
- `helper` is the process that hosts the session of an agent with a channel. The session of any
  other agent runs in the caller. `calls` sends each call to the right host.

How an agent is found and started:

- `finding` finds the agent in a pane, `starts` starts one, and `command_line` parses its command.
- `last_conversation` remembers which conversation a key should resume.
- `kind` describes all that differs between agents, and `adapter` is the part that speaks a
  channel's protocol. Each agent has its own directory, and `kinds` finds those directories.
"""
