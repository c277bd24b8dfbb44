"""The `paneproof` command, which `python -m paneproof` also runs."""

import gc


def run() -> None:
    """Load the command line and run it."""
    # Loading leaves no garbage, and the collector would walk all that it makes again at the exit.
    gc.disable()
    from paneproof.cli import main

    gc.freeze()
    gc.enable()
    main(prog_name="paneproof")


if __name__ == "__main__":
    run()
