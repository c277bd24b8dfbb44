"""What the core is asked to do, as it takes it."""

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
    """A new pane."""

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
    """A new occupant for a pane."""

    program: Program
    reap: bool | None
    grace: float
    witnesses: Sequence[Pin]


class Typing(TypedDict):
    """The terms on which text or keys are sent."""

    expected: Sequence[str]
    witnesses: Sequence[Pin]
    pause: NotRequired[float | None]
    bracketed: NotRequired[bool]
    always_bracketed: NotRequired[bool]
    strips_controls: NotRequired[bool]


class Job(TypedDict):
    """One pane to kill."""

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
