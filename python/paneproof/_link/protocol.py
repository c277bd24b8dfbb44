"""What both ends of a link agree on: the version, the limits and the core's steps."""

VERSION = 1
LONGEST_LINE = 32 << 20
"""Bytes in one request."""
MOST_IN_FLIGHT = 1024

CORE_READS = {
    *("prove", "require_live", "require_unmarked", "freeze", "snapshot", "terminals", "find"),
    "key_of",
    *("processes", "members", "exempt", "capture", "read", "wait", "watch", "refresh", "diagnose"),
}
CORE_ACTIONS = {
    "adopt",
    "kill",
    "teardown",
    "spawn",
    "respawn",
    "claim",
    "send",
    "press",
    "submit",
    "command",
}
"""With `CORE_READS`, the steps that `Tmux(via=)` asks for as `core.NAME`."""
