"""`Tmux`, the public calls on one server. Each runs one step, or one of this package's workflows.

A call that waits has its logic in a private generator of the same name, which `aio` drives too.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, Unpack

from paneproof import _native
from paneproof._api import arguments, bookkeeping, ensuring, prompting
from paneproof._api.arguments import Commands, Env, SpawnOptions, Witnesses
from paneproof._backend import commands, steps, waits
from paneproof._backend.interface import Backend, Settings, Transport
from paneproof._backend.local import Local
from paneproof._backend.snapshot import Snapshot
from paneproof._backend.waiting import Deadline, Waiting, drive
from paneproof._stores.debts import Terms
from paneproof._stores.follower import Follower
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._values.checks import checked, unchecked
from paneproof._values.errors import InvalidInput
from paneproof._values.log import log
from paneproof._values.outcome import Outcome, Process, Report, logged
from paneproof._values.output import Completed, Found, Reading, Receipt
from paneproof._values.pin import Pane, Path, Pin, PinLike, as_pin, as_pins
from paneproof._values.proof import Gone, Proof
from paneproof._values.requests import Job, Respawn, Spawn
from paneproof._watch.source import Options
from paneproof._watch.watcher import Watcher


@checked
class Tmux:
    """A client of one tmux server. Threads and forked children may share it.

    Creating a client contacts nothing. With neither `socket_path` nor `socket_name`, it uses the
    server that a plain `tmux` command would use.

    Each action on a pane is *guarded*: tmux checks the pin and acts in a single step. If the check
    fails, nothing is done, and the call raises one of these errors.

    | Error | Cause |
    |---|---|
    | `NotLive` | The pinned process has ended, or its pane has closed. |
    | `IdentityChanged` | The pane runs another process now. |
    | `OwnerChanged` | The process has another owner now. |
    | `ProofUnavailable` | tmux gave no answer. The pane may still exist. |
    | `Refused` | One of the `witnesses`, which are other pins on the same server, is not live. |

    An action that was sent but not confirmed raises `OutcomeUnknown`.

    Any path may begin with `~`. Wherever a call takes a `Ledger`, a `Follower` or `Names`, you can
    give its path, and the store is then opened for that call alone.

    Args:
        socket_path: The path of the server's socket, as in `tmux -S`. A bare word is a path too, in
            the current directory.
        socket_name: The name of the server's socket, as in `tmux -L`.
        timeout: The seconds that tmux has to answer each request.
        transport: `socket` speaks tmux's own protocol and never forks. `binary` runs the tmux
            program. `auto` runs the program only for a server whose protocol is unknown.
        binary: The tmux program, which also starts a server when `spawn` needs one.
        config_file: The configuration file for a server that `spawn` starts.
        via: A command that reaches another host or a container, such as `["ssh", "host"]`. All
            paths then refer to that host, except those of stores, which stay on this one.
        remote_command: The command that runs paneproof at the other end of `via`.

    Raises:
        InvalidInput: Both a path and a name were given, or `timeout` is not above zero.

    Examples:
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
        if via is None:
            socket_path = socket_path and os.path.expanduser(socket_path)
            config_file = config_file and os.path.expanduser(config_file)
            binary = os.path.expanduser(binary)
        self._settings = Settings(timeout, transport, binary, config_file)
        # Over a link this only checks the settings.
        self._backend: Backend = Local(socket_path, socket_name, self._settings)
        self._route: dict[str, Any] = {}
        """The arguments that made the link. Empty if there is none."""
        if via is not None:
            from paneproof._link.link import Link  # Slow to load, and most callers have none.

            remote_settings = {
                "socket_path": socket_path,
                "socket_name": socket_name,
            } | self._settings._asdict()
            is_one_word = isinstance(remote_command, str | os.PathLike)
            program: Any = [remote_command] if is_one_word else remote_command
            first, *rest = (os.fspath(word) for word in (*via, *program, "serve"))
            self._backend = Link([os.path.expanduser(first), *rest], remote_settings)
            self._route = remote_settings | {"via": list(via), "remote_command": remote_command}

    @property
    def socket_path(self) -> str:
        """The absolute path of the server's socket. With `via`, it is a path on the remote host."""
        return self._backend.socket_path

    def close(self) -> None:
        """Close the link that `via` opened, if any. A later call opens a new one.

        Leaving a `with` block calls this. It never ends a pane or the server.

        Examples:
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
        """Return a full pin for the process that is in a pane now.

        Args:
            pane: The pane, usually by its id, such as `"%3"`.
            pid: The process id that the pane must have.
            owner: The owner that the pane must have.

        Raises:
            Error: The pane is not proven live with that pid and owner. See `Tmux`.

        Examples:
            >>> tmux.pin(pin.pane_id, owner="team:a") == pin
            True
        """
        return self._backend.run(steps.require_live, as_pin(pane), pid, owner).pin

    @unchecked
    def prove(self, pin: PinLike) -> Proof:
        """Ask tmux what is true of `pin` now.

        Returns:
            `Live`, `Gone`, `Changed` or `Unavailable`.

        Notes:
            A failure of tmux is returned as `Unavailable`, and is never raised. So is a malformed
            pane id. If several things have changed, you are told the first of these: another
            process, another owner, an exit.

        Examples:
            >>> tmux.prove(pin).status, tmux.prove("%99").reason
            ('live', 'absent')
        """
        return self._backend.run(steps.prove, as_pin(pin))

    def require_live(self, pin: PinLike, pid: int | None = None) -> Pane:
        """Return the pane of `pin`, and raise unless it is live.

        Args:
            pin: The pane.
            pid: The process id that the pane must have.

        Raises:
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
            >>> tmux.require_live(pin).owner
            'team:a'
        """
        return self._backend.run(steps.require_live, as_pin(pin), pid, None)

    def snapshot(
        self, fields: Mapping[str, str] | None = None, no_server_ok: bool = False
    ) -> Snapshot:
        """List every pane of the server, in one request.

        Args:
            fields: tmux formats to read for each pane, under names of your choice. Their values
                appear in `Pane.fields`.
            no_server_ok: Return an empty snapshot if no server is running, and do not raise.

        Raises:
            ProofUnavailable: tmux did not give a whole answer. You never get a partial list.

        Examples:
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
        """Return the panes that match all the given filters exactly, including dead panes.

        Args:
            session: The name of the session.
            window: The name of the window.
            owner: The owner of the pane's process.
            no_server_ok: Return no panes if no server is running, and do not raise.
            fields: tmux formats to read for each pane, as in `snapshot`.
            key: The key that `ensure` gave the pane.

        Raises:
            ProofUnavailable: tmux did not give a whole answer.

        Examples:
            >>> [pane.pin for pane in tmux.find(owner="team:a")] == [pin]
            True
        """
        formats = dict(fields or {})
        panes = self._backend.run(steps.find, formats, no_server_ok, session, window, owner)
        return tuple(pane for pane in panes if key is None or pane.key == key)

    def attach_argv(self, pin: PinLike) -> list[str]:
        """Return the command that shows a live or dead pane in a terminal outside tmux.

        Raises:
            InvalidInput: This client uses `via`, and a link carries no terminal.
            Error: The pane has gone or changed, or tmux did not answer. See `Tmux`.

        Examples:
            >>> tmux.attach_argv(pin)[3:]
            ['attach-session', '-t', '%0']
        """
        pane, binary = self._backend.run(steps.freeze, as_pin(pin)).pane_id, self._settings.binary
        if self._route:
            raise InvalidInput(
                "attach_argv does not work with via, because a link carries no terminal. "
                "Attach on the remote host."
            )
        return [os.fspath(binary), "-S", self._backend.socket_path, "attach-session", "-t", pane]

    def watch(
        self,
        refresh: float = 0.25,
        fields: Mapping[str, str] | None = None,
        output: bool = False,
        agents: bool = False,
    ) -> Watcher:
        """Return a `Watcher`, which reports changes to this server's panes.

        The watcher does not contact tmux until its first sync. Close it, or use it in a `with`
        block.

        Args:
            refresh: The seconds between listings of the panes. Changes that the kernel reports,
                such as exits, are seen at once. All others are seen within this time.
            fields: tmux formats to read for each pane, as in `snapshot`. A new value is an event.
            output: Also report which panes have printed something.
            agents: Also report each new status of Claude Code or Codex in a pane.

        Examples:
            >>> with tmux.watch() as watcher:
            ...     [event.kind for event in watcher.sync()]
            ['appeared']
        """
        options = Options(refresh, dict(fields or {}), output, agents)
        return Watcher([self], options, is_multi_server=False)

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
        """Kill a pane and its processes, if it still runs the pinned process.

        The processes get TERM, and those that are left after `grace` get KILL. A daemon that other
        processes use is spared. A pane that is already gone counts as a success, and a dead pane
        that matches the pin is removed.

        Args:
            pin: The pane.
            pid: The process id that the pane must have.
            authorize: A function that is given the proven pane before anything is done. It returns
                `True` or `None` to allow the kill, and returns `False` or raises to stop it.
            reap: Also end the processes that the pane's process has started. With `False`, tmux
                only closes the pane.
            grace: The most seconds between TERM and KILL.
            daemons: Also end fully detached daemons, if `spawn` started the pane.
            allow_self: Allow killing the pane in which the caller runs.
            witnesses: Other pins that must be live for this to happen.

        Returns:
            The outcome, which is true if the pinned process and those that it started have ended.

        Raises:
            IdentityChanged: The pane runs another process now.
            OwnerChanged: The process has another owner now.
            ProofUnavailable: tmux gave no answer.
            Refused: `authorize` said no, a witness is not live, or the caller runs in the pane.

        Notes:
            Once tmux has confirmed the pin, the kill is committed. Nobody can claim the pane after
            that, and Ctrl-C only cuts the grace short.

        Examples:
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
        """Return the processes that a kill of this live or dead pane would find.

        The pane's own process comes first.

        Raises:
            ProofUnavailable: The server's processes cannot be seen from here, as when it runs in
                another container.
            Error: The pane has gone or changed, or tmux did not answer. See `Tmux`.

        Examples:
            >>> [process.argv for process in tmux.processes(pin)]
            [('bash', '--norc')]
        """
        return tuple(self._backend.run(steps.processes, as_pin(pin)))

    def teardown(
        self,
        pins: Iterable[PinLike],
        *,
        ledger: Ledger | Path | None = None,
        reap: bool = True,
        grace: float = 2.0,
        daemons: bool = False,
        witnesses: Witnesses = (),
    ) -> Report:
        """Kill many panes at once, as `kill` does. They all share one grace period.

        A pin that cannot be killed does not raise or stop the others. Its outcome says why. A pane
        that somebody has respawned is left alone, and only its old processes are ended.

        Args:
            pins: The panes. Each pin must have a pid, so a bare pane id is refused.
            ledger: A ledger, or its path. Each pin is recorded there first, and stays there for
                `Ledger.replay` unless its outcome is `ok`.
            reap: Also end the processes that each pane's process has started.
            grace: The most seconds between TERM and KILL.
            daemons: Also end fully detached daemons of the panes that `spawn` started.
            witnesses: Other pins that must be live for this to happen.

        Returns:
            One outcome for each pin, in order. The report is true only if all of them are `ok`.

        Raises:
            StoreError: The ledger cannot be used.

        Notes:
            A witness is never killed, and neither is the pane in which the caller runs.

        Examples:
            >>> worker = tmux.spawn(["sleep", "600"])
            >>> [outcome.status for outcome in tmux.teardown([pin, worker], witnesses=[pin])]
            ['refused', 'killed']
        """
        pins, terms = as_pins(pins), Terms(as_pins(witnesses), None, reap, daemons)
        if ledger is not None and self._route and any(pin._seal is None for pin in pins):
            raise InvalidInput(
                "A ledger needs a full pin for a pane on another host. Nothing was killed. "
                "Get one from Tmux.pin."
            )
        with arguments.opened(Ledger, ledger) as store:
            return Report(bookkeeping.teardown(self._backend, store, pins, terms, grace))

    def spawn(
        self,
        argv: Sequence[Path] | None = None,
        *,
        owner: str | None = None,
        env: Env | None = None,
        cwd: Path | None = None,
        remain_on_exit: bool = False,
        history_limit: int | None = None,
        ledger: Ledger | Path | None = None,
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
        _may_have_parent: bool = True,
    ) -> Pin:
        """Start a program in a new pane, and return its pin once the program has started.

        The pane is a new window, or a split of another pane. The session and the server are created
        if they do not exist. A person who is attached keeps their focus.

        The pane gets the caller's environment variables as they are now, over the server's, and
        then `env`. Those that describe the caller's own terminal, pane or agent are left out. Over
        a link the remote side is the caller, and only `env` crosses.

        On Linux, `remain_on_exit` and `log` put a small parent process in front of the program, so
        that tmux drops none of its last output. `pin.pid` is then that parent's. It passes signals
        on, and ends with the program's status.

        Args:
            argv: The program and its arguments, which no shell interprets. `None` starts the user's
                shell.
            owner: A name of your choice for who owns the pane. See `claim`.
            env: Environment variables for this pane alone. A value of `None` unsets a variable.
            cwd: The working directory. The default is the caller's.
            remain_on_exit: Keep the pane after its program ends, so that you can read its last
                output and its exit status.
            history_limit: The number of lines of scrollback to keep.
            ledger: A ledger, or its path. The pane is recorded there before its program runs, so
                `Ledger.replay` can kill it even if the caller crashes.
            session: The name of the session. The default is `"paneproof"`.
            new_session: `True` demands that the session be new, and `False` that it exist already.
            window_name: The name of the new window.
            size: The window's size, as columns and rows.
            split: A pane to split, instead of making a window.
            direction: Where the new pane goes, relative to `split`.
            length: The size of the new pane in a split, in cells or as a share such as `"30%"`.
            witnesses: Other pins that must be live for this to happen.
            clear_env: Give the pane only `env`, the caller's `PATH` and what tmux sets for a pane.
            log: A file that gets every byte of the pane's output, from the first.
            full: Make the split span the whole window.

        Raises:
            CommandFailed: The program or `cwd` does not exist, `log` cannot be opened, or tmux
                could not make the pane.
            InvalidInput: The options contradict each other, or `argv` and `env` are too large.
            ProofUnavailable: tmux is not installed, or gave no answer.
            StoreError: The ledger cannot be used.

        Examples:
            >>> worker = tmux.spawn(["sh", "-c", "echo $ROLE; read line"], env={"ROLE": "tester"})
            >>> tmux.wait_for(worker, "tester").match[0]
            'tester'
        """
        options: Spawn = {
            "program": arguments.program(argv, env, clear_env, cwd, log),
            "owner": owner,
            "key": _key,
            "remain_on_exit": remain_on_exit,
            "may_have_parent": _may_have_parent,
            "history_limit": history_limit and arguments.count("history_limit", history_limit),
            "session": session,
            "new_session": new_session,
            "window_name": window_name,
            "size": size
            and (arguments.count("size[0]", size[0]), arguments.count("size[1]", size[1])),
            "split": None if split is None else as_pin(split),
            "direction": direction,
            "full": full,
            "length": None if length is None else str(length),
            "witnesses": as_pins(witnesses),
        }
        with arguments.opened(Ledger, ledger) as store:
            return bookkeeping.spawn(self._backend, store, options)

    def respawn(
        self,
        pin: PinLike,
        argv: Sequence[Path] | None,
        *,
        env: Env | None = None,
        cwd: Path | None = None,
        ledger: Ledger | Path | None = None,
        clear_env: bool = False,
        log: Path | None = None,
        reap: bool | None = None,
        grace: float = 2.0,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Replace the process of a live or dead pane, and return the pin of the new one.

        The old process and all that it started are ended first, as by `kill`. The pane keeps its
        owner and its key.

        Args:
            pin: The pane.
            argv: The new program and its arguments, as in `spawn`.
            env: Environment variables for the new program, as in `spawn`.
            cwd: Its working directory.
            ledger: A ledger, or its path. The pane's debt there passes to the new process.
            clear_env: As in `spawn`.
            log: A file that gets every byte of the new program's output.
            reap: With `False`, the old process only gets a hang-up, and the next kill of this pane
                ends whatever it has left. `True` demands that its processes be ended. `None` ends
                them if the server's processes can be seen from here, and otherwise only hangs up.
            grace: The most seconds between TERM and KILL.
            witnesses: Other pins that must be live for this to happen.

        Raises:
            CommandFailed: The program or `cwd` does not exist, or `log` cannot be opened.
            Refused: `reap` is `True`, and the server's processes cannot be seen from here.
            Error: The pane has gone or changed, or tmux did not answer. See `Tmux`.

        Examples:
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
        with arguments.opened(Ledger, ledger) as store:
            newcomer = bookkeeping.respawn(self._backend, store, as_pin(pin), options)
        return bookkeeping.log_action("respawn", newcomer)

    def ensure(
        self,
        /,
        key: str,
        argv: Sequence[Path] | None,
        *,
        name: str | None = None,
        names: Names | Path | None = None,
        key_env: str = "PANEPROOF_KEY",
        **spawn_options: Unpack[SpawnOptions],
    ) -> Pin:
        """Return the pin of the live pane that has `key`, or spawn a pane with that key.

        Use this to find your panes again after your program restarts. Calls that race make only one
        pane, provided that they all give the same `names`, or none.

        Args:
            key: A name of your choice that identifies the pane.
            argv: The program to start if no pane has the key, as in `spawn`. A live pane that has
                the key is returned as it is, even if it runs another program.
            name: A display name. A new pane gets it in the environment variable `PANEPROOF_NAME`.
            names: A `Names`, or its directory. `name` is written there, whether or not the pane is
                new.
            key_env: The environment variable that holds the key. A pane that was started without
                paneproof is found by it.
            **spawn_options: The keyword arguments of `spawn`.

        Raises:
            Refused: The code is `ambiguous`. Several panes have the key, its pane has another owner
                than `owner`, or a pane runs the same program and hides its environment.
            Error: As `spawn` raises.

        Notes:
            A pane that is found with no owner is claimed for `owner`. If it has a debt in `ledger`,
            it is adopted, as by `Ledger.adopt`. A new pane replaces dead panes that have the same
            key and no other owner. A pane that has yet to start its program is waited for, until it
            is five seconds old.

        Examples:
            >>> first = tmux.ensure("tab-1", ["sleep", "600"], name="builder", names=names)
            >>> tmux.ensure("tab-1", ["sleep", "600"], name="tester", names=names) == first
            True
        """
        options = dict(spawn_options)
        return ensuring.ensure(self, key, argv, name, names, key_env, options, self.spawn)

    def claim(
        self,
        pin: PinLike,
        owner: str | None,
        ledger: Ledger | Path | None = None,
        *,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Give a pane's process a new owner, if it still has the owner that `pin` names.

        Pins that name the former owner can no longer act on the pane, or on what it leaves running.

        Args:
            pin: The pane. A bare pane id names no owner, so the pane must then have none.
            owner: The new owner, or `None` to release the pane.
            ledger: A ledger, or its path. The pane's debt there follows the claim, even if the
                caller crashes.
            witnesses: Other pins that must be live for this to happen.

        Returns:
            The pin to use from now on.

        Raises:
            OwnerChanged: Somebody else has claimed the pane first.
            Refused: The code is `not_ready`. The pane is being killed, or the claim cannot be
                recorded in the socket's directory.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
            >>> tmux.claim(pin, "team:b").owner, tmux.prove(pin).reason
            ('team:b', 'owner_changed')
        """
        with arguments.opened(Ledger, ledger) as store:
            claimed = bookkeeping.claim(
                self._backend, store, as_pin(pin), owner, as_pins(witnesses)
            )
        return bookkeeping.log_action("claim", claimed)

    def submit(
        self,
        pin: PinLike,
        text: str,
        *,
        ready: waits.Pattern | None = None,
        timeout: float | None = 30.0,
        expect_command: Commands = None,
        follower: Follower | Path | None = None,
        witnesses: Witnesses = (),
    ) -> Receipt:
        """Give a prompt to a program that has a line editor, such as a REPL, a shell or an agent.

        It waits until the program's input is empty, pastes the text, sees it arrive, presses Enter,
        and sees the program take it. While the pane shows a menu, a question, an agent's draft or
        copy mode, it only waits. For Claude Code and Codex, `Agent.ask` does more.

        At a shell, or behind a relay such as ssh, it first types a few characters and erases them,
        to learn that a line editor is there and that its line is empty.

        Args:
            pin: The pane.
            text: The prompt, which may have several lines. Blank lines at its start and end are
                left out.
            ready: A pattern that must show before anything is typed, as in `wait_for`.
            timeout: The most seconds for the whole call, or `None` for no limit.
            expect_command: The name of the program that must be in the foreground, or several
                names.
            follower: The `Follower` to which the program's hooks post, or its path. The call then
                waits up to five seconds for a hook to report the prompt. That report is proof, and
                ties the agent's session to this pane.
            witnesses: Other pins that must be live for this to happen.

        Returns:
            The evidence that the prompt was taken, and marks from which to read the answer.

        Raises:
            Refused: The code is `not_ready`. The program did not become ready, so nothing was
                typed.
            OutcomeUnknown: The text was pasted but not seen to be taken, or a hook reported another
                text.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Notes:
            `Refused` and `OutcomeUnknown` carry the pane's `screen`. You can call again after
            either, and the text is never doubled.

        Examples:
            >>> tmux.submit(pin, "echo hello", ready="$ ").evidence
            'screen'
        """
        pin, typing = as_pin(pin), arguments.typing(expect_command, witnesses)
        with arguments.opened(Follower, follower) as store:
            return prompting.submit(self._backend, pin, text, typing, ready, timeout, store)

    def run(
        self, pin: PinLike, command: str, timeout: float | None = None, *, witnesses: Witnesses = ()
    ) -> Completed:
        r"""Run a command in a pane's shell, and return its output and exit status.

        The shell is bash, zsh or fish at its prompt, which may be behind ssh, or a local dash. The
        command runs in that shell itself, so the effects of `cd` and `export` last. It is not added
        to the shell's history. If it prints more than 16 MiB, you get only what the pane's
        scrollback still holds, and `lost` is true.

        Args:
            pin: The pane.
            command: The command, in the shell's own syntax. It may have several lines.
            timeout: The most seconds to wait, or `None` for no limit.
            witnesses: Other pins that must be live for this to happen.

        Raises:
            Refused: The code is `not_ready`. No shell was waiting for a new command within three
                seconds. A shell that is still starting gets all of `timeout`, up to a minute.
                Anything that a person has typed stays as it is.
            WaitTimeout: The command is still running. The error's `output` is what it has printed
                so far. Use `wait_command` to wait longer.
            OutcomeUnknown: The command ended without a status, as after `exec bash`, or after
                Ctrl-C in a shell that then drops the rest of its line. zsh gives the status 130.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
            >>> tmux.run(pin, "cd /usr\necho $PWD; false")
            Completed(output='/usr\n', exit_status=1, lost=False)
        """
        return drive(self._run(pin, command, timeout, witnesses))

    def _run(
        self, pin: PinLike, command: str, timeout: float | None, witnesses: Witnesses
    ) -> Waiting[Completed]:
        return prompting.run(self._backend, as_pin(pin), command, as_pins(witnesses), timeout)

    def wait_command(self, pin: PinLike, timeout: float | None = None) -> Completed:
        r"""Wait for the latest `run` in a pane, whoever started it, and return its result.

        Use this after a `WaitTimeout`, or after your program has restarted.

        Args:
            pin: The pane.
            timeout: The most seconds to wait, or `None` for no limit.

        Raises:
            WaitTimeout: The command is still running. The error has its `output` so far.
            Error: As `run` raises.

        Examples:
            >>> _ = tmux.run(pin, "echo again")
            >>> tmux.wait_command(pin).output
            'again\n'
        """
        return drive(self._wait_command(pin, timeout))

    def _wait_command(self, pin: PinLike, timeout: float | None) -> Waiting[Completed]:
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
        """Paste text into one pane, without looking at its screen.

        The text arrives as it is given, and reaches no other pane even if panes are synchronized.
        To give a prompt to an agent or a REPL, use `submit`.

        Args:
            pin: The pane.
            text: The text.
            enter: Press Enter after the text.
            enter_delay: The seconds between the text and Enter.
            bracketed: `True` marks the text as a paste if the program has asked for that.
                `"always"` marks it in any case, and `False` never does.
            controls: What to do with control characters other than tab, CR and newline.
            expect_command: The name of the program that must be in the foreground, or several
                names.
            witnesses: Other pins that must be live for this to happen.

        Raises:
            InvalidInput: The text has a control character, or is larger than 4 MiB.
            Refused: The code is `not_ready`. The pane's input is off, its program is stopped or is
                not in `expect_command`, or the terminal would cut a line short.
            OutcomeUnknown: The text arrived, but its Enter may not have.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
            >>> tmux.send(pin, "echo $((6 * 7))", enter=True)
            >>> tmux.wait_for(pin, "42").match[0]
            '42'
        """
        pin, typing = as_pin(pin), arguments.typing(expect_command, witnesses)
        typing["pause"] = _native.seconds("enter_delay", enter_delay) if enter else None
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
        """Press keys in one pane, without looking at its screen.

        Args:
            pin: The pane.
            *keys: The keys, by tmux's names, such as `"Enter"`, `"Escape"` or `"C-c"`.
            gap: The seconds between one key and the next.
            expect_command: The name of the program that must be in the foreground, or several
                names.
            witnesses: Other pins that must be live for this to happen.

        Raises:
            InvalidInput: A key's name is unknown.
            Refused: The pane cannot take input, as in `send`. A key such as `"S-Enter"` is also
                refused, unless the program is known to be able to tell it from the plain key.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
            >>> tmux.press(pin, "C-d")
            >>> tmux.wait_exit(pin).status
            'gone'
        """
        pin, typing = as_pin(pin), arguments.typing(expect_command, witnesses)
        typing["pause"] = _native.seconds("gap", gap) or None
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
        """Return the text on the screen of a live or dead pane.

        Args:
            pin: The pane.
            history: The number of lines of scrollback to put first, or `None` for all of them.
            join: Join the rows of lines that have wrapped.
            escapes: Keep colours and other attributes, as escape sequences.
            witnesses: Other pins that must be live for this to happen.

        Raises:
            Error: The pane has gone or changed, or tmux did not answer. See `Tmux`.

        Examples:
            >>> tmux.capture(pin).split()
            ['$']
        """
        lines = None if history is None else arguments.count("history", min(history, 2**31 - 1))
        pin, witnesses = as_pin(pin), as_pins(witnesses)
        return self._backend.run(steps.capture, pin, lines, join, escapes, witnesses)

    def read(self, pin: PinLike, since: str | None = None) -> Reading:
        r"""Return the lines that a live or dead pane has finished printing.

        Pass each result's `mark` to the next call, and you get each line once.

        Args:
            pin: The pane.
            since: A mark from an earlier result. With `None`, you get all the lines that tmux
                holds.

        Raises:
            InvalidInput: The mark is damaged, or comes from another pane or process.
            Error: The pane has gone or changed, or tmux did not answer. See `Tmux`.

        Examples:
            >>> mark = tmux.submit(pin, "seq 3").mark
            >>> _ = tmux.wait_for(pin, "2\n3\n", since=mark)
            >>> tmux.read(pin, since=mark).text.splitlines()[-3:]
            ['1', '2', '3']
        """
        return self._backend.run(steps.read, as_pin(pin), since)

    def read_many(
        self, pins: Iterable[PinLike], since: Sequence[str | None] | None = None
    ) -> tuple[Reading | None, ...]:
        """Read many panes as `read` does, at far less cost to tmux than a call for each.

        Args:
            pins: The panes, which may be live or dead.
            since: One mark, or `None`, for each pin.

        Returns:
            A reading for each pin, in order. A pin whose pane has gone or changed gives `None`.

        Raises:
            InvalidInput: A mark is unusable, or the numbers of marks and pins differ.
            ProofUnavailable: tmux gave no answer.

        Examples:
            >>> [reading.lost for reading in tmux.read_many([pin], since=[tmux.read(pin).mark])]
            [False]
        """
        pins = as_pins(pins)
        marks = [None] * len(pins) if since is None else [*since]
        if len(marks) != len(pins):
            raise InvalidInput(
                f"since has {len(marks)} marks for {len(pins)} pins. "
                "Give one mark, or None, for each pin."
            )
        return self._backend.run(steps.read_many, pins, marks)

    def wait_for(
        self,
        pin: PinLike,
        *patterns: waits.Pattern,
        since: str | None = None,
        quiet: float = 0.0,
        timeout: float | None = 30.0,
    ) -> Found:
        r"""Wait until a pane shows one of the patterns, and return the match.

        Args:
            pin: The pane.
            *patterns: Strings, which match literally, or compiled regular expressions.
            since: A mark. All output after it is searched. With `None`, the screen is searched.
            quiet: After a match, also wait until the screen has not changed for this many seconds.
            timeout: The most seconds to wait, or `None` for no limit.

        Raises:
            WaitTimeout: No pattern showed in time. The error has the pane's `screen`.
            NotLive: The pane's process has ended.
            IdentityChanged: The pane was respawned.

        Notes:
            If the server stops answering, the wait goes on until its `timeout`.

        Examples:
            >>> mark = tmux.submit(pin, "echo exit $((1 + 2))").mark
            >>> found = tmux.wait_for(pin, "Error", re.compile(r"exit (\d+)"), since=mark)
            >>> found.index, found.match[1]
            (1, '3')
        """
        return drive(self._wait_for(pin, patterns, since, quiet, timeout))

    def _wait_for(
        self,
        pin: PinLike,
        patterns: Sequence[waits.Pattern],
        since: str | None,
        quiet: float,
        timeout: float | None,
    ) -> Waiting[Found]:
        pin, searches = as_pin(pin), waits.compiled(patterns)
        seen = yield from self._backend.wait(waits.wait_for, pin, patterns, since, quiet, timeout)
        match = searches[seen.pattern].search(seen.text, seen.start)
        assert match is not None
        return Found(seen.pattern, match, seen.text, seen.mark, seen.lost)

    def wait_idle(self, pin: PinLike, quiet: float = 0.5, timeout: float | None = 30.0) -> str:
        """Wait until a pane's screen has stopped changing, and return its text.

        Args:
            pin: The pane.
            quiet: The seconds for which the screen must stay the same.
            timeout: The most seconds to wait, or `None` for no limit.

        Raises:
            WaitTimeout: The screen kept changing.
            NotLive: The pane's process has ended.
            IdentityChanged: The pane was respawned.

        Examples:
            >>> tmux.wait_idle(pin, quiet=0.1).split()
            ['$']
        """
        return drive(self._wait_idle(pin, quiet, timeout))

    def _wait_idle(self, pin: PinLike, quiet: float, timeout: float | None) -> Waiting[str]:
        return self._backend.wait(waits.wait_idle, as_pin(pin), quiet, timeout)

    def wait_exit(self, pin: PinLike, timeout: float | None = None) -> Gone:
        """Wait until the pinned process has ended.

        Args:
            pin: The pane.
            timeout: The most seconds to wait, or `None` for no limit.

        Returns:
            The proof. Its `pane` has the exit status, if you gave `remain_on_exit=True` to `spawn`.

        Raises:
            WaitTimeout: The process is still running.
            IdentityChanged: The pane was respawned.

        Examples:
            >>> job = tmux.spawn(["sh", "-c", "exit 3"], remain_on_exit=True)
            >>> tmux.wait_exit(job).reason
            'dead'
        """
        return drive(self._wait_exit(pin, timeout))

    def _wait_exit(self, pin: PinLike, timeout: float | None) -> Waiting[Gone]:
        return self._backend.wait(waits.wait_exit, as_pin(pin), timeout)

    def command(self, pin: PinLike, *words: str, witnesses: Witnesses = ()) -> str:
        r"""Run one tmux command with a pane as its target, and return what it printed.

        Only commands that end no process, type nothing and reach no other pane are allowed. The
        reference lists them. For any other command, use `unguarded`.

        Args:
            pin: The pane.
            *words: The command and its arguments, without `-t`. These are tmux's own syntax, so do
                not pass text that you do not trust.
            witnesses: Other pins that must be live for this to happen.

        Raises:
            Refused: The code is `not_authorized`. The command, a flag or an option is not allowed.
            CommandFailed: tmux reported an error.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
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
        r"""Run any tmux command, without checking a pin and usually without forking.

        Args:
            *words: The command and its arguments. These are tmux's own syntax, so do not pass text
                that you do not trust.
            input: The command's standard input.
            timeout: The most seconds to wait. The default is this client's `timeout`.

        Returns:
            The status, output and errors that the tmux program would have given.

        Raises:
            subprocess.TimeoutExpired: tmux did not finish in time. The command may still run.

        Examples:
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
