"""What reads, waits and prompts give."""

import re
from typing import Literal

import attrs

from paneproof import _native
from paneproof._values.pickling import GainsFields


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

    `text` is all that was searched. `mark` is just after the line in which the match ends. `lost`
    says that some output since the wait's own mark could not be seen.
    """

    index: int
    match: re.Match[str] = attrs.field(eq=False)
    text: str
    mark: str = attrs.field(repr=False)
    lost: bool = False


@attrs.frozen
class Completed:
    """A shell command that has ended. `output` is what it showed, errors included.

    If `lost` is true, tmux dropped some of that before it was seen, or the command erased it.
    """

    output: str
    exit_status: int
    lost: bool


@_native.register
@attrs.frozen(getstate_setstate=False)
class Receipt(GainsFields):
    """The evidence that a prompt was submitted. Only `"hook"` is proof.

    `"screen"` means that the text was seen in the input, and then seen to be taken. `enters` is how
    often Enter was pressed. `mark` is from just before the paste, and `after` from behind the
    prompt's own echo, so that a wait from there cannot match the prompt.
    """

    evidence: Literal["screen", "hook"]
    enters: int
    mark: str = attrs.field(repr=False)
    after: str = attrs.field(default="", repr=False)
