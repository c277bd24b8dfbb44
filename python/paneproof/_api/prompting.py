"""The calls of `Tmux` that type into a pane."""

from __future__ import annotations

from typing import Literal

from paneproof._api import arguments, delivery
from paneproof._api.arguments import Commands, Witnesses
from paneproof._api.reached import Reached
from paneproof._backend import commands, steps, waits
from paneproof._backend.waiting import Deadline, Waiting, blocking, work
from paneproof._stores.follower import Follower
from paneproof._values.errors import InvalidInput
from paneproof._values.log import log
from paneproof._values.output import Completed, Receipt
from paneproof._values.pin import PinLike, as_pin, as_pins


class Prompting(Reached):
    """A part of `Tmux`."""

    __slots__ = ()

    def submit(
        self,
        pin: PinLike,
        text: str,
        *,
        ready: waits.Pattern | None = None,
        timeout: float | None = 30.0,
        expect_command: Commands = None,
        follower: Follower | None = None,
        witnesses: Witnesses = (),
    ) -> Receipt:
        """Give a prompt to a program with a line editor, such as an agent, a shell or a REPL.

        It waits for an empty input, and for `ready`, a pattern as in `wait_for`. A menu, a
        question, an agent's draft and copy mode all make it wait. It pastes the text, sees it in
        the input, presses Enter, and sees the text taken. A failure before the paste is `Refused`,
        as `not_ready`, and one after it is `OutcomeUnknown`. Both have the `screen`, and a retry
        never doubles the text. Blank lines at its start and end are left out.

        With `follower`, the store of the agent's hooks, it waits up to five seconds for one to
        report the prompt. That is proof, and binds the agent's session to this pane. A report of
        another text is `OutcomeUnknown`.

        >>> tmux.submit(pin, "echo hello", ready="$ ").evidence
        'screen'
        """
        pin = as_pin(pin)
        typing, deadline = arguments.typing(expect_command, witnesses), Deadline(timeout)
        pattern = None if ready is None else waits.compiled([ready])[0]
        if follower is not None:
            pin = self._backend.run(steps.freeze, pin)

        def submit(seconds: float | None) -> Receipt:
            return self._backend.run(steps.submit, pin, text, typing, pattern, seconds)

        if follower is None:
            receipt = submit(timeout)
        else:
            key = self._backend.run(steps.key_of, pin)
            receipt = delivery.reported(follower, pin, key, text, deadline, submit)
        log.info("submit %s: %d characters, %d Enters", pin.pane_id, len(text), receipt.enters)
        return receipt

    @blocking
    def run(
        self, pin: PinLike, command: str, timeout: float | None = None, *, witnesses: Witnesses = ()
    ) -> Waiting[Completed]:
        r"""Run a command in bash, zsh, dash or fish at its prompt, also behind ssh.

        It gives that command's whole output and its status. `cd` and `export` last. A pane in which
        no shell is waiting for a new command within three seconds is `Refused`, as `not_ready`, and
        a draft there stays as it is. At the deadline it raises `WaitTimeout`, and the command goes
        on. One that ends without a status, as by Ctrl-C or `exec bash`, is `OutcomeUnknown`.

        >>> tmux.run(pin, "cd /usr\necho $PWD; false")
        Completed(output='/usr\n', exit_status=1, lost=False)
        """
        backend, deadline = self._backend, Deadline(timeout)
        target, others = as_pin(pin), as_pins(witnesses)
        entered = yield from work(
            lambda: backend.run(commands.enter_command, target, command, others, timeout)
        )
        log.info("run %s: %d characters", target.pane_id, len(command))
        return (yield from backend.wait(commands.wait_command, *entered, deadline.left()))

    @blocking
    def wait_command(self, pin: PinLike, timeout: float | None = None) -> Waiting[Completed]:
        r"""The result of the latest `run` in this pane, whoever started it, once there is one.

        Use it after a `WaitTimeout`, or after a crash. It raises as `run` does.

        >>> _ = tmux.run(pin, "echo again")
        >>> tmux.wait_command(pin).output
        'again\n'
        """
        return self._backend.wait(commands.wait_command, as_pin(pin), None, timeout)

    def send(
        self,
        pin: PinLike,
        text: str,
        *,
        enter: bool = False,
        enter_delay: float = 0.2,
        bracketed: bool | Literal["always"] = True,
        controls: Literal["refuse", "strip"] = "refuse",
        expect_command: Commands = None,
        witnesses: Witnesses = (),
    ) -> None:
        """Paste `text` into this pane alone, in brackets if its program asked for them.

        Refuses control characters other than tab, CR and newline, unless `controls` is `"strip"`.
        Refuses as `not_ready` a pane with input off, a stopped program, a line that the terminal
        would cut, and a foreground without one of the names in `expect_command`. Text that arrived
        without its Enter is `OutcomeUnknown`. For an agent, use `submit`.

        `bracketed="always"` marks the paste even if the program has not asked.

        >>> tmux.send(pin, "echo $((6 * 7))", enter=True)
        >>> tmux.wait_for(pin, "42").match[0]
        '42'
        """
        if bracketed not in (True, False, "always") or controls not in ("refuse", "strip"):
            raise InvalidInput(
                "bracketed is True, False or 'always'; controls is 'refuse' or 'strip'"
            )
        pin, typing = as_pin(pin), arguments.typing(expect_command, witnesses)
        typing["pause"] = enter_delay if enter else None
        typing["bracketed"], typing["always_bracketed"] = bool(bracketed), bracketed == "always"
        typing["strips_controls"] = controls == "strip"
        self._backend.run(steps.send, pin, text, typing)
        log.info("send %s: %d characters", pin.pane_id, len(text))

    def press(
        self,
        pin: PinLike,
        *keys: str,
        gap: float = 0.0,
        expect_command: Commands = None,
        witnesses: Witnesses = (),
    ) -> None:
        """Press keys such as `"C-c"` or `"Escape"` in this pane alone, `gap` seconds apart.

        Refuses unknown names, and a key such as `"S-Enter"` unless the program is known to have
        asked for an encoding that tells it from the plain one.

        >>> tmux.press(pin, "C-d")
        >>> tmux.wait_exit(pin).status
        'gone'
        """
        pin, typing = as_pin(pin), arguments.typing(expect_command, witnesses)
        typing["pause"] = gap or None
        self._backend.run(steps.press, pin, keys, typing)
        log.info("press %s: %d keys", pin.pane_id, len(keys))
