"""Turning agents' lifecycle events into statuses.

- `hook` is the program that an agent runs, and `agents` says what each event means.
- `install` adds that program to an agent's settings.
"""
