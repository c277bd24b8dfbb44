"""An agent's channel. A helper process in its pane follows the agent, and serves any caller.

The helper holds the whole state, so a caller may come, go or die at any moment.

- `folder` is the private place of its socket, and `messages` are what passes through that.
- `client` is a caller's end.
- In the helper, `host` serves callers from a `conversation`, on the small scheduler in `tasks`.
  Each agent's folder has an `adapter`, which speaks that agent's own protocol.
"""
