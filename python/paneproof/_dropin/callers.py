"""Recognizing code that makes a `Popen` and waits for it at once.

Any other code may wait for the pid, read a pipe bit by bit, or never wait at all. Such code gets a
real process.
"""

from __future__ import annotations

import functools
import subprocess
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

_NO_EFFECT = "NOP", "EXTENDED_ARG"
_WITH = ["BEFORE_WITH"], ["COPY", "LOAD_SPECIAL", "SWAP", "SWAP", "LOAD_SPECIAL", "CALL"]
"""The instructions that enter a `with` block, before Python 3.14 and since."""


def ends_what_it_starts(frame: FrameType) -> bool:
    """Whether a frame is in `subprocess.run` or `call`, whose child never outlives them."""
    module, function = frame.f_globals.get("__name__"), frame.f_code.co_qualname
    return module == subprocess.__name__ and function in ("run", "call")


def waits_at_once(frame: FrameType) -> bool:
    """Whether the next thing that a frame does with its new `Popen` is to wait for it."""
    code = frame.f_code
    if "pid" in code.co_names:
        return False
    # libtmux keeps the `Popen` in an attribute, but no other code has that object yet.
    if (frame.f_globals.get("__name__"), code.co_qualname) == (
        "libtmux.common",
        "tmux_cmd.__init__",
    ):
        return "communicate" in code.co_names
    return _calls_a_wait_next(code, frame.f_lasti)


@functools.lru_cache(maxsize=1024)
def _calls_a_wait_next(code: CodeType, offset: int) -> bool:
    """Whether `communicate` or `wait` is called on the result of the instruction at `offset`.

    The result may pass through a `with` and a local variable, which no other thread can see.
    """
    if "communicate" not in code.co_names and "wait" not in code.co_names:
        return False
    import dis

    later = (it for it in dis.get_instructions(code) if it.offset > offset)
    steps = [it for it in later if it.opname not in _NO_EFFECT]
    for entry in _WITH:
        if [it.opname for it in steps[: len(entry)]] == entry:
            del steps[: len(entry)]
    match [(it.opname, it.argval) for it in steps[:2]]:
        case [("STORE_FAST", stored), ("LOAD_FAST" | "LOAD_FAST_BORROW", used)] if stored == used:
            del steps[:2]
        case [("STORE_FAST_LOAD_FAST", (stored, used)), _] if stored == used:
            del steps[:1]
    if sys.version_info >= (3, 12):
        is_method_call = steps[0].opname == "LOAD_ATTR" and (steps[0].arg or 0) % 2 == 1
    else:
        is_method_call = steps[0].opname == "LOAD_METHOD"
    return is_method_call and steps[0].argval in ("communicate", "wait")
