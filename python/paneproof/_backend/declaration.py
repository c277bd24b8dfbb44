"""The `@step` decorator, with which a step tells a link what to do with it in an outage.

| The step | If the link is down before it is sent | If the link is lost after that |
|---|---|---|
| reads | `ProofUnavailable` | `ProofUnavailable` |
| reads, and returns a `Waiting` | sent again until its deadline | sent again until its deadline |
| acts, whatever it returns | `ProofUnavailable` | `OutcomeUnknown` |
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from paneproof._values.proof import Unavailable

_F = TypeVar("_F", bound=Callable[..., Any])
Fallback: TypeAlias = Callable[[Unavailable, Mapping[str, Any]], Any]
"""Makes a step's result from the cause of an outage and the step's arguments."""


class Resume(NamedTuple):
    """Names the two parameters that let a wait be sent again without missing any output."""

    position: str
    """The parameter for the position to start from, where `None` means the present."""
    report: str
    """The parameter for a callback, which the wait calls with the position that it started from."""


class Declaration(NamedTuple):
    """All that a link and `serve` know of a step, apart from its types."""

    acts: bool
    """Whether the step may change anything. Such a step is never sent twice."""
    fallback: Fallback | None
    """Makes the result in an outage, for a step that returns outages and does not raise them."""
    resume: Resume | None
    optional_callbacks: tuple[str, ...]
    """The callbacks that a client of `serve` may leave unanswered. Any other must be answered."""
    timeout_parameter: str
    """The parameter for a wait's timeout. A link sets it to the seconds that are left."""
    pin_parameter: str
    """The parameter for the pin that a wait is about. A link names that pane in a timeout."""


STEPS: dict[Callable[..., Any], Declaration] = {}


def step(
    *,
    acts: bool,
    fallback: Fallback | None = None,
    resume: Resume | None = None,
    optional_callbacks: tuple[str, ...] = (),
    timeout_parameter: str = "timeout",
    pin_parameter: str = "pin",
) -> Callable[[_F], _F]:
    """Declare a function to be a step. `Declaration` explains the arguments."""

    def declare(function: _F) -> _F:
        STEPS[function] = Declaration(
            acts, fallback, resume, optional_callbacks, timeout_parameter, pin_parameter
        )
        return function

    return declare
