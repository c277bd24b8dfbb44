"""What reads and waits give."""

import re

import attrs

from paneproof import _native


@_native.register
@attrs.frozen
class Reading:
    """The lines that a pane has finished, unwrapped, each ended by a newline.

    `mark` is text that can be stored, and is where the next reading starts. If `lost` is true,
    lines may be missing or may have been given before, and `text` is what there is.
    """

    text: str
    mark: str = attrs.field(repr=False)
    lost: bool


@attrs.frozen
class Found:
    """The pattern that a wait found: its `index` among the patterns, and its `match` in `text`.

    `text` is all that was searched. `mark` is just after the line in which the match ends.
    """

    index: int
    match: re.Match[str] = attrs.field(eq=False)
    text: str
    mark: str = attrs.field(repr=False)
