"""What paneproof keeps in files.

- `ledger` has cleanup debt, by the rules in `debts`. `journal` is its part in a running kill.
- `follower` has statuses, and `posts` is the little of it that a hook needs.
- `store` is the SQLite file behind both.
- `names` and `block` are plain files, which `files` changes safely.
"""
