"""A client in tmux's control mode, which is the quickest baseline. It counts as attached."""

import collections
import queue
import subprocess
import threading


def quoted(word):
    return '"' + "".join(f"\\{ord(it):03o}" if it in '"\\$~\n' else it for it in word) + '"'


class Connection:
    """A control-mode client for one thread, which reads each reply itself."""

    def __init__(self, socket, *flags):
        command = ["tmux", "-u", "-C", "-S", socket, "attach", *flags]
        self.client = subprocess.Popen(command, stdin=-1, stdout=-1, bufsize=1 << 16)
        self.reply()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.stdin.close()
        self.client.wait()

    def send(self, line):
        self.client.stdin.write(line)
        self.client.stdin.flush()

    def handle_notification(self, line):
        """Handle a notification from tmux. This class ignores them."""

    def reply(self):
        lines = None
        for line in self.client.stdout:
            if lines is None:
                lines = [] if line.startswith(b"%begin") else self.handle_notification(line)
            elif line.startswith((b"%end ", b"%error ")):
                return b"".join(lines).decode()
            else:
                lines.append(line)
        return None


class ControlMode(Connection):
    """A control-mode client for many threads. A reader thread delivers replies and output."""

    def __init__(self, socket):
        self.lock, self.askers, self.wanted = threading.Lock(), collections.deque(), {}
        super().__init__(socket)
        threading.Thread(target=self.deliver).start()

    def deliver(self):
        while (text := self.reply()) is not None:
            self.askers.popleft().put(text)

    def handle_notification(self, line):
        if line.startswith(b"%output"):
            text, seen = self.wanted.get(line.split(b" ", 2)[1], (None, None))
            if text is not None and text in line:
                seen.set()

    def __call__(self, *words):
        with self.lock:
            self.askers.append(answer := queue.SimpleQueue())
            self.send(f"{' '.join(map(quoted, words))}\n".encode())
        return answer.get()

    def wait_for_output(self, pane, text):
        self.wanted[pane.encode()] = text.encode(), (seen := threading.Event())
        # The text may be cut between two notifications.
        seen.wait(2.5)
