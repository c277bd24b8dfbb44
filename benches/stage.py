"""The tmux server on which the benchmarks run, and the baseline ways of querying it."""

import contextlib
import re
import resource
import subprocess
import time

import psutil

import paneproof as pp
import rig
from timing import check

SLEEP = ["sleep", "7200"]


class Stage(rig.Server):
    """A server with `count` panes, each in a window of its own."""

    def __init__(self, count, command=SLEEP):
        super().__init__()
        self.respawn("%0", *SLEEP)
        self.windows(count - 1, *command)
        self.tmux = pp.Tmux(self.socket, timeout=60)
        self.process = psutil.Process(self.pid)
        # tmux renames each new window once, half a second after it opens.
        time.sleep(1)

    def settle(self):
        """Wait until the server has cleaned up after its last client, so that is not timed."""
        while self.process.status() == psutil.STATUS_RUNNING:
            pass

    def fork(self, *words):
        return subprocess.run(
            ["tmux", "-S", self.socket, *words], capture_output=True
        ).stdout.decode()

    def forked_pids(self):
        lines = self.fork("list-panes", "-a", "-F", "#{pane_id} #{pane_pid} #{pane_dead}")
        return {pane: int(pid) for pane, pid, _ in map(str.split, lines.splitlines())}

    def forked_identities(self):
        pids = self.forked_pids()
        for pid in pids.values():
            psutil.Process(pid).create_time()
        return pids

    @contextlib.contextmanager
    def floor(self):
        """Yield a maker of contenders that time one request by a minimal Rust client.

        That time is the floor, below which no client of tmux's socket can go.
        """
        command = [rig.ROOT / "target/release/examples/floor", self.socket]
        with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as client:

            def sample(question):
                print(question, file=client.stdin)
                return int(client.stdout.readline().split()[0]) / 1e9

            yield lambda question: lambda: sample(question)

    def requests(self):
        """Return the nonces in the server's own log. Each of paneproof's requests has one."""
        # Before tmux 3.5, only an attached client may read the log.
        command = ["tmux", "-C", "-S", self.socket, "attach", ";", "show-messages", ";", "detach"]
        with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as client:
            return set(re.findall(r"([0-9a-f]{16})<", client.stdout.read()))

    def count(self, name, call, most):
        """Count the requests that `call` makes. Fails if it forks, or makes more than `most`."""
        requests = self.requests_of(name, call)
        check(requests <= most, f"{name} made {requests} requests, not {most}")
        return {name: requests}

    def requests_of(self, name, call):
        self.tmux.prove("%0")
        before = self.requests()
        check(before, "the server's log shows no request")
        faults = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        call()
        check(resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt == faults, f"{name} forked")
        return len(self.requests() - before)
