"""Removing the directories of agents' channels when no helper is left to do it."""

from __future__ import annotations

import fcntl
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

from paneproof._native import Client, SystemProcess
from paneproof._values.errors import ProofUnavailable

SOCKET = "socket"
"""The name of a helper's socket, in its directory."""
_UNCLAIMED = 3600
"""Seconds after which a directory that has no helper and is tied to no process is removed."""


def parent_directory() -> Path:
    """Return the parent of all channel directories. `TMPDIR` can be too long for a socket."""
    return Path(f"/tmp/paneproof-{os.getuid()}")


def tie(directory: Path, server: str, pid: int, *, is_starter: bool = False) -> None:
    """Record that a directory is needed for as long as the process `pid` runs.

    That process is the occupant of one of `server`'s panes. Until the pane exists, it is the
    starter, which is the process that makes the pane.
    """
    with suppress(OSError):
        _note_in(directory, server).write_text(f"{pid} {_birth_of(pid)}" + " starter" * is_starter)


def remove(directory: Path) -> None:
    """Remove a directory, and each socket elsewhere that a link in the directory points to."""
    import shutil  # Slow to load, and seldom needed.

    with suppress(OSError):
        for link in directory.iterdir():
            if link.is_symlink() and link.is_socket():
                link.resolve().unlink()
    shutil.rmtree(directory, ignore_errors=True)


def sweep(core: Client) -> None:
    """Remove each directory whose helper was killed, or whose agent never started a helper."""
    parent = parent_directory()
    with suppress(OSError):
        names = os.listdir(parent) if parent.lstat().st_uid == os.getuid() else []
        for directory in (parent / name for name in names if name.startswith("channel-")):
            with suppress(OSError, ValueError, ProofUnavailable):
                _remove_if_left(directory, core)


def _remove_if_left(directory: Path, core: Client) -> None:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        may_be_left = (directory / SOCKET).exists() or _is_unneeded(directory, core)
        if may_be_left and _take_from_helpers(descriptor):
            remove(directory)
    finally:
        os.close(descriptor)


def _is_unneeded(directory: Path, core: Client) -> bool:
    """Whether the process that a directory is tied to has ended, or none has come for long."""
    if not (note := _note_in(directory, core.socket_path)).exists():
        return time.time() - directory.stat().st_mtime > _UNCLAIMED
    pid, birth, *is_starter = note.read_text().split()
    has_ended = birth != "None" and birth != str(_birth_of(int(pid)))
    # A starter may have died just after it made the pane, and before it said so.
    if has_ended and is_starter and (occupant := _occupant_with(directory, core)):
        tie(directory, core.socket_path, occupant)
        return False
    return has_ended


def _take_from_helpers(descriptor: int) -> bool:
    """Lock a directory for its removal, and return false if a helper still holds it.

    A helper's lock is shared. An exclusive one is that of another caller, who is removing it too.
    """
    return _try_lock(descriptor, fcntl.LOCK_EX) or not _try_lock(descriptor, fcntl.LOCK_SH)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _occupant_with(directory: Path, core: Client) -> int | None:
    """Return the pid of a pane's process that has `directory` in its arguments."""
    for pane in core.find(session=None, window=None, owner=None, fields={}, no_server_ok=True):
        process = SystemProcess.at(pane.pid)
        if process and any(directory.name in word for word in process.argv()):
            return pane.pid
    return None


def _note_in(directory: Path, server: str) -> Path:
    """Return the file that `tie` writes. Each server has its own, since pid namespaces differ."""
    return directory / f"occupant-{zlib.crc32(os.fsencode(server)):08x}"


def _birth_of(pid: int) -> int | None:
    process = SystemProcess.at(pid)
    return process.start_ticks if process and process.runs() else None
