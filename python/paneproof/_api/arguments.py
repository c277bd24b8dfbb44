"""Callers' arguments, as the core takes them."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence

from paneproof._values.errors import InvalidInput
from paneproof._values.pin import Path, PinLike, as_pins
from paneproof._values.requests import Program, Typing

Env = Mapping[str, Path | None]
Witnesses = Iterable[PinLike]
Commands = str | Iterable[str] | None


def program(
    argv: Sequence[Path] | None,
    env: Env | None,
    clear_env: bool,
    cwd: Path | None,
    log: Path | None,
) -> Program:
    """What to start."""
    if isinstance(argv, str | bytes):
        raise TypeError(f"argv is a list that no shell interprets; try ['sh', '-c', {argv!r}]")
    words = None if argv is None else [os.fsdecode(word) for word in argv]
    variables = [
        (os.fsdecode(name), None if value is None else os.fsdecode(value))
        for name, value in (env or {}).items()
    ]
    return {"argv": words, "env": variables, "clear_env": clear_env, "cwd": cwd, "log": log}


def typing(expect_command: Commands, witnesses: Witnesses) -> Typing:
    """The terms on which to type."""
    names = [expect_command] if isinstance(expect_command, str) else list(expect_command or ())
    if expect_command is not None and not names:
        raise InvalidInput("expect_command is empty; give None to allow any")
    return {"expected": names, "witnesses": as_pins(witnesses)}


def count(what: str, number: int) -> int:
    """A number that tmux can hold."""
    if not 0 <= number < 2**31:
        raise InvalidInput(f"{what} must be from 0 to {2**31 - 1}, not {number}")
    return number


def allows(answer: object) -> bool:
    """Whether this answer of an `authorize` lets the kill go on."""
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError("authorize is async, so it has not decided; use paneproof.aio")
    return answer is None or bool(answer)
