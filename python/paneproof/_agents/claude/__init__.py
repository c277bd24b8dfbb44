"""Claude Code.

- `kind` puts it together. `record` reads its state file and transcript, and `dialogs` its screen.
- `mod.js` runs inside it, and starts the helper of its channel, whose `adapter` it talks to.
  `events` has the forms of what the mod says.
- `options` reads its command line, and `hooks` finds the user's own hooks.
"""
