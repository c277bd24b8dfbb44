"""Removing the directories of agents' channels when no helper is left to do it."""

from __future__ import annotations

import fcntl
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

from paneproof._native import SystemProcess

SOCKET = "socket"
"""The name of a helper's socket, in its directory."""
_UNCLAIMED = 3600
"""Seconds after which a directory that has neither a helper nor a known occupant is removed."""


def parent_directory() -> Path:
    """Return the parent of all channel directories. `TMPDIR` can be too long for a socket."""
    return Path(f"/tmp/paneproof-{os.getuid()}")


def tie(directory: Path, server: str, pid: int) -> None:
    """Record that a directory is needed for as long as the process `pid` runs.

    That process is the occupant of one of `server`'s panes.
    """
    with suppress(OSError):
        _note_in(directory, server).write_text(f"{pid} {_birth_of(pid)}")


def remove(directory: Path) -> None:
    """Remove a directory, and each socket elsewhere that a link in the directory points to."""
    import shutil  # Slow to load, and seldom needed.

    with suppress(OSError):
        for link in directory.iterdir():
            if link.is_symlink() and link.is_socket():
                link.resolve().unlink()
    shutil.rmtree(directory, ignore_errors=True)


def sweep(server: str) -> None:
    """Remove each directory whose helper was killed, or whose agent never started a helper."""
    parent = parent_directory()
    with suppress(OSError):
        names = os.listdir(parent) if parent.lstat().st_uid == os.getuid() else []
        for directory in (parent / name for name in names if name.startswith("channel-")):
            with suppress(OSError, ValueError):
                _remove_if_left(directory, server)


def _remove_if_left(directory: Path, server: str) -> None:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if (note := _note_in(directory, server)).exists():
            pid, birth = note.read_text().split()
            is_left = birth != "None" and birth != str(_birth_of(int(pid)))
        else:
            is_left = time.time() - os.fstat(descriptor).st_mtime > _UNCLAIMED
        if is_left or (directory / SOCKET).exists():
            remove(directory)
    finally:
        os.close(descriptor)


def _note_in(directory: Path, server: str) -> Path:
    """Return the file that `tie` writes. Each server has its own, since pid namespaces differ."""
    return directory / f"occupant-{zlib.crc32(os.fsencode(server)):08x}"


def _birth_of(pid: int) -> int | None:
    process = SystemProcess.at(pid)
    return process.start_ticks if process and process.runs() else None
