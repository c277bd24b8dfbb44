"""Turning agents' lifecycle events into statuses.

- `hook` is the program that an agent runs, and `states` says what an event means.
- `agents` has the tables of what differs between agents.
- `install` adds that program to an agent's settings.
"""
