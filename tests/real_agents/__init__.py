"""Tests against a real agent. `make test-agents` runs them, cut off from every network."""
