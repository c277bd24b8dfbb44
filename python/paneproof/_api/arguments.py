"""The types of the API's arguments, and their conversion into what the core takes."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, TypeAlias, TypedDict, TypeVar

from paneproof._stores.follower import Follower
from paneproof._stores.ledger import Ledger
from paneproof._values.errors import InvalidInput
from paneproof._values.pin import Path, PinLike, as_pins
from paneproof._values.requests import Program, Typing

Env: TypeAlias = Mapping[str, Path | None]
Witnesses: TypeAlias = Iterable[PinLike]
Commands: TypeAlias = str | Iterable[str] | None
_Store = TypeVar("_Store", Ledger, Follower)


class SpawnOptions(TypedDict, total=False):
    """The keyword arguments of `Tmux.spawn`, which explains each of them.

    `Tmux.ensure`, `Agent.start` and `Agent.ensure` take them too. Annotate a dict with this type
    to share options between calls, and have a type checker verify them.
    """

    owner: str | None
    env: Env | None
    cwd: Path | None
    remain_on_exit: bool
    history_limit: int | None
    ledger: Ledger | Path | None
    session: str | None
    new_session: bool | None
    window_name: str | None
    size: tuple[int, int] | None
    split: PinLike | None
    direction: Literal["below", "above", "left", "right"]
    length: int | str | None
    witnesses: Witnesses
    clear_env: bool
    log: Path | None
    full: bool


def opened(
    kind: type[_Store], store: _Store | Path | None
) -> AbstractContextManager[_Store | None]:
    """Open a store that was given by its path, for one `with` block. Leave any other as it is."""
    return kind(store) if isinstance(store, str | os.PathLike) else nullcontext(store)


def program(
    argv: Sequence[Path] | None,
    env: Env | None,
    clear_env: bool,
    cwd: Path | None,
    log: Path | None,
) -> Program:
    """Describe the program to start."""
    words = None if argv is None else [os.fsdecode(word) for word in argv]
    variables = [
        (os.fsdecode(name), None if value is None else os.fsdecode(value))
        for name, value in (env or {}).items()
    ]
    return {"argv": words, "env": variables, "clear_env": clear_env, "cwd": cwd, "log": log}


def typing(expect_command: Commands, witnesses: Witnesses) -> Typing:
    """Describe the conditions under which text or keys may be sent."""
    names = [expect_command] if isinstance(expect_command, str) else list(expect_command or ())
    if expect_command is not None and not names:
        raise InvalidInput("expect_command is empty. Give None to allow any program.")
    return {"expected": names, "witnesses": as_pins(witnesses)}


def count(what: str, number: int) -> int:
    """Return `number`, unless tmux could not hold it."""
    if not 0 <= number < 2**31:
        raise InvalidInput(f"{what} must be from 0 to {2**31 - 1}, not {number}.")
    return number


def allows(answer: object) -> bool:
    """Return whether this answer from an `authorize` function lets the kill go on."""
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError(
            "authorize is async, and a blocking call cannot await it. Nothing was killed. "
            "Use paneproof.aio, or a plain function."
        )
    return answer is None or bool(answer)
