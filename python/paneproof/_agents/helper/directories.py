"""The private directory of one channel, and the command that starts its helper."""

from __future__ import annotations

import contextlib
import fcntl
import importlib.util
import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from paneproof._agents.kind import NoChannel
from paneproof._backend import leftovers

SOCKET = leftovers.SOCKET
FAULT = "fault"
"""The file in which the helper saves the last message that it could not read, and the error."""
_UNHEARD = "unheard"
_CLAIM = "claim"
_COMING = 5.0
"""Seconds that a helper has to listen, once its agent is ready."""
_NAME = re.compile(r"/tmp/paneproof-\d+/channel-([a-z-]+)-[0-9a-f]{16}")
_PACKAGES = "paneproof", "attrs", "msgspec", "websockets"


def make(kind: str) -> Path:
    """Create the directory for a new channel. Raises `NoChannel` if it could not be private."""
    parent = leftovers.parent_directory()
    parent.mkdir(mode=0o700, exist_ok=True)
    facts = parent.lstat()
    if not stat.S_ISDIR(facts.st_mode) or facts.st_uid != os.getuid() or facts.st_mode & 0o022:
        raise NoChannel(f"other users own or can write to {parent}; remove it")
    (directory := parent / f"channel-{kind}-{os.urandom(8).hex()}").mkdir(mode=0o700)
    return directory


def named_in(words: Iterable[str]) -> tuple[Path, str] | None:
    """Return the channel's directory among a process's arguments, and the kind of its agent."""
    found = next(filter(None, map(_NAME.match, words)), None)
    return (Path(found[0]), found[1]) if found else None


def is_helper_coming(directory: Path, ready_since: float) -> bool:
    """Whether to keep waiting for a helper to listen. Once this is false, it stays false."""
    if not directory.exists() or (directory / _UNHEARD).exists():
        return False
    if time.time() - ready_since < _COMING:
        return True
    with contextlib.suppress(OSError):
        (directory / _UNHEARD).touch()
    return False


def claim(directory: Path) -> bool:
    """Become the directory's only helper until this process ends. False if it has another."""
    try:
        descriptor = os.open(directory / _CLAIM, os.O_WRONLY | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def held(directory: Path) -> Iterator[None]:
    """Lock the directory against clean-ups, including systemd's, and remove it at the end."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        leftovers.remove(directory)
        os.close(descriptor)


def helper_command(module: str, directory: Path, *arguments: str) -> list[str]:
    """Return the command that runs a module's `main` as a helper.

    The helper finds the same packages as this process, whatever its environment is.
    """
    from _paneproof_entry import helper

    specs = (importlib.util.find_spec(name) for name in _PACKAGES)
    places = dict.fromkeys(str(Path(it.origin).parents[1]) for it in specs if it and it.origin)
    python = [sys.executable, "-IS", helper.__file__, os.pathsep.join(places)]
    return [*python, module, str(directory), *arguments]
