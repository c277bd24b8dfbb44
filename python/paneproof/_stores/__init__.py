"""The data that paneproof keeps in files.

- `ledger` stores cleanup debt, by the rules in `debts`. `journal` updates it during a kill.
- `follower` stores statuses. `posts` is the small part of that store which a hook needs.
- `store` is the SQLite file behind both, and `connection` keeps it safe around a fork.
- `log_lock` protects the write-ahead log of a follower's file.
- `names` and `block` use plain files, which `files` changes safely.
"""
