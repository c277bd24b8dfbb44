"""The exceptions, and the one table from the core's codes to them."""

from __future__ import annotations

# A hook imports this module, and has no time to load `typing`, `logging` or attrs.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self

    from paneproof._values.proof import Proof, Unavailable


class Error(Exception):
    """The base class of paneproof's errors.

    Branch on the class or on `code`. Messages are for people, and may change in any release.
    An argument of the wrong type raises a plain `TypeError`, before anything is done.

    Attributes:
        code: A stable word for the cause, such as `not_ready`.
        proof: The proof that led to the error, if one did.
        screen: What the pane showed, if a wait or a prompt failed on it.
    """

    code: str = "error"
    proof: Proof | None = None
    screen: str | None = None

    def __init__(self, message: str, code: str | None = None, proof: Proof | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.proof = proof

    @classmethod
    def _showing(cls, message: str, screen: str, code: str | None = None) -> Self:
        """Return an error whose message ends with a pane's screen."""
        shown = screen.rstrip().encode("utf-8", "replace").decode()
        ending = f"shows:\n{shown}" if shown else "is blank"
        error = cls(f"{message.removesuffix('.')}{_BEFORE_SCREEN}{ending}", code)
        error.screen = screen
        return error


_BEFORE_SCREEN = "; the screen "


class NotLive(Error):
    """The call needs a live pane, but the pinned process has ended or its pane has closed.

    `proof` is the `Gone` that says which.
    """

    code = "not_live"


class IdentityChanged(Error):
    """The pane now runs another process than the pinned one. Nothing was done to that process."""

    code = "identity_changed"


class OwnerChanged(Error):
    """The pinned process now has another owner than the pin names. Nothing was done to it."""

    code = "owner_changed"


class ProofUnavailable(Error):
    """tmux gave no usable answer, so nothing was done. The pane may well still exist.

    `proof` is an `Unavailable`, whose `reason` gives the cause, such as `no_server` or `timeout`.
    With `invalid_pane_id`, trying again never succeeds: the call was given something else, such as
    a key, where it takes a pin.
    """

    code = "proof_unavailable"


class Refused(Error):
    """A condition of the action did not hold, so nothing was done.

    `code` names the condition, such as `not_ready`, `witness_failed` or `ambiguous`.
    """

    code = "refused"


class OutcomeUnknown(Error):
    """The action was sent but not confirmed. It may have happened, or may still happen.

    Prove the pane, or look at it, before you try again.
    """

    code = "outcome_unknown"


class CommandFailed(Error):
    """tmux or the operating system could not carry out the action. The message says why."""

    code = "command_failed"


class StoreError(Error):
    """A ledger, a follower's store, a name file or a file with a block cannot be used.

    The file is left as it was.
    """

    code = "store_error"


class InvalidInput(Error, ValueError):
    """An argument is malformed or past a limit. Nothing was done."""

    code = "invalid_input"


class WaitTimeout(Error, TimeoutError):
    """A wait reached its `timeout`. A command or a turn that had begun keeps running.

    If the server or the link was not answering, `proof` is the `Unavailable` that says so.

    Attributes:
        screen: What the pane showed last.
        lost: Whether some of the output since the wait's mark could not be seen.
        output: What the command has printed so far, if the wait was `Tmux.run` or
            `Tmux.wait_command`. Otherwise `None`.
    """

    code = "wait_timeout"
    screen: str = ""
    lost: bool = False
    output: str | None = None

    def __init__(
        self,
        message: str,
        code: str | None = None,
        proof: Proof | None = None,
        *,
        output: str | None = None,
    ) -> None:
        super().__init__(message, code, proof)
        self.output = output


_CLASSES = {kind.code: kind for kind in Error.__subclasses__()}


def error_for(
    code: str, message: str, proof: Proof | None = None, screen: str | None = None
) -> Error:
    """Return the exception for one of the core's codes, and log it."""
    from paneproof._values.log import log

    # A screen holds users' text, and a message from another process may end with one.
    log.info("%s: %s", code, message.partition(_BEFORE_SCREEN)[0])
    kind = _CLASSES.get(code, Refused)
    error = kind(message, code) if screen is None else kind._showing(message, screen, code)
    error.proof = proof
    return error


def unproven(cause: Unavailable) -> Error:
    """Return the error for a call that could not get an answer from tmux."""
    message = f"Cannot ask tmux: {cause.detail.removesuffix('.')}. (reason: {cause.reason})"
    return error_for("proof_unavailable", message, cause)
