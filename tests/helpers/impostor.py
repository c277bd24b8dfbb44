"""A server that says what real tmux cannot be made to say."""

import contextlib
import re
import socket
import struct
import threading


def message(kind, payload=b"", version=8):
    return struct.pack("4I", kind, 16 + len(payload), version, 0xFFFFFFFF) + payload


def printed(text):
    return message(303, struct.pack("3i", 1, 1, 0)) + message(304, struct.pack("i", 1) + text)


EXIT = message(203, struct.pack("i", 0))
WRONG_VERSION = message(12, version=9)


def frames(request, *texts):
    nonce = re.search(rb"([0-9a-f]{16})<", request)[1]
    return b"".join(b"%s<%s%s>\n" % (nonce, text, nonce) for text in texts)


@contextlib.contextmanager
def serving(path, answer):
    """Listen on `path`, and send each chunk of `answer(request)`. Yields the requests."""
    requests = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client, contextlib.suppress(OSError):
                    if stopping.is_set():
                        return
                    if request := client.recv(1 << 16):
                        requests.append(request)
                        for chunk in answer(request):
                            client.sendall(chunk)

    stopping = threading.Event()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield requests
        finally:
            stopping.set()
            with socket.socket(socket.AF_UNIX) as waker:
                waker.connect(str(path))
            thread.join()
