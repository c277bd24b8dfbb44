"""A drop-in for `subprocess` that runs tmux commands without a fork.

There are three ways to use it. `python -m paneproof.dropin program.py` runs an unchanged program
with the drop-in, and `install()` does the same from within a program. Or write
`from paneproof import dropin as subprocess`. Importing this module patches nothing.

The output, the status and the exceptions are those that the tmux binary would give. Any command
whose result might differ is left to the binary. No pin is checked.
"""

from __future__ import annotations

import atexit as _atexit
import subprocess as _subprocess
import sys as _sys

from paneproof._dropin import checks as _checks
from paneproof._dropin import copies as _copies
from paneproof._dropin.patching import install, uninstall

__all__ = ["create_subprocess_exec", "install", "uninstall"]
__all__ += _subprocess.__all__

run, call, check_call, check_output = map(
    _copies.copy_of, ("run", "call", "check_call", "check_output")
)

# Nothing can be imported while Python shuts down, so save a reference to asyncio just before.
_last_modules = {}
_atexit.register(lambda: _last_modules.update(asyncio=_sys.modules.get("asyncio")))


async def create_subprocess_exec(program: object, *args: object, **options: object) -> object:
    """Start a subprocess as `asyncio.create_subprocess_exec` does, with no fork for tmux.

    >>> async def status():
    ...     child = await dropin.create_subprocess_exec("tmux", "-S", tmux.socket_path, "has")
    ...     return await child.wait()
    >>> asyncio.run(status())
    0
    """
    if _sys.is_finalizing():
        return await _last_modules["asyncio"].create_subprocess_exec(program, *args, **options)
    from paneproof._dropin import loop

    return await loop.create_subprocess_exec(program, *args, **options)


def __getattr__(name: str) -> object:
    if name == "Popen" and _checks.is_original_class(_subprocess.Popen):
        return _copies.subclass_of(_subprocess.Popen)
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_subprocess, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]


if __name__ == "__main__":
    from paneproof._dropin.program import main

    main()
