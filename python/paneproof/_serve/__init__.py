"""The API as JSON-RPC, for other languages and for the remote side of a link.

- `server` reads requests and runs them, `methods` lists them, and `schema` describes them.
- `watching` runs a client's watchers.
"""
