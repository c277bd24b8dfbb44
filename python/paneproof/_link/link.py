"""The backend whose core is on the far side of a link. It never sends an action twice."""

from __future__ import annotations

import functools
import math
import queue
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

from paneproof._backend import steps
from paneproof._backend.interface import Listed, P, Panes, Step, T
from paneproof._backend.waiting import Deadline, Receive, Sleep, Waiting, drive, work
from paneproof._backend.waits import timed_out
from paneproof._link import protocol, wire
from paneproof._link.carrier import Carrier, down, outage_of
from paneproof._link.stream import FarRequest, Message
from paneproof._values.errors import Error, OutcomeUnknown, unproven
from paneproof._values.outcome import Outcome

_HURRY = 2.0
"""Seconds for which an interrupted caller waits for its action to end."""
_RETRY = 0.25
"""Seconds between a wait's attempts to open a link that is down."""
_LAST_WORD = 0.75
"""Seconds by which the far side's answer may come after a wait's deadline."""


class Link:
    """Sends each step by its name, and runs its callbacks here."""

    def __init__(self, command: Sequence[str], settings: Message) -> None:
        self.carrier = Carrier(command, settings)

    @property
    def socket_path(self) -> str:
        if not self.carrier.hello:
            self.carrier.stream()
        return str(self.carrier.hello["socket_path"])

    def run(self, step: Step[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = _StepInFlight(self.carrier, step, wire.signature(step).named(args, kwargs))
        try:
            return cast(T, drive(call.converse(math.inf)))
        except Error as error:
            # These two report an outage in their results, and do not raise it.
            outage, jobs = outage_of(error), call.arguments.get("jobs")
            if call.step is steps.prove and outage is not None:
                return cast(T, outage)
            if jobs is not None and (outage is not None or isinstance(error, OutcomeUnknown)):
                reason = error.code if outage is None else outage.reason
                return cast(T, [Outcome(job["pin"], "unknown", reason) for job in jobs])
            raise
        finally:
            call.end()

    def wait(self, step: Step[P, Waiting[T]], /, *args: P.args, **kwargs: P.kwargs) -> Waiting[T]:
        """One round trip. A link that is down is waited out."""
        arguments = wire.signature(step).named(args, kwargs)
        if not self.carrier.hello:
            # The first opening is not the wait's time.
            with suppress(Error):
                yield from work(self.carrier.stream)
        deadline = Deadline(arguments["timeout"])
        while True:
            arguments["timeout"] = left = deadline.left()
            # A wait with no mark learns where it started, so that it can go on from there.
            if "since" in arguments:
                keep = functools.partial(arguments.__setitem__, "since")
                arguments["started"] = None if arguments["since"] else keep
            call = _StepInFlight(self.carrier, step, arguments)
            try:
                return cast(T, (yield from call.converse(left + _LAST_WORD)))
            except Error as error:
                if (outage := outage_of(error)) is None:
                    raise
            finally:
                call.end()
            if not deadline.left():
                raise timed_out(deadline, arguments["pin"].pane_id, None, outage)
            yield Sleep(min(_RETRY, deadline.left()))

    def snapshot(self, fields: dict[str, str], no_server_ok: bool) -> Panes:
        return Listed(self, fields, self.run(steps.find, fields, no_server_ok))

    def close(self) -> None:
        self.carrier.close()


class _StepInFlight:
    """One step on its way."""

    def __init__(self, carrier: Carrier, step: Callable[..., Any], arguments: Message) -> None:
        self._carrier, self._signature = carrier, wire.signature(step)
        self.step, self.arguments = step, arguments
        params = {
            name: value is not None if name in self._signature.callbacks else value
            for name, value in arguments.items()
        }
        self._request = FarRequest(f"backend.{step.__name__}", params)

    def converse(self, seconds: float) -> Waiting[Any]:
        """Send it, and answer the far side's questions until its reply comes."""
        deadline, request, carrier = Deadline(seconds), self._request, self._carrier
        send = functools.partial(carrier.send, request, seconds)
        stream = yield from work(send, f"link {id(carrier)}")
        try:
            while (message := (yield Receive(deadline.left(), request))) and "method" in message:
                answer: Message = {"error": {"code": protocol.API_ERROR, "message": "it failed"}}
                try:
                    argument, _ = self._signature.callbacks[message["method"]]
                    value = wire.form(argument).read(message["params"][wire.subject(argument)])
                    answer = {"result": self.arguments[message["method"]](value)}
                finally:
                    stream.answer(message, answer)
        except queue.Empty:
            raise unproven(down("it does not answer")) from None
        if message is not None:
            return wire.form(self._signature.result).read(carrier.result(message))
        if not steps.ACTS[self.step]:
            raise unproven(down(stream.cause))
        raise OutcomeUnknown(
            f"the link was lost during the {self.step.__name__} ({stream.cause}); it may have "
            "happened or may yet, so prove the pane before trying again"
        )

    def end(self) -> None:
        """As here, an interrupt makes an action hurry, and it is over when the caller goes on."""
        request = self._request
        request.is_abandoned = True
        if request.cancel() and steps.ACTS[self.step]:
            with suppress(queue.Empty):
                while "method" in (request.messages.get(timeout=_HURRY) or ()):
                    pass
