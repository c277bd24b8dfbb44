"""Starts the helper of an agent's channel.

The interpreter runs with `-IS`, so it ignores `PYTHON*` environment variables and `.pth` files. The
arguments are the directories of the packages, the module whose `main` to run, and the arguments for
that `main`.
"""

import gc
import importlib
import os
import sys

if __name__ == "__main__":
    _, places, module, *arguments = sys.argv
    sys.path += places.split(os.pathsep)
    # Every agent waits for this start, so make it quick. A helper needs no TLS, and importing
    # leaves no garbage to collect.
    sys.modules["ssl"] = None  # type: ignore[assignment]
    gc.disable()
    main = importlib.import_module(module).main
    gc.freeze()
    gc.enable()
    # Exit without unwinding, so that calls which are still under way lose their connections and do
    # not report errors.
    os._exit(main(*arguments) or 0)
