"""The local end of a link, which reaches tmux on a remote host through a command such as ssh.

- `link` is the backend that sends steps to the remote side.
- `connection` starts the command on demand, and `stream` manages one run of the command.
- `codec`, `signature` and `protocol` are shared with `_serve`. They define how values are encoded,
  how a function is called, and the limits and error codes.
"""
