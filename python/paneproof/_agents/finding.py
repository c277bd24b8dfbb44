"""Finding the agent among a pane's processes."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from paneproof._agents.helper import directories
from paneproof._agents.kind import Kind, Record
from paneproof._agents.kinds import kind_named_in, kinds
from paneproof._native import Client, SystemProcess
from paneproof._values.pin import Pin


class Finding(NamedTuple):
    """What a search of a pane found. An agent with no record yet has a `kind` and no `process`."""

    terminal: Path | None
    kind: Kind | None = None
    channel_directory: Path | None = None
    process: SystemProcess | None = None
    record: Record | None = None


def find_agent(core: Client, pin: Pin) -> Finding:
    """Search all of a pane's processes for an agent. This asks tmux and reads the process table."""
    members = (SystemProcess.at(member.pid) for member in core.processes(pin))
    return _agent_among(filter(None, members))


def has_agent_below(occupant: SystemProcess) -> bool:
    """Whether a process or a descendant is an agent. The cost does not grow with the server."""
    return _agent_among(_with_descendants(occupant)).kind is not None


def _with_descendants(process: SystemProcess) -> Iterator[SystemProcess]:
    waiting = deque([process])
    while waiting:
        yield waiting[0]
        waiting.extend(waiting.popleft().children())


def _agent_among(processes: Iterable[SystemProcess]) -> Finding:
    """Return the first agent that reads the pane's terminal. This skips nested agents."""
    inputs = {process: process.standard_input() for process in processes}
    found = Finding(next(iter(inputs.values()), None))
    if found.terminal is None and inputs and not is_alive(next(iter(inputs))):
        return found
    for process in (it for it, file in inputs.items() if file == found.terminal):
        # Read the record first. Arguments read before it could be those from before an exec.
        records = ((kind, kind.find_record(process, None)) for kind in kinds().values())
        kind, record = next((it for it in records if it[1] is not None), (None, None))
        argv = _argv_of(process)
        if found.channel_directory is None and (named := directories.named_in(argv)):
            found = found._replace(channel_directory=named[0], kind=kinds().get(named[1]))
        if record is not None and argv:
            return found._replace(kind=kind, process=process, record=record)
        found = found._replace(kind=found.kind or kind_named_in(argv))
    return found


def is_alive(process: SystemProcess) -> bool:
    """Whether a process runs and has not begun to exit. A large process is slow to exit."""
    return bool(_argv_of(process)) and process.runs()


def _argv_of(process: SystemProcess) -> Sequence[str]:
    """Return a process's arguments. This retries briefly, since they are empty during an exec."""
    for _ in range(20):
        if (argv := process.argv()) or not process.runs():
            break
        time.sleep(0.005)
    return argv
