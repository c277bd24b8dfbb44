"""Changing plain files that other processes read and write."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterator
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


def edit(given: str, change: Callable[[bytes], bytes]) -> bool:
    """Give a file, or the target of a link, what `change` makes of it. True if that differs."""
    target = os.path.realpath(given)
    with reporting(given):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with locked(os.path.dirname(target)):
            before, content = os.stat(target) if os.path.lexists(target) else None, b""
            if before is not None:
                if not stat.S_ISREG(before.st_mode):
                    raise OSError("it is not a regular file")
                with open(target, "rb") as file:
                    content = file.read()
            edited = change(content)
            if edited == content:
                return False
            # Replacing needs only the folder's permission, but the file's own is its owner's word.
            if before is not None and not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, "it is read-only")
            replace(target, edited, before)
    return True
