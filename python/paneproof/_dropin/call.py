"""One tmux command that runs in this process, in place of a `Popen`'s child."""

from __future__ import annotations

import itertools
import os
import signal
import sys

from paneproof._dropin.checks import ENDS, PARAMETERS
from paneproof._native import TmuxRun

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PIDS = itertools.cycle(range(2**31 - 1, 2**31 - 2**12, -1))
"""Fake pids, which no kernel gives out. They behave like the pids of children that were reaped."""


class NeedsFork(Exception):
    """Nothing has run, and the command must be left to the binary."""


class Call:
    """A command that is connected to its server. It makes progress only during `advance`.

    Output for one of the `Popen`'s pipes is kept in memory instead. A process that is forked
    meanwhile would inherit those pipes, and would keep a reader from ever seeing their end.
    """

    def __init__(self, popen: Any, arguments: tuple[Any, ...], may_borrow: bool) -> None:
        """Take the arguments of `Popen._execute_child`, or raise `NeedsFork`.

        `may_borrow` says that the caller's own files are sure to stay open until the command has
        ended.
        """
        given = dict(zip(PARAMETERS, arguments, strict=True))
        self._popen, self._ends = popen, [given[name] for name in ENDS]
        try:
            self._files = self._files_of_streams(may_borrow)
            self.run = _connect(given)
        # `subprocess` will raise the right error, if there is one.
        except (TypeError, ValueError, AttributeError, OverflowError, OSError):
            raise NeedsFork from None
        self.has_started = False
        args = list(given["args"])
        sys.audit("subprocess.Popen", args[0], args, given["cwd"], given["env"])
        popen.pid, popen._child_created = next(_PIDS), True

    def _pipes(self) -> list[tuple[int, int]]:
        pairs = zip(self._ends[::2], self._ends[1::2], strict=True)
        return [pair for pair in pairs if -1 not in pair]

    def _files_of_streams(self, may_borrow: bool) -> list[int | None]:
        """Return the descriptor of each standard stream, or `None` for a pipe."""
        piped = [end for pipe in self._pipes() for end in pipe]
        null = getattr(self._popen, "_devnull", sys.maxsize)
        # A new descriptor is this low only if the process has closed a standard stream.
        if min([null, *piped]) <= 2:
            raise NeedsFork
        ends = self._ends[0], self._ends[3], self._ends[5]
        files = [None if it in piped else own if it == -1 else it for own, it in enumerate(ends)]
        for file in files:
            if file is not None:
                os.fstat(file)
                if file > 2 and file != null and not may_borrow:
                    raise NeedsFork
        return files

    def start(self, input: bytes = b"") -> None:
        """Make the next `advance` send the command. `input` is the data for its input pipe."""
        source, output, errors = self._files
        are_merged = self._ends[3] == self._ends[5] != -1 or output == errors is not None
        self.run.start(input if source is None else source, output, errors, are_merged)
        self.has_started = True

    def advance(self, timeout: float, is_last: bool) -> int | None:
        """Return the exit status, or `None` after `timeout` seconds. May raise `NeedsFork`."""
        may_have_run, status = self.run.advance(timeout, is_last)
        if not may_have_run:
            raise NeedsFork
        return status

    def renew_pipes(self) -> None:
        """Replace each pipe with one that no other process has, under the same descriptors."""
        for pipe in self._pipes():
            for new, old in zip(os.pipe(), pipe, strict=True):
                os.dup2(new, old, inheritable=False)
                os.close(new)

    def end(self, status: int) -> None:
        """Put the `Popen` in the state that it has after its child has exited with `status`."""
        self.run.stop()
        self._popen.returncode = status
        self._popen._close_pipe_fds(*self._ends)

    def close_pipes(self) -> None:
        """Close the caller's end of each pipe."""
        for file in self._popen.stdin, self._popen.stdout, self._popen.stderr:
            if file is not None:
                file.close()


def _connect(given: dict[str, Any]) -> TmuxRun:
    """Connect to the command's server. Raises `NeedsFork` if the options need a real process."""
    if (
        any(given[it] is not None for it in ("executable", "preexec_fn", "gid", "gids", "uid"))
        or (given["shell"] or given["pass_fds"] or given["umask"] != -1)
        or given["process_group"] not in (-1, 0)
        or (given["start_new_session"] and given["process_group"] == 0)
        # A write to a closed pipe would end this process.
        or signal.getsignal(signal.SIGPIPE) != signal.SIG_IGN
        # The kernel would discard the status.
        or signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
    ):
        raise NeedsFork
    env, cwd, variables = given["env"], given["cwd"], None
    program, *arguments = map(os.fsencode, given["args"])
    if env is not None:
        pairs = [(os.fsencode(name), os.fsencode(value)) for name, value in env.items()]
        if any(b"=" in name or not name for name, _ in pairs):
            raise NeedsFork
        variables = [b"=".join(pair) for pair in pairs]
    name = os.fsdecode(program)
    places = [name] if "/" in name else [f"{it or '.'}/{name}" for it in _search_path(env)]
    run = TmuxRun.prepare(arguments, variables, None if cwd is None else os.fsdecode(cwd), places)
    if run is None:
        raise NeedsFork
    return run


def _search_path(env: Any) -> list[str]:
    """Return the directories of `PATH`. `os.get_exec_path` takes as long as the rest of a call."""
    return os.environ.get("PATH", os.defpath).split(":") if env is None else os.get_exec_path(env)
