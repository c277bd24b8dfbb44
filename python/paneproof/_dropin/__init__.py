"""`subprocess`, with no fork for tmux. This must load quickly, so it imports next to nothing.

A fork is left out only where nobody can meet an unfinished command that has no process. So there
is no thread here, and no reader ever waits on a pipe that this process holds open.

- `call` is one tmux command that runs in this process, and says which commands can.
- `callers` recognizes code that waits for its command at once. `waiting` runs a call in that wait.
- `loop` runs a call for asyncio.
- `checks` tells tmux from other programs, and the standard library's functions from mocks.
- `patching` changes the standard classes. `copies` has private copies of the standard names.
- `program` runs a whole program.
"""
