"""The command for the parent process that keeps a program's last output from being lost."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from contextlib import suppress

import _paneproof_entry
from paneproof._values.log import log

_SLOWEST_START = 60.0


@functools.cache
def command() -> list[str] | None:
    """Return the command, or None where a parent is not needed or cannot run."""
    # Other kernels make a session's leader wait at its exit until its terminal has been read.
    if sys.platform != "linux":
        return None
    script = os.path.join(os.path.dirname(_paneproof_entry.__file__), "parent.py")
    words = [sys.executable, "-IS", script]
    # A frozen application's executable is no Python. The parent has the program's environment,
    # so it must be able to start with any.
    if sys.executable and not getattr(sys, "frozen", False) and os.path.isfile(script):
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                words,
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SLOWEST_START,
                check=True,
            )
            return words
    log.warning(
        "cannot start %r as a plain Python, so tmux may drop what a program prints just before "
        "it exits. A read of a dead pane will report that with `lost`.",
        sys.executable,
    )
    return None
