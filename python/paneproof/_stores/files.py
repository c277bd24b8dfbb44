"""Changing plain files that other processes read and write."""

from __future__ import annotations

import errno
import fcntl
import math
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from paneproof._native import Finally
from paneproof._stores.store import PATIENCE
from paneproof._values.errors import StoreError

_MEANWHILE_EVERY = 0.25
"""Seconds between the calls of `meanwhile` during the wait for a `Lock`."""


@contextmanager
def reporting(path: str) -> Iterator[None]:
    """Turn the system's errors into `StoreError`."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"Cannot use {path!r}: {error.strerror or error}.") from error


class Lock(Finally):
    """An `flock` on a directory itself, which leaves no file behind.

    `meanwhile` is called now and then while others hold the lock, and may raise to give up.
    """

    def __init__(self, directory: str, meanwhile: Callable[[], object] = lambda: None) -> None:
        self._directory, self._meanwhile = directory, meanwhile
        self._descriptor: int | None = None

    def __enter__(self) -> None:
        start, asked_at = time.monotonic(), -math.inf
        try:
            with reporting(self._directory):
                self._descriptor = os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
                while not _try_lock(self._descriptor):
                    if time.monotonic() > start + PATIENCE:
                        raise TimeoutError("another process keeps it locked")
                    if time.monotonic() > asked_at + _MEANWHILE_EVERY:
                        self._meanwhile()
                        asked_at = time.monotonic()
                    time.sleep(0.002)
        except BaseException:
            self._release()
            raise

    def _finish(self, error: BaseException | None) -> None:
        pass

    def _release(self) -> None:
        if self._descriptor is not None:
            # Closing would not release it while a forked child holds a copy.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def replace(path: str, content: bytes, like: os.stat_result | None = None) -> None:
    """Replace `path` in one step, with the mode and owner of `like`."""
    # The dot keeps the draft's name apart from those of `Names`, whose files have no dots.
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
    """Pass a file's content through `change`, following links. Return whether it changed."""
    target = os.path.realpath(os.path.expanduser(given))
    with reporting(given):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with Lock(os.path.dirname(target)):
            before, content = os.stat(target) if os.path.lexists(target) else None, b""
            if before is not None:
                if not stat.S_ISREG(before.st_mode):
                    raise OSError("it is not a regular file")
                with open(target, "rb") as file:
                    content = file.read()
            edited = change(content)
            if edited == content:
                return False
            # A rename needs only the directory's permission, so check the file's own too.
            if before is not None and not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, "it is read-only")
            replace(target, edited, before)
    return True
