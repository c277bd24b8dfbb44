"""A step that acts and then waits. Run as a program, this is a far side that has that step."""

import runpy
from pathlib import Path

from paneproof import Pin
from paneproof._backend.declaration import step
from paneproof._backend.waiting import Deadline, Sleep, Waiting


@step(acts=True)
def act_and_wait(
    core: object, pin: Pin, log: str, overrun: float, timeout: float | None
) -> Waiting[str]:
    """Log its start and its end, and answer `overrun` seconds after its deadline."""
    with Path(log).open("a", buffering=1) as lines:
        lines.write("acted\n")
        try:
            yield Sleep(Deadline(timeout).left() + overrun)
        finally:
            lines.write("ended\n")
    return "answered"


if __name__ == "__main__":
    runpy.run_module("paneproof", run_name="__main__")
