"""The command that starts a pane's parent process, which keeps the last output from being lost.

`_paneproof_entry/parent.py` is that process, and explains the problem.
"""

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
    # Only Linux needs a parent. Other kernels delay the exit of a session's leader until its
    # terminal has been read.
    if sys.platform != "linux":
        return None
    script = os.path.join(os.path.dirname(_paneproof_entry.__file__), "parent.py")
    words = [sys.executable, "-IS", script]
    # A frozen application's executable is not a Python interpreter. The trial run has an empty
    # environment, because the parent must start in whatever environment the program is given.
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
        "Cannot run %r as a Python interpreter, so tmux may drop what a program prints just before "
        "it exits. A read of a dead pane will report that with `lost`.",
        sys.executable,
    )
    return None
