"""Starts the helper of an agent's channel, in an interpreter that reads no variable or `.pth` file.

Its arguments are the folders of the packages, the module whose `main` to run, and those for that.
"""

import gc
import importlib
import os
import sys

if __name__ == "__main__":
    _, places, module, *arguments = sys.argv
    sys.path += places.split(os.pathsep)
    # Each agent pays for this start. A helper needs no TLS, and importing makes no garbage.
    sys.modules["ssl"] = None  # type: ignore[assignment]
    gc.disable()
    main = importlib.import_module(module).main
    gc.freeze()
    gc.enable()
    # Calls that are still under way must lose their connections, and not be unwound into errors.
    os._exit(main(*arguments) or 0)
