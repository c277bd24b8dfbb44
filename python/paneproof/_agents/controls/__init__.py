"""The two ways to act on an agent.

- `control` is the interface that a session uses.
- `channel` implements it with orders in the agent's own protocol, and `keys` by typing.
"""
