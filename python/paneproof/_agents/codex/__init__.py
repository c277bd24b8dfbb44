"""Codex.

- `kind` puts it together. `record` reads its lock and transcript, and `dialogs` its screen.
- For a channel, `launcher` runs its interface and its app-server, with a `relay` between the two.
  `adapter` follows what passes, in the forms that `protocol` has, and adds its own orders.
  `approvals` reads requests and makes responses. `options` says where a user's flags go.
- `subjects` says what a call would touch.
"""
