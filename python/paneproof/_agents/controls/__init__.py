"""The two ways to act on an agent.

- `control` is what a session needs of either.
- `channel` gives orders in the agent's own protocol, and `keys` types at its screen.
"""
