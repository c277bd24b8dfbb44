"""The backend that runs steps on a remote host. It never sends an action twice."""

from __future__ import annotations

import functools
import math
import queue
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

from paneproof._backend import steps
from paneproof._backend.declaration import STEPS
from paneproof._backend.interface import P, PaneList, Panes, Step, T
from paneproof._backend.waiting import WAKEUP_PIPE, Deadline, Receive, Sleep, Waiting, drive, work
from paneproof._backend.waits import timed_out
from paneproof._link import codec, protocol
from paneproof._link.connection import Connection, link_down, outage_of
from paneproof._link.signature import signature_of
from paneproof._link.stream import Message, RemoteRequest
from paneproof._values.errors import Error, OutcomeUnknown, unproven
from paneproof._values.proof import Unavailable

_STOPPING = 2.0
"""Seconds for which an interrupted thread waits for its action to end."""
_RETRY = 0.25
"""Seconds between a wait's attempts to open a link that is down."""
_LATE_ANSWER = 0.75
"""Seconds by which the remote side's answer may come after a wait's deadline."""
_LATE_ACTION = 3.25
"""Seconds by which the answer to a wait that acts may be late, since its typing may go on."""


class Link:
    """Sends each step to the remote side by name, and runs the step's callbacks locally."""

    def __init__(self, command: Sequence[str], settings: Message) -> None:
        self.connection = Connection(command, settings)

    @property
    def socket_path(self) -> str:
        if not self.connection.hello:
            self.connection.stream()
        return str(self.connection.hello["socket_path"])

    def run(self, step: Step[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        arguments = signature_of(step).named(args, kwargs)
        try:
            return cast(T, drive(_call(self.connection, step, arguments, math.inf)))
        except Error as error:
            outage, fallback = outage_of(error), STEPS[step].fallback
            if isinstance(error, OutcomeUnknown):
                outage = Unavailable(error.code, str(error))
            if outage is None or fallback is None:
                raise
            return cast(T, fallback(outage, arguments))

    def wait(self, step: Step[P, Waiting[T]], /, *args: P.args, **kwargs: P.kwargs) -> Waiting[T]:
        send = self._send_once if STEPS[step].acts else self._send_until_answered
        return send(step, signature_of(step).named(args, kwargs))

    def _send_once(self, step: Callable[..., Any], arguments: Message) -> Waiting[Any]:
        """Run a wait that acts. The link's first opening does not count against the timeout."""
        connection, timeout = self.connection, STEPS[step].timeout_parameter
        if not connection.hello:
            yield from work(connection.stream)
        deadline = Deadline(arguments[timeout])
        if not connection.is_open():
            yield from work(functools.partial(connection.stream, deadline.left() + _LATE_ACTION))
        if arguments[timeout] is not None:
            arguments[timeout] = deadline.left()
        return (yield from _call(connection, step, arguments, deadline.left() + _LATE_ACTION))

    def _send_until_answered(self, step: Callable[..., Any], arguments: Message) -> Waiting[Any]:
        """Run a wait that only reads, and send it again after each outage."""
        declared = STEPS[step]
        if not self.connection.hello:
            # The first opening of the link does not count against the timeout.
            with suppress(Error):
                yield from work(self.connection.stream)
        deadline = Deadline(arguments[declared.timeout_parameter])
        while True:
            arguments[declared.timeout_parameter] = left = deadline.left()
            if resume := declared.resume:
                remember = functools.partial(arguments.__setitem__, resume.position)
                arguments[resume.report] = None if arguments[resume.position] else remember
            try:
                return (yield from _call(self.connection, step, arguments, left + _LATE_ANSWER))
            except Error as error:
                if (outage := outage_of(error)) is None:
                    raise
            if not deadline.left():
                pane = arguments[declared.pin_parameter].pane_id
                raise timed_out(deadline.missed(f"the link to the host of {pane}"), None, outage)
            yield Sleep(min(_RETRY, deadline.left()))

    def snapshot(self, fields: dict[str, str], no_server_ok: bool) -> Panes:
        return PaneList(self, fields, self.run(steps.find, fields, no_server_ok))

    def close(self) -> None:
        self.connection.close()


def _call(
    connection: Connection, step: Callable[..., Any], arguments: Message, seconds: float
) -> Waiting[Any]:
    """Send a step once, and run its callbacks until its reply comes.

    Closing this generator cancels the step.
    """
    signature, acts, deadline = signature_of(step), STEPS[step].acts, Deadline(seconds)
    flags = {name: arguments.get(name) is not None for name in signature.callbacks}
    request = RemoteRequest(f"backend.{step.__name__}", arguments | flags)
    # An event loop must not be held up while a cancelled action stops.
    awaits_stop = acts and WAKEUP_PIPE.get() is None
    try:
        send = functools.partial(connection.send, request, seconds)
        stream = yield from work(send, f"link {id(connection)}")
        while (message := (yield Receive(deadline.left(), request))) and "method" in message:
            answer: Message = {"error": {"code": protocol.API_ERROR, "message": "it failed"}}
            try:
                callback = signature.callbacks[message["method"]]
                value = codec.load(message["params"][callback.key], callback.argument)
                answer = {"result": arguments[message["method"]](value)}
            finally:
                stream.answer(message, answer)
        if message is not None:
            return codec.load(connection.result(message), signature.result)
        cause = stream.cause
    except queue.Empty:
        cause, awaits_stop = "it does not answer", False
    finally:
        if request.abandon() and awaits_stop:
            with suppress(queue.Empty):
                while "method" in (request.messages.get(timeout=_STOPPING) or ()):
                    pass
    if not acts:
        raise unproven(link_down(cause))
    raise OutcomeUnknown(
        f"the link was lost during the {step.__name__} ({cause}); it may have "
        "happened or may yet, so prove the pane before trying again"
    )
