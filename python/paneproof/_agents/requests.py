"""Building the `Request` that a caller sees, and checking the caller's response to it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import msgspec

from paneproof._agents.entries import Asked, RequestKind, ToolCall
from paneproof._agents.kind import Kind
from paneproof._agents.screens import Menu, squeezed
from paneproof._values.agent import Question, Request
from paneproof._values.errors import InvalidInput, Refused
from paneproof._values.pin import Pin


class Response(NamedTuple):
    """The arguments of `Agent.reply`."""

    allow: bool
    choice: str | None
    reason: str | None
    answers: list[list[str]] | None


class _Option(msgspec.Struct):
    label: str


class _Question(msgspec.Struct, rename="camel"):
    question: str = ""
    options: list[_Option] | None = None
    multi_select: bool = False


def _questions_of(kind: RequestKind, call: ToolCall | None) -> tuple[Question, ...]:
    try:
        given = call.input.get("questions", []) if call and kind == "question" else []
        asked = msgspec.convert(given, list[_Question])
    except msgspec.ValidationError:
        return ()
    return tuple(
        Question(it.question, tuple(option.label for option in it.options or ()), it.multi_select)
        for it in asked
    )


def _about(agent: Kind, kind: RequestKind, call: ToolCall, answered: int = 0) -> Request:
    """Describe a call as it would run now, with the links in its paths resolved.

    The id is the same over the channel and through the screen. It changes if a link does, so that a
    reply cannot allow a write to another place than the caller has seen.
    """
    command, named = agent.subject_of(call)
    cwd = _resolved(call.cwd, None) if call.cwd else None
    paths = tuple(dict.fromkeys(_resolved(path, cwd) for path in named))
    questions = _questions_of(kind, call)[answered:]
    choices = questions[0].choices if questions else ()
    id = _digest(call.id, answered, paths, command and cwd)
    return Request(kind, call.tool, call.input, choices, id, command, paths, questions, cwd)


def _resolved(path: str, cwd: str | None) -> str:
    """Resolve a path's links, unless it has a NUL or is relative to an unknown directory."""
    path = os.path.join(cwd or "", path)
    return os.path.realpath(path) if os.path.isabs(path) and "\0" not in path else path


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def answered(pin: Pin) -> Refused:
    """Return the error for a reply that comes too late."""
    return Refused(
        f"nothing was sent: the agent in {pin.pane_id} no longer has that request", "not_ready"
    )


def from_channel(agent: Kind, asked: Asked) -> Request:
    """Describe a request that is known without the screen, with only its open questions."""
    return _about(agent, asked.kind, asked.call, len(asked.answers))


def numbered_choices(menu: Menu, questions: Sequence[Question]) -> dict[str, int]:
    """Return the number of each of a menu's choices, by the name that a request gives it."""
    return menu.choices([choice for question in questions for choice in question.choices])


def from_screen(
    agent: Kind, kind: RequestKind, menu: Menu | None, call: ToolCall | None, moment: object
) -> Request:
    """Describe a request that the screen shows, about `call` if that is proven.

    `moment` tells apart two requests that look the same. It is `None` if the call alone identifies
    the request, and then the id does not depend on the pane's size.
    """
    request = _about(agent, kind, call) if call else Request(kind)
    labels, id = tuple(numbered_choices(menu, request.questions)) if menu else (), request.id
    if call is None or moment is not None:
        # One call can show several dialogs in turn. Only the text above the choices tells them
        # apart.
        id = _digest(id or moment, labels, squeezed("".join(menu.above))[-80:] if menu else "")
    return attrs.evolve(request, choices=labels, id=id)


def check(request: Request, response: Response) -> None:
    """Raise `InvalidInput` unless `response` is one that `request` can take."""
    allow, choice, reason, answers = response
    if sum(it is not None for it in (choice, reason, answers)) > 1:
        raise InvalidInput("give only one of choice, reason and answers")
    if reason is not None and (allow or not reason.strip()):
        raise InvalidInput("a reason must not be empty, and needs allow=False")
    if request.kind == "permission" and (choice is not None or answers is not None):
        raise InvalidInput("a permission takes allow, and no choice or answers")
    if answers is not None:
        _check_answers(request.questions, answers if allow else [])
    elif request.kind != "permission" and (allow or choice) and choice not in request.choices:
        raise InvalidInput(f"give allow=False, or as choice one of {list(request.choices)}")


def _check_answers(questions: Sequence[Question], answers: list[list[str]]) -> None:
    if not questions or len(answers) != len(questions):
        raise InvalidInput(f"give a list of texts for each of its {len(questions)} questions")
    for question, said in zip(questions, answers, strict=True):
        if not said or not all(map(str.strip, said)) or (len(said) > 1 and not question.multiple):
            many = "one or more answers" if question.multiple else "one answer"
            raise InvalidInput(f"{question.text!r} takes {many}")
