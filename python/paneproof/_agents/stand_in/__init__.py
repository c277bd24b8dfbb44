"""The agent of `paneproof.testing.stand_in`, which needs no model. It shows what a new agent takes.

- `kind` puts it together, and reads its record and its screen.
- `adapter` speaks its channel, on which it says entries as they are.
"""
