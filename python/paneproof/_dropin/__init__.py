"""The drop-in for `subprocess`, which runs tmux commands without a fork.

This package must load quickly, so it imports very little.

A fork is skipped only where the program can never see an unfinished command that has no process. So
no threads are needed here, and no reader ever waits on a pipe that this process holds open.

- `call` runs one tmux command in this process, and decides which commands can run that way.
- `callers` recognizes code that waits for its command at once. `waiting` runs a call in that wait.
- `loop` runs a call for asyncio.
- `checks` tells tmux from other programs, and the standard library's functions from mocks.
- `patching` changes the standard classes. `copies` has private copies of the standard names.
- `program` runs a whole program with the drop-in installed.
"""
