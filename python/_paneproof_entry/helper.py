"""Starts the helper of an agent's channel, in an interpreter that reads no variable or `.pth` file.

Its arguments are the folders of the packages, the module whose `main` to run, and those for that.
"""

import importlib
import os
import sys

if __name__ == "__main__":
    _, places, module, *arguments = sys.argv
    sys.path += places.split(os.pathsep)
    sys.exit(importlib.import_module(module).main(*arguments))
