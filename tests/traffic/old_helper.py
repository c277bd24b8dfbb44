"""Plays the helper of an idle Codex that paneproof 0.4 started, from its recorded answers.

It takes the arguments that the real one had, of which the third is the channel's folder.
"""

import contextlib
import fcntl
import json
import os
import socket
import sys

folder = sys.argv[3]
SUMMARY = {
    "type": "Summary",
    "protocol": 1,
    "session": "01a0c8f2-5d1e-7b30-9c44-6f2a8e1d7b05",
    "version": "0.169.0",
    "home": folder,
    "transcript": None,
    "is_working": False,
    "has_dialog": False,
    "asked": [],
    "calls": [],
    "answered_at": 0.0,
    "latest": None,
}


def answer_to(line):
    with contextlib.suppress(ValueError, KeyError, TypeError):
        if json.loads(line)["type"] == "GetSummary":
            return SUMMARY
    message = "the channel does not know this order: Invalid value - at `$.type`"
    return {"type": "Failure", "code": "invalid_input", "message": message}


fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)
os.close(os.open(f"{folder}/changed", os.O_CREAT, 0o600))
with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
    print("listening", flush=True)
    while True:
        with listener.accept()[0] as caller, contextlib.suppress(OSError):
            if line := caller.makefile("rb").readline():
                caller.sendall(json.dumps(answer_to(line)).encode() + b"\n")
