"""habits.py HABIT FILE: a process that is hard to end. It appends the pid of each child to FILE.

| Habit | The process |
|---|---|
| `scatters` | Starts a child in a new session every 20 ms |
| `tidies` | The same, and on TERM starts one more as it leaves |
| `hops` | Forks, exits and calls `setsid` in a loop, and writes a byte each time |
| `forks` | Listens on FILE.socket, and forks a worker for each client. Each has its own session |
| `helped` | The same, with a helper that has become a full daemon as its only client |
"""

import os
import signal
import socket
import sys
import time

habit, path = sys.argv[1:]
file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def detached(work):
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.setsid()
        work()
        os._exit(0)
    os.write(file, b"%d\n" % child)


def rest():
    time.sleep(20)


def echo(connection):
    listener.close()
    while data := connection.recv(100):
        connection.send(data)


def helper():
    client = socket.socket(socket.AF_UNIX)
    client.connect(f"{path}.socket")
    listener.close()
    detached(rest)


if habit == "hops":
    end = time.monotonic() + 20
    while time.monotonic() < end and os.path.exists(path) and os.fork() == 0:
        os.setsid()
        os.write(file, b".")
elif habit in ("forks", "helped"):
    os.setsid()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{path}.socket")
    listener.listen()
    os.write(file, b"%d\n" % os.getpid())
    if habit == "helped":
        detached(helper)
    while True:
        with listener.accept()[0] as connection:
            detached(lambda: echo(connection))
else:
    if habit == "tidies":
        signal.signal(signal.SIGTERM, lambda *_: detached(rest) or os._exit(0))
    while True:
        detached(rest)
        time.sleep(0.02)
