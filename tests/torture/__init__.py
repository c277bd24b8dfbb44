"""The torture run: a seeded stress test on a real server, judged without paneproof.

- `clients` are the processes under test. They prove, kill, claim, spawn and prompt at random.
- `vandal` is a process that changes the panes behind the clients' backs, with plain tmux.
- `__main__` starts those processes, and adds faults such as stalls, restarts and killed clients.
- `arena` has what they all share, including the log of everything that they do.
- `oracle` and `talk_oracle` read that log afterwards, and count the wrong results.
- `saboteurs` are clients with planted bugs, which show that the oracle finds each kind of bug.
"""
