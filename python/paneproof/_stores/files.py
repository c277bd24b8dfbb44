"""Changing plain files that other processes read and write."""

from __future__ import annotations

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from paneproof._errors import StoreError
from paneproof._stores.store import PATIENCE


@contextmanager
def reporting(path: str) -> Iterator[None]:
    """Turn the system's errors into `StoreError`."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot use {path!r}: {error.strerror or error}") from error


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Hold an `flock` on the folder itself, which leaves no file behind."""
    with ExitStack() as stack:
        with reporting(folder):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            deadline = time.monotonic() + PATIENCE
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise TimeoutError("another process keeps it locked")
                time.sleep(0.002)
        # Closing would not release it while a forked child holds a copy.
        stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def replace(path: str, content: bytes, like: os.stat_result | None = None) -> None:
    """Replace `path` in one step, with the mode and owner of `like`."""
    # No key's file has a dot in its name.
    draft = os.path.join(os.path.dirname(path), f".paneproof-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            if like is not None:
                mine = os.fstat(file.fileno())
                if (mine.st_uid, mine.st_gid) != (like.st_uid, like.st_gid):
                    os.fchown(file.fileno(), like.st_uid, like.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
