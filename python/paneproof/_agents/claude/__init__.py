"""Support for Claude Code.

- `kind` defines its `Kind`. `record` reads its state file and transcript, and `dialogs` reads its
  screen.
- `mod.js` is a plugin that runs inside Claude Code, and starts the channel's helper. `adapter`
  talks to that plugin, and `events` defines the plugin's messages.
- `options` parses its command line, and `hooks` finds the user's own hooks.
"""
