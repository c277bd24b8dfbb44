"""Runs a pane's program as its child, and outlives it until tmux has read all of its output.

tmux closes a terminal as soon as the pane's process has exited, and on Linux the last writes may
still be on their way through the kernel. So a pane that has `remain_on_exit` or a log gets this
process in front of its program. This process passes signals on, and ends as the program did.

    parent.py SOCKET LOG_LABEL PROGRAM [ARGUMENT ...]

`LOG_LABEL` identifies the process that writes the pane's log, since it appears in that process's
arguments. It is empty if there is no log. The program has to wait for this file to load, so the
file imports only what is built into Python.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    import signal
else:
    import _signal as signal
    import posix as os

_ROUND_TRIPS = 12
"""The number of round trips to the server after which tmux must have read all the output.

A terminal holds at most 20 kB. tmux reads 4 kB in each turn of its loop, and a round trip takes two
turns.
"""
_FROM_KERNEL = 0x80
"""The `si_code` of a real hang-up."""
_LOG_PAUSE, _LOG_PAUSES = 0.001, 5000


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _execute(argv: list[bytes]) -> int:
    """Run a program as `execvp` does. If that fails, return the status that a shell would."""
    # Python has changed its own copy of the environment.
    pairs = (pair.partition(b"=") for pair in _read("/proc/self/environ").split(b"\0"))
    environment = {name: value for name, _, value in pairs if name}
    name, path = argv[0], environment.get(b"PATH", b"/usr/bin:/bin")
    status, why = 127, "not found"
    for file in [name] if b"/" in name else [(it or b".") + b"/" + name for it in path.split(b":")]:
        try:
            os.execve(file, argv, environment)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            import errno

            if error.errno == errno.ENOEXEC:
                os.execve("/bin/sh", [b"/bin/sh", file, *argv[1:]], environment)
            status, why = 126, str(error.strerror)
    os.write(2, b"%s: %s\n" % (name, why.encode()))
    return status


def _start(argv: list[bytes]) -> int:
    """Start the program in the terminal's foreground, and return its pid."""
    import fcntl

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    lifeline = os.pipe()
    if child := os.fork():
        return child
    status = 126
    try:
        # SIGKILL cannot be passed on. But the parent's death closes this pipe, and these settings
        # make the kernel send SIGKILL to the program when that happens.
        for end in lifeline:
            fcntl.fcntl(end, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        os.setpgid(0, 0)
        os.tcsetpgrp(0, os.getpid())
        for number in signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        status = _execute(argv)
    finally:
        os._exit(status)


def _wait_for(child: int) -> int:
    """Pass each signal on until the program has ended, and return its wait status."""
    while True:
        number = signal.sigwait(signal.valid_signals())
        try:
            if number != signal.SIGCHLD:
                os.kill(child, number)
                continue
            pid, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
            if pid and not os.WIFSTOPPED(status):
                return status
            # tmux resumes a pane's process in the same way, since no shell is there to do it.
            if pid and os.WSTOPSIG(status) not in (signal.SIGTTIN, signal.SIGTTOU):
                os.killpg(os.getpgid(child), signal.SIGCONT)
        except PermissionError:
            # The program has changed its user. The kernel hangs up on it once this process ends.
            if number == signal.SIGHUP:
                _end_as(number)


def _is_hung_up(seconds: float) -> bool:
    hang_up = signal.sigtimedwait([signal.SIGHUP], seconds)
    return hang_up is not None and hang_up.si_code == _FROM_KERNEL


def _round_trip(socket_path: bytes) -> bool:
    """Connect to this pane's server, and wait until it has noticed that nothing will be sent."""
    import _socket

    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(socket_path)
        peer = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        if int.from_bytes(peer[:4], sys.byteorder) != os.getppid():
            return False
        connection.shutdown(_socket.SHUT_WR)
        return not connection.recv(1)
    except OSError:
        return False
    finally:
        connection.close()


def _drain(socket_path: bytes, may_close: bool) -> None:
    """Return once tmux has read all that the program wrote. This writes nothing to the pane."""
    try:
        os.tcgetpgrp(0)
    except OSError:
        return
    # Once everybody has closed a terminal, tmux reads it to its end and then hangs up.
    if may_close:
        os.closerange(0, 3)
        if _is_hung_up(0.02):
            return
    # A job that the program left running may keep the terminal open.
    for _ in range(_ROUND_TRIPS):
        if _is_hung_up(0 if _round_trip(socket_path) else 0.1):
            return


def _wait_for_log(label: bytes) -> None:
    """Return once the log's writer is asleep, which means that it has written all its input."""
    server = os.getppid()
    try:
        siblings = _read(f"/proc/{server}/task/{server}/children").decode().split()
    except OSError:
        return
    for pid in reversed(siblings):
        try:
            if label not in _read(f"/proc/{pid}/cmdline") or int(pid) == os.getpid():
                continue
            for _ in range(_LOG_PAUSES):
                if _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[0] in b"SZ":
                    break
                signal.sigtimedwait([], _LOG_PAUSE)
            return
        except OSError:
            continue


def _end_as(status: int) -> None:
    if os.WIFEXITED(status):
        os._exit(os.WEXITSTATUS(status))
    import resource

    number = os.WTERMSIG(status)
    try:
        # Write no core file, since that would replace one that the program may have left.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        os.kill(os.getpid(), number)
    finally:
        os._exit(128 + number)


def main() -> None:
    """Run the program. Without arguments, only show that this Python can start."""
    if len(sys.argv) > 1:
        words = _read("/proc/self/cmdline").split(b"\0")
        socket_path, log_label, *argv = words[-len(sys.argv) : -1]
        status = _wait_for(_start(argv))
        # Without `remain_on_exit`, a pane disappears when its terminal is closed. So keep the
        # terminal open if there is a log to finish.
        _drain(socket_path, may_close=not log_label)
        if log_label:
            _wait_for_log(log_label)
        _end_as(status)


if __name__ == "__main__":
    main()
