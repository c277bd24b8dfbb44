"""The arguments of the core's actions, in the form in which the core takes them."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from paneproof._values.pin import Path, Pin


class Program(TypedDict):
    """What to start in a pane."""

    argv: Sequence[str] | None
    env: Sequence[tuple[str, str | None]]
    clear_env: bool
    cwd: Path | None
    log: Path | None


class Spawn(TypedDict):
    """The options for a new pane."""

    program: Program
    owner: str | None
    key: tuple[str, str] | None
    remain_on_exit: bool
    may_have_parent: bool
    history_limit: int | None
    session: str | None
    new_session: bool | None
    window_name: str | None
    size: tuple[int, int] | None
    split: Pin | None
    direction: str
    full: bool
    length: str | None
    witnesses: Sequence[Pin]


class Respawn(TypedDict):
    """The options for replacing a pane's occupant."""

    program: Program
    reap: bool | None
    grace: float
    witnesses: Sequence[Pin]


class Typing(TypedDict):
    """The conditions and options for sending text or keys."""

    expected: Sequence[str]
    witnesses: Sequence[Pin]
    pause: NotRequired[float | None]
    bracketed: NotRequired[bool]
    always_bracketed: NotRequired[bool]
    strips_controls: NotRequired[bool]


class Job(TypedDict):
    """The request to kill one pane."""

    pin: Pin
    witnesses: Sequence[Pin]
    reap: bool
    daemons: bool
    allow_self: NotRequired[bool]
    members: NotRequired[Sequence[str]]
    earlier: NotRequired[Sequence[str]]
    is_disowned: NotRequired[bool]
    is_replay: NotRequired[bool]
    command: NotRequired[str | None]


class Begun(TypedDict):
    """The processes that the job at `index` is about to end."""

    index: int
    members: list[str]
