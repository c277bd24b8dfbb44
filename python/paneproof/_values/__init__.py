"""The arguments and results of calls. Nothing here does I/O.

- `pin`, `proof`, `outcome`, `output`, `event`, `agent` and `terminal` are the public values.
- `errors` are the exceptions, and `requests` the arguments of the core.
- `checks` compares a caller's arguments with their annotations, and `mistakes` words the errors.
- `json` and `pickling` store values, and `log` is the logger.
"""
