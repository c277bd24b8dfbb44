"""`python -m paneproof.dropin`: running a program as `python` would, after `install`."""

from __future__ import annotations

import os
import runpy
import sys
import types

from paneproof._dropin.patching import install

_USAGE = "usage: python -m paneproof.dropin PROGRAM.py [ARG...], or: -m MODULE [ARG...]"


def main() -> None:
    """Run the program as `__main__`, with its own arguments and its directory on `sys.path`."""
    words, fresh = sys.argv[1:], types.ModuleType("__main__")
    is_module = words[:1] == ["-m"] and len(words) > 1
    if not is_module and (not words or words[0].startswith("-")):
        sys.exit(_USAGE)
    if not (is_module or os.path.exists(words[0])):
        sys.exit(f"paneproof.dropin: there is no file {words[0]!r}")
    install()
    sys.modules["__main__"] = fresh
    vars(fresh)["__builtins__"] = sys.modules["builtins"]
    try:
        if is_module:
            sys.argv = ["-m", *words[2:]]
            runpy._run_module_as_main(words[1])  # type: ignore[attr-defined]
        else:
            sys.argv = words
            _run_file(os.path.abspath(words[0]), fresh)
    except Exception as error:
        # The traceback starts in the program, as it would have.
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


def _run_file(path: str, module: types.ModuleType) -> None:
    """Run a file or a directory as `__main__`.

    `runpy.run_path` would remove `__main__` again before the program's threads and exit hooks ran.
    """
    if os.path.isdir(path):
        sys.path[: 0 if sys.flags.safe_path else 1] = [path]
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    module.__file__ = path
    exec(code, vars(module))
