"""Turning agents' lifecycle events into statuses, and installing the hook that does."""
