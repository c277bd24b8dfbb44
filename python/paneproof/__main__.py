"""`python -m paneproof`."""

from paneproof.cli import main

main(prog_name="paneproof")
