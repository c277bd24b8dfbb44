"""The agent behind `paneproof.testing.stand_in`, which needs no model.

This is also the smallest example of what a new kind of agent needs.

- `kind` defines its `Kind`, and reads its record and its screen.
- `adapter` speaks its channel, which carries entries as plain JSON.
"""
