"""The results of reads, waits and prompts."""

import re
from typing import Literal

import attrs

from paneproof import _native
from paneproof._values.pickling import GainsFields


@_native.register
@attrs.frozen
class Reading:
    """The lines that a pane has printed, as `Tmux.read` returns them.

    Attributes:
        text: The finished lines. Wrapped rows are joined, and each line ends with a newline.
        mark: The position after those lines. Pass it as `since` to the next read. It can be stored.
        lost: Whether lines may be missing from `text`, or may have been returned before.
    """

    text: str
    mark: str = attrs.field(repr=False)
    lost: bool


@attrs.frozen
class Found:
    """The match that `Tmux.wait_for` found.

    Attributes:
        index: The position of the pattern that matched, among those that you gave.
        match: The match, whose offsets refer to `text`.
        text: All the text that was searched.
        mark: The position just after the line in which the match ends, for use as `since`.
        lost: Whether some of the output after `since` could not be seen.
    """

    index: int
    match: re.Match[str] = attrs.field(eq=False)
    text: str
    mark: str = attrs.field(repr=False)
    lost: bool = False


@attrs.frozen
class Completed:
    """The result of a shell command that `Tmux.run` ran.

    Attributes:
        output: What the command printed, including its errors.
        exit_status: Its exit status.
        lost: Whether some of the output may be missing.
    """

    output: str
    exit_status: int
    lost: bool


@_native.register
@attrs.frozen(getstate_setstate=False)
class Receipt(GainsFields):
    """The evidence that `Tmux.submit` delivered a prompt.

    Attributes:
        evidence: `hook` if the program's own hook reported the prompt, which is proof. `screen` if
            the text was seen in the program's input, and was then seen to be taken.
        enters: How many times Enter was pressed.
        mark: The position in the output just before the paste, for use as `since`.
        after: The position after the prompt's own echo. A wait from there cannot match the prompt.
    """

    evidence: Literal["screen", "hook"]
    enters: int
    mark: str = attrs.field(repr=False)
    after: str = attrs.field(default="", repr=False)
