"""Support for Codex.

- `kind` defines its `Kind`. `record` reads its lock and transcript, and `dialogs` reads its screen.
- For a channel, `launcher` runs Codex's interface and its app-server as two processes, with a
  `relay` between them.
- `adapter` follows the relayed messages, which `protocol` defines, and adds its own requests.
- `approvals` reads Codex's requests for approval, and builds the responses.
- `options` decides which process gets each of the user's flags.
- `subjects` says which command a call would run, and which paths it would write to.
"""
