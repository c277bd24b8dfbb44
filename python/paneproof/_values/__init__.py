"""What calls take and give. Nothing here does I/O.

- `pin`, `proof`, `outcome`, `output`, `event`, `agent` and `terminal` are the public values.
- `errors` are the exceptions, and `requests` the arguments of the core.
- `json` and `pickling` store values, and `log` is the logger.
"""
