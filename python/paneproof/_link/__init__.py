"""The near end of a link: a backend whose core runs behind a command such as ssh.

- `link` sends steps.
- `connection` starts the command on demand. `stream` is one run of it.
- `codec`, `signature` and `protocol` are shared with `_serve`: how values cross, how a function
  is called, and the limits and error codes.
"""
