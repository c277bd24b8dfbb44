"""`Tmux`, the public calls on one server. Each is one step, or names the workflow that it runs."""

from __future__ import annotations

import inspect
import os
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from paneproof._api import arguments, bookkeeping, ensuring, prompting
from paneproof._api.arguments import Commands, Env, Witnesses
from paneproof._backend import commands, steps, waits
from paneproof._backend.interface import Backend, Settings, Transport
from paneproof._backend.local import Local
from paneproof._backend.snapshot import Snapshot
from paneproof._backend.waiting import Deadline, Waiting, blocking
from paneproof._stores.debts import Terms
from paneproof._stores.follower import Follower
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._values.errors import InvalidInput
from paneproof._values.log import log
from paneproof._values.outcome import Outcome, Process, Report, logged
from paneproof._values.output import Completed, Found, Reading, Receipt
from paneproof._values.pin import Pane, Path, Pin, PinLike, as_pin, as_pins
from paneproof._values.proof import Gone, Proof
from paneproof._values.requests import Job, Respawn, Spawn
from paneproof._watch.source import Options
from paneproof._watch.watcher import Watcher


class Tmux:
    """A client of one tmux server, which threads and forked children may share.

    With no path or name, the socket is found as tmux itself finds it. `timeout` is the seconds that
    tmux has for each step of a call. `config_file` is for a server that `spawn` starts.

    `via` is a command such as `["ssh", "host"]` that reaches another host or a container, where
    `remote_command` runs paneproof. Paths are then the far side's, and stores stay here.

    Every action takes `witnesses`, pins on the same server that must be live for it to happen. One
    whose pin is not live raises `NotLive`, `IdentityChanged`, `OwnerChanged` or `ProofUnavailable`,
    and does nothing.

    The `socket` transport speaks tmux's own protocol and never forks, `binary` runs tmux, and
    `auto` uses the binary only for a server whose protocol it does not know.

    >>> pp.Tmux(socket_name="agents").find(no_server_ok=True)
    ()
    """

    __slots__ = ("_backend", "_route", "_settings")

    def __init__(
        self,
        socket_path: Path | None = None,
        *,
        socket_name: str | None = None,
        timeout: float = 5.0,
        transport: Transport = "auto",
        binary: Path = "tmux",
        config_file: Path | None = None,
        via: Sequence[Path] | None = None,
        remote_command: Path | Sequence[Path] = "paneproof",
    ) -> None:
        self._settings = Settings(timeout, transport, binary, config_file)
        # Over a link this only checks the settings.
        self._backend: Backend = Local(socket_path, socket_name, self._settings)
        self._route: dict[str, Any] = {}
        """The arguments that made the link. Empty if there is none."""
        if via is not None:
            from paneproof._link.link import Link  # Slow to load, and most callers have none.

            if isinstance(via, str | bytes):
                raise TypeError("via is a list that no shell interprets, such as ['ssh', 'host']")
            far = {
                "socket_path": socket_path,
                "socket_name": socket_name,
            } | self._settings._asdict()
            is_one_word = isinstance(remote_command, str | os.PathLike)
            program: Any = [remote_command] if is_one_word else remote_command
            self._backend = Link([os.fspath(word) for word in (*via, *program, "serve")], far)
            self._route = far | {"via": list(via), "remote_command": remote_command}

    @property
    def socket_path(self) -> str:
        """The absolute path of the server's socket, on the far side of a link."""
        return self._backend.socket_path

    def close(self) -> None:
        """End the link, if there is one. The next call opens another.

        >>> tmux.close()
        >>> tmux.prove(pin).status
        'live'
        """
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Tmux(via={self._route['via']!r})" if self._route else f"Tmux({self.socket_path!r})"

    def __getstate__(self) -> dict[str, Any]:
        return self._route or {"socket_path": self.socket_path} | self._settings._asdict()

    def __setstate__(self, state: tuple[Any, ...] | dict[str, Any]) -> None:
        if isinstance(state, tuple):  # As 0.1 and 0.2 wrote it.
            state = {"socket_path": state[0]} | Settings(*state[1])._asdict()
        Tmux.__init__(self, **state)

    def pin(self, pane: PinLike, pid: int | None = None, owner: str | None = None) -> Pin:
        """Return a pin for the process that is in this pane now.

        The pane must be live, and must have `pid` and `owner` if you give them.

        >>> tmux.pin(pin.pane_id, owner="team:a") == pin
        True
        """
        return self._backend.run(steps.require_live, as_pin(pane), pid, owner).pin

    def prove(self, pin: PinLike) -> Proof:
        """Ask tmux what is true of `pin` now, and return the proof.

        It never raises for what tmux did. Even a malformed pane id gives a proof, which is
        `Unavailable`.

        >>> tmux.prove(pin).status, tmux.prove("%99").reason
        ('live', 'absent')
        """
        return self._backend.run(steps.prove, as_pin(pin))

    def require_live(self, pin: PinLike, pid: int | None = None) -> Pane:
        """Return the pin's pane if it is live and has `pid`, and raise otherwise.

        >>> tmux.require_live(pin).owner
        'team:a'
        """
        return self._backend.run(steps.require_live, as_pin(pin), pid, None)

    def snapshot(
        self, fields: Mapping[str, str] | None = None, no_server_ok: bool = False
    ) -> Snapshot:
        """List every pane, in one request. `fields` maps your names to tmux formats.

        Raises `ProofUnavailable`, and never gives a shorter list, if the answer is not whole. With
        `no_server_ok`, no server means no panes.

        >>> snapshot = tmux.snapshot(fields={"command": "#{pane_current_command}"})
        >>> snapshot[pin.pane_id].fields
        {'command': 'bash'}
        """
        return Snapshot(self._backend.snapshot(dict(fields or {}), no_server_ok), {})

    def find(
        self,
        session: str | None = None,
        window: str | None = None,
        owner: str | None = None,
        no_server_ok: bool = False,
        fields: Mapping[str, str] | None = None,
        key: str | None = None,
    ) -> tuple[Pane, ...]:
        """Return the live or dead panes with exactly these names, and this `key` of `ensure`.

        `no_server_ok` and `fields` are as for `snapshot`.

        >>> [pane.pin for pane in tmux.find(owner="team:a")] == [pin]
        True
        """
        formats = dict(fields or {})
        panes = self._backend.run(steps.find, formats, no_server_ok, session, window, owner)
        return tuple(pane for pane in panes if key is None or pane.key == key)

    def attach_argv(self, pin: PinLike) -> list[str]:
        """Return the command that shows this live or dead pane in a terminal outside tmux.

        It is not available over a link, which carries no terminal.

        >>> tmux.attach_argv(pin)[3:]
        ['attach-session', '-t', '%0']
        """
        pane, binary = self._backend.run(steps.freeze, as_pin(pin)).pane_id, self._settings.binary
        if self._route:
            raise InvalidInput(
                "attaching needs a terminal, which a link does not carry; attach on the far side"
            )
        return [os.fspath(binary), "-S", self._backend.socket_path, "attach-session", "-t", pane]

    def watch(
        self,
        refresh: float = 0.25,
        fields: Mapping[str, str] | None = None,
        output: bool = False,
        agents: bool = False,
    ) -> Watcher:
        """Return a watcher, which reports changes to this server's panes.

        It sees what the kernel reports at once, and anything else within `refresh` seconds.
        With `output` it also says which panes have been written to, and with `agents` each new
        status of Claude Code or Codex in a pane. It first asks tmux at its first sync.

        >>> with tmux.watch() as watcher:
        ...     [event.kind for event in watcher.sync()]
        ['appeared']
        """
        options = Options(refresh, dict(fields or {}), output, agents)
        return Watcher([self], options, is_over_many=False)

    def kill(
        self,
        pin: PinLike,
        *,
        pid: int | None = None,
        authorize: Callable[[Pane], object] | None = None,
        reap: bool = True,
        grace: float = 2.0,
        daemons: bool = False,
        allow_self: bool = False,
        witnesses: Witnesses = (),
    ) -> Outcome:
        """Kill the pane if it still has the pinned occupant. Gone is success.

        `authorize(pane)` may raise, return `False` to refuse, or return `None` or `True`. `reap`
        also ends the occupant's family, with TERM, at most `grace` seconds and KILL, and spares
        daemons that other processes use. `daemons` adds full daemons that descend from an occupant
        that `spawn` started. The caller's own pane is refused unless `allow_self`.

        Once the kill is committed nobody can claim the pane, and Ctrl-C only cuts the grace short.

        It raises for a pin that is changed or unavailable. A matching dead pane is removed.

        >>> tmux.kill(pin).status, tmux.kill(pin).status
        ('killed', 'already_gone')
        """
        job: Job = {
            "pin": as_pin(pin),
            "witnesses": as_pins(witnesses),
            "reap": reap,
            "daemons": daemons,
            "allow_self": allow_self,
        }
        ask = None if authorize is None else lambda pane: arguments.allows(authorize(pane))
        return logged(self._backend.run(steps.kill, job, pid, grace, ask))

    def processes(self, pin: PinLike) -> tuple[Process, ...]:
        """List the processes that a kill of this live or dead pane would find, its own first.

        Raises `ProofUnavailable` where the server's processes cannot be seen.

        >>> [process.argv for process in tmux.processes(pin)]
        [('bash', '--norc')]
        """
        return tuple(self._backend.run(steps.processes, as_pin(pin)))

    def teardown(
        self,
        pins: Iterable[PinLike],
        *,
        ledger: Ledger | None = None,
        reap: bool = True,
        grace: float = 2.0,
        daemons: bool = False,
        witnesses: Witnesses = (),
    ) -> Report:
        """Kill many panes within one grace. One refusal does not stop the rest.

        Witnesses, the caller's own pane and pins without a pid are refused. With a ledger, each pin
        is recorded first, and stays there unless it is settled.

        >>> worker = tmux.spawn(["sleep", "600"])
        >>> [outcome.status for outcome in tmux.teardown([pin, worker], witnesses=[pin])]
        ['refused', 'killed']
        """
        pins, terms = as_pins(pins), Terms(as_pins(witnesses), None, reap, daemons)
        if ledger is not None and self._route and any(pin._seal is None for pin in pins):
            raise InvalidInput("a debt on another host needs a full pin, which names its server")
        return Report(bookkeeping.teardown(self._backend, ledger, pins, terms, grace))

    def spawn(
        self,
        argv: Sequence[Path] | None = None,
        *,
        owner: str | None = None,
        env: Env | None = None,
        cwd: Path | None = None,
        remain_on_exit: bool = False,
        history_limit: int | None = None,
        ledger: Ledger | None = None,
        session: str | None = None,
        new_session: bool | None = None,
        window_name: str | None = None,
        size: tuple[int, int] | None = None,
        split: PinLike | None = None,
        direction: Literal["below", "above", "left", "right"] = "below",
        length: int | str | None = None,
        witnesses: Witnesses = (),
        clear_env: bool = False,
        log: Path | None = None,
        full: bool = False,
        _key: tuple[str, str] | None = None,
    ) -> Pin:
        """Start `argv`, or the user's shell, in a new window or in a `split` of a pin.

        It creates the session (`"paneproof"` unless named) and the server if need be, and never
        takes the user's focus. The pane gets the caller's `PATH` and working directory. `env`
        reaches this pane alone, and `None` unsets a variable; with `clear_env` it gets none of the
        server's. With a ledger no pane leaks, whenever the caller crashes. `log` gets every byte of
        its output, from the first. A missing executable or directory, or a log that cannot be
        opened, is `CommandFailed`.

        `new_session` demands or forbids a new session. `size` is columns and rows, and `length` is
        cells or a share such as `"30%"`. A `full` split goes across the whole window. It returns
        once the program has started. What `execve` would not take is refused first.

        >>> worker = tmux.spawn(["sh", "-c", "echo $ROLE; read line"], env={"ROLE": "tester"})
        >>> tmux.wait_for(worker, "tester").match[0]
        'tester'
        """
        options: Spawn = {
            "program": arguments.program(argv, env, clear_env, cwd, log),
            "owner": owner,
            "key": _key,
            "remain_on_exit": remain_on_exit,
            "history_limit": history_limit and arguments.count("history_limit", history_limit),
            "session": session,
            "new_session": new_session,
            "window_name": window_name,
            "size": size
            and (arguments.count("columns", size[0]), arguments.count("rows", size[1])),
            "split": None if split is None else as_pin(split),
            "direction": direction,
            "full": full,
            "length": None if length is None else str(length),
            "witnesses": as_pins(witnesses),
        }
        return bookkeeping.spawn(self._backend, ledger, options)

    def respawn(
        self,
        pin: PinLike,
        argv: Sequence[Path] | None,
        *,
        env: Env | None = None,
        cwd: Path | None = None,
        ledger: Ledger | None = None,
        clear_env: bool = False,
        log: Path | None = None,
        reap: bool | None = None,
        grace: float = 2.0,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Replace a live or dead occupant, keeping its owner, its key and its debt in `ledger`.

        The old family is ended first, as by `kill`. With `reap=False` the old process is only hung
        up on, and the next kill of this pane ends what it has left. That is all that can be done
        where the server's processes cannot be seen, and there `reap=True` is `Refused`.

        >>> newcomer = tmux.respawn(pin, ["sleep", "600"])
        >>> newcomer.owner, tmux.prove(pin).reason
        ('team:a', 'identity_changed')
        """
        options: Respawn = {
            "program": arguments.program(argv, env, clear_env, cwd, log),
            "reap": reap,
            "grace": grace,
            "witnesses": as_pins(witnesses),
        }
        newcomer = bookkeeping.respawn(self._backend, ledger, as_pin(pin), options)
        return bookkeeping.log_action("respawn", newcomer)

    def ensure(
        self,
        /,
        key: str,
        argv: Sequence[Path] | None,
        *,
        name: str | None = None,
        names: Names | None = None,
        key_env: str = "PANEPROOF_KEY",
        **spawn_options: Any,
    ) -> Pin:
        """Return the live pane that carries `key`, as a tag or in `key_env`, or spawn one.

        With `names`, the key's name file is rewritten either way. Several matches, or one with an
        owner other than `owner=`, are refused as `ambiguous`. Racing calls make one pane if they
        have the same `names`, or none. A new pane replaces the owner's dead ones with that key.

        A match that has no owner is claimed, and with a `ledger` one that has a debt is adopted. A
        pane that has yet to start its program is waited for, until it is five seconds old. If no
        pane matches, but one that hides its variables was started with the same program, that is
        refused too.

        >>> first = tmux.ensure("tab-1", ["sleep", "600"], name="builder", names=names)
        >>> tmux.ensure("tab-1", ["sleep", "600"], name="tester", names=names) == first
        True
        """
        inspect.signature(self.spawn).bind(**spawn_options)
        return ensuring.ensure(self, key, argv, name, names, key_env, spawn_options, self.spawn)

    def claim(
        self,
        pin: PinLike,
        owner: str | None,
        ledger: Ledger | None = None,
        *,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Set the owner, or with `None` release it, if it is still the one that `pin` has.

        A bare id must be untagged. Refuses, as `not_ready`, a pane that is being killed. Its debt
        in `ledger` follows it, even if the caller crashes. Returns the pin to use from now on.

        >>> tmux.claim(pin, "team:b").owner, tmux.prove(pin).reason
        ('team:b', 'owner_changed')
        """
        claimed = bookkeeping.claim(self._backend, ledger, as_pin(pin), owner, as_pins(witnesses))
        return bookkeeping.log_action("claim", claimed)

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
        pin, typing = as_pin(pin), arguments.typing(expect_command, witnesses)
        return prompting.submit(self._backend, pin, text, typing, ready, timeout, follower)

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
        return prompting.run(self._backend, as_pin(pin), command, as_pins(witnesses), timeout)

    @blocking
    def wait_command(self, pin: PinLike, timeout: float | None = None) -> Waiting[Completed]:
        r"""Wait for the latest `run` in this pane, whoever started it, and return its result.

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

    def capture(
        self,
        pin: PinLike,
        *,
        history: int | None = 0,
        join: bool = False,
        escapes: bool = False,
        witnesses: Witnesses = (),
    ) -> str:
        """Return the screen of a live or dead pane.

        It begins with `history` lines from above the screen, or with all of them for `None`.
        `join` unwraps long lines, and `escapes` keeps colours.

        >>> tmux.capture(pin).split()
        ['$']
        """
        lines = None if history is None else arguments.count("history", min(history, 2**31 - 1))
        pin, witnesses = as_pin(pin), as_pins(witnesses)
        return self._backend.run(steps.capture, pin, lines, join, escapes, witnesses)

    def read(self, pin: PinLike, since: str | None = None) -> Reading:
        r"""Return the lines that a live or dead pane has finished after the mark `since`.

        Each line is returned once. With no mark, it returns all the lines that tmux holds.
        It refuses a mark that is damaged, or another occupant's.

        >>> mark = tmux.submit(pin, "seq 3").mark
        >>> _ = tmux.wait_for(pin, "2\n3\n", since=mark)
        >>> tmux.read(pin, since=mark).text.splitlines()[-3:]
        ['1', '2', '3']
        """
        return self._backend.run(steps.read, as_pin(pin), since)

    def read_many(
        self, pins: Iterable[PinLike], since: Sequence[str | None] | None = None
    ) -> tuple[Reading | None, ...]:
        """Read many panes, each after its mark in `since`, at far less cost to tmux than `read`.

        A pin whose occupant has gone or changed gives `None`. A dead pane can still be read.

        >>> [reading.lost for reading in tmux.read_many([pin], since=[tmux.read(pin).mark])]
        [False]
        """
        pins = as_pins(pins)
        marks = [None] * len(pins) if since is None else [*since]
        if isinstance(since, str) or len(marks) != len(pins):
            raise InvalidInput("since must be a list with one mark, or None, for each pin")
        return self._backend.run(steps.read_many, pins, marks)

    @blocking
    def wait_for(
        self,
        pin: PinLike,
        *patterns: waits.Pattern,
        since: str | None = None,
        quiet: float = 0.0,
        timeout: float | None = 30.0,
    ) -> Waiting[Found]:
        r"""Wait until a pattern shows: a string, which stands for itself, or a compiled one.

        It searches the screen, or all that came after the mark `since`. With `quiet`, the screen
        must then also have been still for that many seconds. Raises `IdentityChanged` on a respawn,
        `NotLive` on an exit, and `WaitTimeout` at the deadline. An outage is waited out.

        >>> mark = tmux.submit(pin, "echo exit $((1 + 2))").mark
        >>> found = tmux.wait_for(pin, "Error", re.compile(r"exit (\d+)"), since=mark)
        >>> found.index, found.match[1]
        (1, '3')
        """
        pin, searches = as_pin(pin), waits.compiled(patterns)
        seen = yield from self._backend.wait(waits.wait_for, pin, patterns, since, quiet, timeout)
        match = searches[seen.pattern].search(seen.text, seen.start)
        assert match is not None
        return Found(seen.pattern, match, seen.text, seen.mark, seen.lost)

    @blocking
    def wait_idle(
        self, pin: PinLike, quiet: float = 0.5, timeout: float | None = 30.0
    ) -> Waiting[str]:
        """Wait until the screen has not changed for `quiet` seconds, and return it.

        It raises as `wait_for` does.

        >>> tmux.wait_idle(pin, quiet=0.1).split()
        ['$']
        """
        return self._backend.wait(waits.wait_idle, as_pin(pin), quiet, timeout)

    @blocking
    def wait_exit(self, pin: PinLike, timeout: float | None = None) -> Waiting[Gone]:
        """Wait until the occupant is gone, and return the proof of that.

        The proof has the pane, and so its exit status, only if tmux keeps dead panes. A respawn
        raises `IdentityChanged`.

        >>> job = tmux.spawn(["sh", "-c", "exit 3"], remain_on_exit=True)
        >>> tmux.wait_exit(job).reason
        'dead'
        """
        return self._backend.wait(waits.wait_exit, as_pin(pin), timeout)

    def command(self, pin: PinLike, *words: str, witnesses: Witnesses = ()) -> str:
        r"""Run one tmux command with the pane as its target, and return what it printed.

        The words are tmux's own syntax, so do not pass untrusted text. Refuses another target, and
        any command, flag or option that the manual does not list.

        >>> tmux.command(pin, "display-message", "-p", "#{pane_width}")
        '80\n'
        """
        pin = as_pin(pin)
        printed = self._backend.run(steps.command, pin, words, as_pins(witnesses))
        log.info("command %s: %s", pin.pane_id, words[0])
        return printed

    def unguarded(
        self, *words: str, input: str | None = None, timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        r"""Run any tmux command, with no proof and no fork, and give what the binary would.

        It raises `subprocess.TimeoutExpired` after `timeout`, or else the `Tmux`'s own, and the
        command may then still run. The words are tmux's own syntax, so do not pass untrusted text.

        >>> tmux.unguarded("list-sessions", "-F", "#{session_name}").stdout
        'paneproof\n'
        """
        own, transport, binary, config = self._settings
        seconds = min(Deadline(own if timeout is None else timeout).timeout, 86400 * 20)
        given = [*(() if config is None else ("-f", os.fspath(config))), *map(os.fspath, words)]
        status, *printed = self._backend.run(
            steps.unguarded, os.fspath(binary), given, input or "", seconds, transport == "binary"
        )
        if status is None:
            raise subprocess.TimeoutExpired(list(words), seconds)
        return subprocess.CompletedProcess(list(words), status, *printed)
