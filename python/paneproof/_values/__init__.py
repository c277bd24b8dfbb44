"""Pins, proofs, outcomes, events and errors. Nothing here does I/O."""
