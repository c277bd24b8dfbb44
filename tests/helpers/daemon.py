"""daemon.py SOCKET: leaves the session, forks, writes both pids down, and echoes to clients."""

import os
import select
import socket
import sys

os.setsid()
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
reader, writer = os.pipe()
if (child := os.fork()) == 0:
    os.close(writer)
    os.read(reader, 1)
    sys.exit()
with open(sys.argv[1] + ".pids", "w") as file:
    print(os.getpid(), child, file=file)

clients = []
while True:
    for ready in select.select([listener, *clients], [], [])[0]:
        if ready is listener:
            clients.append(listener.accept()[0])
        elif data := ready.recv(100):
            if data == b"quit":
                sys.exit()
            ready.send(data)
        else:
            clients.remove(ready)
            ready.close()
