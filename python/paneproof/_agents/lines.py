"""Lines of JSON as agents write them."""

import re

_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


def mended(line: bytes) -> bytes:
    """JavaScript writes half of a surrogate pair where it cuts a text. msgspec refuses that."""
    return _LONE_SURROGATE.sub(lambda it: it[1] or rb"\ufffd", line) if rb"\ud" in line else line
