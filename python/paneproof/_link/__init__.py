"""The near end of a link: a backend whose core runs behind a command such as ssh.

- `link` sends steps.
- `carrier` starts the command on demand. `stream` is one run of it.
- `wire` gives each type its JSON form, and `protocol` has what both ends agree on.
"""
