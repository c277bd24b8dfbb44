"""Real tmux servers and processes for tests. Nothing here uses paneproof."""

import contextlib
import ctypes
import functools
import gc
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil

SLEEP = ["sleep", "600"]
IGNORES_HUP = ["sh", "-c", "trap '' HUP; exec sleep 600"]
STUBBORN = """{} "trap '' HUP TERM; exec sleep 600" &"""
"""For `Server.family`: a child that only KILL ends."""
PANEPROOF = [sys.executable, "-m", "paneproof"]
HOOK = [sys.executable, "-m", "_paneproof_entry.hook", "--follower"]
HELPERS = Path(__file__).parent
ROOT = HELPERS.parent.parent
PANE_AND_PID = "#D #{?pane_pid,#{pane_pid},0}"
"""The pid is 0 for an empty pane, and on tmux 3.8 also for one whose terminal is closed."""


def until(condition, timeout=30):
    """Call `condition` until it gives a true value, and return that value."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < timeout, "the condition never came true"
        # Many conditions start a process, so a long wait asks less often.
        time.sleep(min(max(waited / 4, 0.005), 0.05))
    return value


def runs(pid):
    try:
        # A zombie shows as dead for the instant in which its parent collects it.
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return False


def descriptors():
    # What an earlier test left to the collector must not close between two counts.
    gc.collect()
    return psutil.Process().num_fds()


def read(path):
    return path.read_bytes() if path.exists() else b""


def script(code, *arguments):
    """A command that runs `code` with paneproof and the rig at hand."""
    prelude = f"import sys; sys.path.insert(0, {str(HELPERS)!r}); import paneproof as pp\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(code), *map(str, arguments)]


def output(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Server:
    """A private server in a folder of its own. Its first pane, %0, keeps it alive."""

    def __init__(self, binary="tmux", start=True):
        self.binary = str(binary)
        self.folder = Path(tempfile.mkdtemp(prefix="pp", dir="/tmp")).resolve()
        self.socket = str(self.folder / "socket")
        self.tracked = []
        self._own_socket = None
        if start:
            self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def __call__(self, *words, check=True):
        command = [self.binary, "-u", "-f", os.devnull, "-S", self.socket, *map(str, words)]
        done = subprocess.run(command, capture_output=True, timeout=60, stdin=subprocess.DEVNULL)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.decode(errors="surrogateescape").removesuffix("\n")

    def start(self):
        self.wait_for_release()
        self.pid = self.track(int(self("new-session", "-dPF#{pid}", "-s", "main", *SLEEP)))
        self._own_socket = identity(self.socket)

    def stop(self):
        self("kill-server")
        until(lambda: not runs(self.pid))
        self.wait_for_release()

    def wait_for_release(self):
        """Wait until the socket of a server that has ended takes no more connections.

        A child that the server has just forked holds the socket until it starts its program. A
        client that connects meanwhile says "server exited unexpectedly".
        """

        def is_released():
            with socket.socket(socket.AF_UNIX) as client:
                return client.connect_ex(self.socket) != 0

        if self._own_socket and self._own_socket == identity(self.socket):
            until(is_released)

    def restart(self):
        self.stop()
        self.start()

    @property
    def release(self):
        return tuple(map(int, re.findall(r"[0-9]+", self.show("%0", "#{version}"))[:2]))

    def track(self, pid):
        """End this process at the close, wherever it has moved in the tree."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self.tracked += [psutil.Process(pid)] if pid else []
        return pid

    def show(self, pane, template):
        return self("display-message", "-p", "-t", pane, template)

    def window(self, *command, options=(), session="main"):
        return self._window(command, options, session)[0]

    def _window(self, command, options=(), session="main"):
        words = "-dPF", PANE_AND_PID, f"-t={session}:", *options, *(command or SLEEP)
        pane, pid = self("new-window", *words).split()[:2]
        return pane, self.track(int(pid))

    def split(self, pane, *command):
        tile = "select-layout", "-t", pane, "tiled"
        return self("split-window", "-dhPF#D", "-t", pane, *(command or SLEEP), ";", *tile)

    def windows(self, count, *command):
        panes = []
        while len(panes) < count:
            one = ["new-window", "-dPF#D", "-t=main:", *(command or SLEEP), ";"]
            panes += self(*one * min(50, count - len(panes))).split()
        return panes

    def started(self, *command):
        """A pane whose command has got as far as `sleep`."""
        pane, pid = self._window(command)
        process = psutil.Process(pid)
        until(lambda: process.name() == "sleep")
        return pane

    def dead(self, status=7):
        """A pane that is kept on screen, and what makes its program exit."""
        go = self.folder / f"go-{time.monotonic_ns()}"
        program = f"until [ -e {go} ]; do sleep 0.01; done; exit {status}"
        pane, pid = self._window(["sh", "-c", program])
        self("set-option", "-p", "-t", pane, "remain-on-exit", "on")

        def finish():
            go.touch()
            until(lambda: not runs(pid))

        return pane, finish

    def recorder(self, split=None, modes=""):
        """A pane that writes each byte it is sent to a file, and a way to read that."""
        file = self.folder / f"typed-{time.monotonic_ns()}"
        command = "sh", "-c", f"stty raw -echo; printf '{modes}ready'; exec cat > {file}"
        pane = self.split(split, *command) if split else self.window(*command)
        until(file.exists)
        look = "capture-pane", "-p", "-t", pane, ";", "display-message", "-p", "-t", pane
        until(lambda: re.search(r"(?s)ready.*\ncat$", self(*look, "#{pane_current_command}")))
        return pane, lambda: read(file)

    def speaker(self, through=""):
        """A pane, and a way to make it print. `through` is a redirection of its output."""
        fifo = self.folder / f"speech-{time.monotonic_ns()}"
        os.mkfifo(fifo)
        pane = self.window("sh", "-c", f"exec cat 0<>{fifo} 3>&1 {through}")
        until(lambda: self.show(pane, "#{pane_current_command}") == "cat")
        return pane, lambda text: fifo.write_bytes(text.encode())

    def family(self, *children, then="exec sleep 600"):
        """A pane that starts each shell fragment as a child; and their pids, once they sleep."""
        file = self.folder / f"pids-{time.monotonic_ns()}"
        lines = [child.format(f"sh -c 'echo $$ >> {file}; eval \"$0\"'") for child in children]
        pane = self.window("sh", "-c", "\n".join([*lines, then]))
        until(lambda: len(read(file).split()) == len(children))
        pids = [self.track(int(pid)) for pid in read(file).split()]
        for process in map(psutil.Process, pids):
            until(lambda p=process: p.name() == "sleep" or "sleep" in names_of(p.children()))
        return pane, pids

    def respawn(self, pane, *command):
        self("respawn-pane", "-k", "-t", pane, *(command or SLEEP))
        return self.track(self.pid_of(pane))

    def panes(self):
        lines = self("list-panes", "-aF", PANE_AND_PID, check=False).splitlines()
        return {line.split()[0]: int(line.split()[1]) for line in lines if line.startswith("%")}

    def pid_of(self, pane):
        return self.panes().get(pane, 0)

    def stall(self):
        os.kill(self.pid, signal.SIGSTOP)
        until(lambda: psutil.Process(self.pid).status() == psutil.STATUS_STOPPED)

    def resume(self):
        os.kill(self.pid, signal.SIGCONT)

    @contextlib.contextmanager
    def stalled(self):
        self.stall()
        try:
            yield
        finally:
            self.resume()

    def request_counter(self):
        """Return a function that gives how often the server has been asked about panes.

        Hooks do the counting. A client that attached to read tmux's log would wake each watcher.
        """
        for command in ("list-panes", "display-message", "capture-pane"):
            self("set-hook", "-g", f"after-{command}", "set-option -ga @requests x")
        return lambda: len(self("show-options", "-gqv", "@requests"))

    def needless_requests(self, watcher):
        """Sync many times, and count the requests that no terminal's opening or closing explains.

        The kernel reports the terminals of other tests too, and each report may cost a request.
        """
        requests = self.request_counter()
        with terminal_notices() as notices:
            watcher.sync(fresh=True)
            before = requests()
            assert [event for _ in range(200) for event in watcher.sync()] == []
            return max(0, requests() - before - notices())

    def collect(self, pid):
        """Wait until a process has ended and its parent has collected it.

        A tmux that is built with utempter loses a SIGCHLD that comes while it closes a terminal.
        It is sent one more when it has closed that of the process.
        """
        until(lambda: not runs(pid))
        open_pids = "list-panes", "-aF#{?pane_dead,,#{pane_pid}}"
        until(lambda: str(pid) not in self(*open_pids).split() or not psutil.pid_exists(pid))
        os.kill(self.pid, signal.SIGCHLD)
        until(lambda: not psutil.pid_exists(pid))
        # An answer shows that tmux has also finished with utempter's helper process.
        self.panes()

    def close(self):
        doomed = list(self.tracked)
        for process in self.tracked:
            with contextlib.suppress(psutil.Error):
                doomed += process.children(recursive=True) if "tmux" in process.name() else []
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                process.kill()
        # paneproof may have started a server of its own on this socket.
        if identity(self.socket) not in (None, self._own_socket):
            self("kill-server", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)


def identity(path):
    """Return what tells the file at `path` from a later one there, or None if there is no file."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_mtime_ns
    return None


def names_of(processes):
    return [process.name() for process in processes]


@contextlib.contextmanager
def terminal_notices():
    """Give a function that counts the terminals that have opened or closed on this machine."""
    libc, created_or_deleted, event_size = ctypes.CDLL(None), 0x300, 32
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as queue:
        assert libc.inotify_add_watch(queue.fileno(), b"/dev/pts", created_or_deleted) >= 0
        # A read with no size ends with whatever room is left, which may be too little for an event.
        yield lambda: len(queue.read(2**20) or b"") // event_size


def daemon(path):
    """A shell fragment that starts a daemon on the socket `path`."""
    return f"{sys.executable} -IS {HELPERS}/daemon.py {path} &"


def daemon_pids(path):
    """The daemon's pid and its child's, once it listens."""
    return tuple(map(int, until(lambda: read(Path(f"{path}.pids"))).split()))


def answers(connection):
    with contextlib.suppress(OSError):
        connection.send(b"hello")
        return connection.recv(5) == b"hello"
    return False


def connection(path):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(30)
    client.connect(str(path))
    assert answers(client)
    return client


@contextlib.contextmanager
def relayed(server):
    """The path of a socket that leads to `server`, and hides its processes."""
    path = server.folder / "relay"
    command = [sys.executable, "-IS", HELPERS / "relay.py", path, server.socket]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        try:
            relay.stdout.readline()
            yield path
        finally:
            relay.kill()


@functools.cache
def unshare(*flags):
    """The command that enters new namespaces, or None where the machine forbids it."""
    for user in ([], ["--map-root-user"]):
        command = ("unshare", *user, *flags)
        with contextlib.suppress(FileNotFoundError):
            if subprocess.run([*command, "true"], capture_output=True).returncode == 0:
                return command
    return None


def reuse_pid(pid, server):
    """Make `pid` the next one given out. Only inside a pid namespace of the test's own."""
    server.collect(pid)
    # Without pidfs, only the start time tells two holders of a pid apart.
    if not has_unique_ids():
        wait_for_clock_tick()
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))


def wait_for_clock_tick():
    """Wait until a new process would get a later start time from Linux than any that runs now."""

    def tick():
        return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))

    now = tick()
    until(lambda: tick() > now)


def hides_system_variables():
    """Whether the kernel hides the environment of the system's own programs, as macOS does."""
    with subprocess.Popen(["/bin/cat"], stdin=-1, stdout=-1, env={"SHOWN": "1"}) as cat:
        os.write(cat.stdin.fileno(), b"\n")
        cat.stdout.readline()
        with contextlib.suppress(psutil.AccessDenied):
            return "SHOWN" not in psutil.Process(cat.pid).environ()
    return True


def has_unique_ids():
    # Not `os.pidfd_open`, which some builds of Python lack.
    pidfd_open = 434
    if (
        sys.platform != "linux"
        or (pidfd := ctypes.CDLL(None).syscall(pidfd_open, os.getpid(), 0)) < 0
    ):
        return False
    os.close(pidfd)
    return tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 9)


def transcript_of_stand_in(pid):
    temporary = psutil.Process(pid).environ().get("TMPDIR") or "/tmp"
    state = Path(temporary, f"paneproof-stand-in-{os.getuid()}/{pid}.json")
    return Path(json.loads(state.read_text())["opened"]["transcript"])
