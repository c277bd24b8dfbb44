"""The exceptions, and the one table from the core's codes to them."""

from __future__ import annotations

# A hook imports this module, and has no time to load `typing`, `logging` or attrs.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self

    from paneproof._values.proof import Proof, Unavailable


class Error(Exception):
    """The base of all errors. Branch on `code`.

    `proof` is there if one led to the error, and `screen` if a wait or a prompt failed on it.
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
        """An error whose message ends with a pane's screen."""
        shown = screen.rstrip().encode("utf-8", "replace").decode()
        error = cls(
            f"{message}; the screen shows:\n{shown}"
            if shown
            else f"{message}; the screen is blank",
            code,
        )
        error.screen = screen
        return error


class NotLive(Error):
    """The pin had to be live, and is gone."""

    code = "not_live"


class IdentityChanged(Error):
    """Another process occupies the pane. Nothing was done."""

    code = "identity_changed"


class OwnerChanged(Error):
    """The occupant has another owner. Nothing was done."""

    code = "owner_changed"


class ProofUnavailable(Error):
    """Nothing is known, and nothing was done."""

    code = "proof_unavailable"


class Refused(Error):
    """Nothing was done, for the reason in `code`."""

    code = "refused"


class OutcomeUnknown(Error):
    """The action was sent and not confirmed. It may have happened, or may yet."""

    code = "outcome_unknown"


class CommandFailed(Error):
    """tmux, or the system, could not carry the action out."""

    code = "command_failed"


class StoreError(Error):
    """A ledger, follower store, name or marked file cannot be used. It is left as it was."""

    code = "store_error"


class InvalidInput(Error, ValueError):
    """An argument is malformed or past a limit. Nothing was done."""

    code = "invalid_input"


class WaitTimeout(Error, TimeoutError):
    """A wait's deadline has passed. `screen` is what the pane showed last.

    `lost` says that some output since its mark could not be seen. If the server or the link was not
    answering, `proof` is the `Unavailable` that says so.
    """

    code = "wait_timeout"
    screen: str = ""
    lost: bool = False
    output: str | None = None
    """What the command has printed so far, from `run` and `wait_command`. Otherwise `None`."""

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
    """The exception for one of the core's codes."""
    from paneproof._values.log import log

    # A screen holds users' text. Another process's message may end with one.
    log.info("%s: %s", code, message.partition("; the screen ")[0])
    kind = _CLASSES.get(code, Refused)
    error = kind(message, code) if screen is None else kind._showing(message, screen, code)
    error.proof = proof
    return error


def unproven(cause: Unavailable) -> Error:
    """The error for a call that could learn nothing."""
    message = f"tmux pane proof unavailable: {cause.reason}: {cause.detail}"
    return error_for("proof_unavailable", message, cause)
