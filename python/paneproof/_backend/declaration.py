"""How a step declares what a link must do with it in an outage.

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
    """The parameters through which a wait that is sent again continues where it first started."""

    position: str
    """Takes the position to start from, or `None` for the present."""
    report: str
    """Takes a callback, which the wait calls with the position that it has started from."""


class Declaration(NamedTuple):
    """All that a link and `serve` know of a step, apart from its types."""

    acts: bool
    """Whether it may change anything. A step that does is never sent twice."""
    fallback: Fallback | None
    """Gives the result in an outage, for a step that reports one and does not raise."""
    resume: Resume | None
    optional_callbacks: tuple[str, ...]
    """The callbacks without whose answer the step goes on. It is refused without any other's."""
    timeout_parameter: str
    """Takes a wait's seconds. A link passes the seconds that are left."""
    pin_parameter: str
    """Takes the pin that a wait is about, which a link names when the wait times out."""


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
