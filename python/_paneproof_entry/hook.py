"""The `paneproof-hook` program. Do not move this module, since agents' settings name it."""

import gc
import os


def main() -> None:
    """Post the event on standard input, and exit.

    The agent waits for this process at every tool call. Collecting garbage and shutting Python down
    in order would take longer than the post, so both are left out.
    """
    gc.disable()
    from paneproof._hooks import hook

    hook.main()
    os._exit(0)


if __name__ == "__main__":
    main()
