"""Runs a command as if the kernel had no pidfd and no inotify: old_kernel.py COMMAND..."""

import ctypes
import errno
import os
import platform
import struct
import sys

# pidfd_send_signal, pidfd_open and inotify_init1.
MISSING = 424, 434, {"x86_64": 294, "aarch64": 26}[platform.machine()]
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000 | errno.ENOSYS
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

steps = [(LOAD, 0, 0, 0)]
for number in MISSING:
    steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL)]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))

libc = ctypes.CDLL(None)
assert libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) == libc.prctl(SET_SECCOMP, FILTER, program) == 0
assert libc.inotify_init1(0) == -1
os.execvp(sys.argv[1], sys.argv[1:])
