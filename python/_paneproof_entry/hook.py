"""`paneproof-hook`. Agents' settings files name this module, so it stays where it is."""

import sys

from paneproof._hooks.hook import main

__all__ = ["main"]

if __name__ == "__main__":
    sys.exit(main())
