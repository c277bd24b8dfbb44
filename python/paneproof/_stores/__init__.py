"""What paneproof keeps in files.

- `ledger` has cleanup debt, by the rules in `debts`. `journal` is its part in a running kill.
- `follower` has statuses, and `posts` is the little of it that a hook needs.
- `store` is the SQLite file behind both, and `connection` keeps it safe around a fork.
- `log_lock` protects the write-ahead log of a follower's file.
- `names` and `block` are plain files, which `files` changes safely.
"""
