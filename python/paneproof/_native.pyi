"""The private interface to the Rust core. It takes and returns the API's own values."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias, TypedDict, TypeVar, final

from paneproof._values.event import Event
from paneproof._values.outcome import Outcome, Process
from paneproof._values.output import Reading, Receipt
from paneproof._values.pin import Pane, Pin
from paneproof._values.proof import Diagnosis, Gone, Proof, Unavailable
from paneproof._values.requests import Begun, Job, Respawn, Spawn, Typing
from paneproof._values.terminal import Exported, Move, Terminal

__all__ = [
    "KEY_VARIABLE",
    "LONG_BURST",
    "MOST_EARLIER",
    "MOST_WITNESSES",
    "VERSION",
    "Aliases",
    "Client",
    "FileWatch",
    "Finally",
    "Hub",
    "InputLock",
    "InputStyle",
    "Inventory",
    "Observer",
    "Origin",
    "RunningCommand",
    "Snapshot",
    "SystemProcess",
    "TmuxRun",
    "Wakeup",
    "WakeupPipe",
    "Watcher",
    "changes",
    "check_formats",
    "check_name",
    "check_reap_options",
    "debt_row_key",
    "end_with_parent",
    "founder",
    "has_client_in",
    "has_ended",
    "is_ok",
    "own_key",
    "parse_pin",
    "peer_of",
    "pin_text",
    "process_table",
    "read_screen",
    "register",
    "seconds",
    "set_interrupt",
    "socket_path",
    "stamp",
    "this_process",
    "token",
    "with_value",
    "without_comments",
]

_T = TypeVar("_T")
_Path: TypeAlias = str | PathLike[str]
_Pins: TypeAlias = Sequence[Pin]

class _Journal(Protocol):
    def begin(self, jobs: list[Begun]) -> list[int]:
        """Record the jobs before the kill commits. Returns the indices of jobs to withdraw."""

    def extend(self, jobs: list[Begun]) -> None:
        """Record more processes of the jobs, whenever some are found after the commit."""

class _Row(TypedDict):
    id: str
    exported: str | None
    shown: str | None
    connected: bool
    source: str | None
    target: str | None
    places_left: list[str]

class _Plan(TypedDict):
    moves: list[Move]
    stored: list[_Row]
    exited: list[str]
    cleared: list[dict[str, str]]

VERSION: str
MOST_WITNESSES: int
MOST_EARLIER: int
LONG_BURST: int
KEY_VARIABLE: str

def register(cls: type[_T]) -> type[_T]:
    """Register a class whose instances the core builds. Use this as a decorator."""

def own_key(timeout: float) -> str | None:
    """Return the key of the caller's pane, or `None` if that pane is not known for certain."""

def pin_text(pin: Pin) -> str: ...
def debt_row_key(pin: Pin, default_socket: str) -> str:
    """Return the key of a pin's debt, which is the same for all pins of one pane and pid."""

def parse_pin(text: str, *, or_id: bool) -> Pin: ...
def socket_path(name: str | None) -> str:
    """Return the socket that `tmux -L name` would use, or plain `tmux` for `None`."""

def check_formats(fields: dict[str, str]) -> None: ...
def check_name(what: str, text: str) -> None:
    """Refuse an owner, key or id that is empty or too long."""

def check_reap_options(*, reap: bool, daemons: bool) -> None:
    """Raise `InvalidInput` if `daemons` is true and `reap` is false."""

def seconds(what: str, value: float | None) -> float:
    """Check a number of seconds, which must not be negative. `None` becomes infinity."""

def changes(before: Sequence[Pane], after: Sequence[Pane]) -> list[tuple[Any, Pane, Pane | None]]:
    """Return the kind, pane and earlier pane of each event between two listings of a server."""

def token(text: bytes) -> str:
    """Escape each byte as `+XX`, except for letters, digits and `_./%@-`."""

def set_interrupt(check: Callable[[], None] | None) -> None:
    """Have the core's waits on this thread call `check`, which may raise as Ctrl-C does."""

def this_process() -> str:
    """Return the identity of this process, in the text form that a ledger stores."""

def founder(pin: Pin) -> str | None:
    """Return a full pin's occupant, in the text form of a debt's `earlier` column."""

def is_ok(status: str, reason: str | None, has_survivors: bool) -> bool: ...

# Whether the foreground program of `pin` is a client of this process or one of its ancestors.
def has_client_in(pin: str) -> bool: ...
def has_ended(process: str) -> bool:
    """Whether a process, given in a ledger's text form, is proven to have ended."""

def stamp(path: bytes) -> object | None:
    """Return a value that the next write to the file is sure to change.

    Returns `None` if the file cannot be examined, or has changed too recently to be sure.
    """

def process_table(whole: bool) -> list[tuple[int, int, int]]:
    """Return the pid, parent and start time of each process, for a benchmark.

    Unless `whole` is true, this lists only the processes that a kill has to examine.
    """

@final
class Origin:
    def exported_key(self, pin: Pin) -> str | None: ...
    def pin(self, id: str, pid: int, dead: bool, owner: str | None) -> Pin: ...

@final
class Client:
    def __new__(
        cls,
        *,
        path: _Path | None,
        name: str | None,
        timeout: float,
        transport: str,
        binary: _Path,
        config_file: _Path | None,
    ) -> Self: ...
    @property
    def socket_path(self) -> str: ...
    def prove(self, pin: Pin) -> Proof: ...
    def require_live(
        self, pin: Pin, *, pid: int | None = None, owner: str | None = None
    ) -> Pane: ...
    def require_not_being_killed(self, pin: Pin) -> Pin:
        """Return the full pin of a live occupant. Raises if somebody is killing it."""

    def resolve_pin(self, pin: Pin) -> Pin:
        """Return the full pin of a pane that is live or dead."""

    def snapshot(self, fields: dict[str, str], no_server_ok: bool) -> Snapshot | None: ...
    def find(
        self,
        *,
        session: str | None,
        window: str | None,
        owner: str | None,
        no_server_ok: bool,
        fields: dict[str, str],
    ) -> list[Pane]: ...
    def whoami(self, *, nearest: bool) -> Pin | None: ...
    def adopt(
        self, *, key: str, variable: str, owner: str | None, program: str | None, witnesses: _Pins
    ) -> Pin | None: ...
    def processes(self, pin: Pin) -> list[Process]: ...
    @property
    def settings(self) -> tuple[str, float, str, str]:
        """The socket's path, the timeout, the transport and the tmux program."""

    def key_of(self, pin: Pin) -> str:
        """Return the key of an occupant's statuses: its `PANEPROOF_KEY`, or else its pin's text."""

    def end_commands(self, pin: Pin, pids: Sequence[int], grace: float) -> list[int]:
        """End these processes of a live pane and their descendants. Returns the survivors."""

    def members(self, pin: Pin) -> list[str]:
        """Return the occupant's family in a ledger's text form. It is empty if that is hidden."""

    def kill(
        self, job: Job, *, pid: int | None, grace: float, authorize: Callable[..., bool] | None
    ) -> Outcome: ...
    def teardown(
        self, jobs: Sequence[Job], *, grace: float, journal: _Journal | None
    ) -> list[Outcome]: ...
    def exempt(self, targets: _Pins, *, witnesses: _Pins) -> list[bool]:
        """Return for each target whether a teardown would spare it.

        A teardown spares its witnesses and the caller's own pane.
        """

    def spawn(
        self,
        options: Spawn,
        *,
        store: Callable[[Pin], object] | None,
        parent: Sequence[str] | None,
        warn: Callable[[str], object],
    ) -> Pin:
        """Start a program in a new pane.

        `store` is called with the new pin before the program runs. `parent` is the command of a
        process that may be put in front of the program.
        """

    def respawn(
        self,
        pin: Pin,
        options: Respawn,
        *,
        store: Callable[[Pin], object] | None,
        parent: Sequence[str] | None,
    ) -> Pin: ...
    def claim(self, pin: Pin, *, owner: str | None, witnesses: _Pins) -> Pin: ...
    def send(self, pin: Pin, text: str, typing: Typing) -> None: ...
    def press(
        self, pin: Pin, keys: Sequence[str], typing: Typing, *, lock: InputLock | None = None
    ) -> None: ...
    def submit(
        self,
        hub: Hub,
        pin: Pin,
        text: str,
        typing: Typing,
        *,
        timeouts: tuple[float, float],
        ready: Callable[[str], object] | None = None,
        style: InputStyle | None = None,
        in_pieces: bool = False,
        lock: InputLock | None = None,
    ) -> Receipt:
        """Give a prompt. `timeouts` are for the whole call, and for the wait for an empty input.

        `ready` searches for the caller's pattern. With a `style`, Enter is pressed only once.
        """

    def capture(
        self, pin: Pin, *, history: int | None, join: bool, escapes: bool, witnesses: _Pins
    ) -> str: ...
    def command(self, pin: Pin, words: Sequence[str], *, witnesses: _Pins) -> str: ...
    def read(self, pin: Pin, *, since: str | None) -> Reading: ...
    def read_many(self, wanted: list[tuple[Pin, str | None]]) -> list[Reading | None]: ...
    def watch(
        self, wakeup: Wakeup, *, refresh: float, fields: dict[str, str], output: bool, agents: bool
    ) -> Watcher: ...
    def diagnose(self) -> Diagnosis: ...

@final
class Snapshot:
    def __len__(self) -> int: ...
    def panes(self) -> list[Pane]: ...
    def pane(self, id: str) -> Pane | None: ...
    def prove(self, pin: Pin) -> Proof: ...
    def terminals(self, exported: str, shown: str, known: Inventory | None) -> Exported: ...

@final
class Wakeup:
    """The descriptor that wakes a `paneproof.Watcher`. After `close`, it is always ready."""

    def __new__(cls) -> Self: ...
    def set(self) -> None: ...
    def clear(self) -> None: ...
    def is_ready(self) -> bool: ...
    def wait(self, timeout: float) -> bool: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...

@final
class Watcher:
    """The core's watcher of one local server. `_watch/source.py` explains the methods."""

    def is_settled(self) -> bool: ...
    def work_in_background(self) -> None: ...
    def catch_up(self) -> None: ...
    def request_listing(self) -> int: ...
    def await_listing(self, number: int) -> None: ...
    def take_events(self, into: list[Event], tmux: object, copies: list[Event] | None) -> None:
        """Append the pending events to `into`, and also to `copies` if that is given.

        `copies` gets `output` events even if they were collected only to follow agents.
        """

    def kept_proofs(self, pins: tuple[object, ...]) -> tuple[Proof, ...] | None: ...
    def prove_many(
        self, pins: tuple[object, ...], parse: Callable[[Any], Pin]
    ) -> tuple[Proof, ...]: ...
    def after_fork(self, wakeup: Wakeup) -> Watcher: ...
    def snapshot(self) -> Snapshot: ...
    def close(self) -> None: ...

@final
class Inventory:
    """The cache that `Snapshot.terminals` keeps from one snapshot to the next."""

    def __new__(cls) -> Self: ...
    @property
    def terminals(self) -> tuple[Terminal, ...]: ...

@final
class Aliases:
    """A follower's terminals and aliases. Discard this object if `sync` or `transfer` raises."""

    def __new__(cls, records: Sequence[_Row]) -> Self: ...
    def is_synced(self, terminals: tuple[Terminal, ...]) -> bool:
        """Whether these equal the last inventory, and `sync` would change nothing."""

    def sync(self, terminals: tuple[Terminal, ...]) -> _Plan: ...
    def transfer(self, terminal: str, key: str) -> _Plan: ...
    def explain(self, terminal: str) -> str: ...

@final
class Hub:
    """Wakes all the waits of one process."""

    def __new__(cls) -> Self: ...

@final
class WakeupPipe:
    """The pipe through which an event loop learns which of its waits have been woken."""

    def __new__(cls) -> Self: ...
    def fileno(self) -> int: ...
    def wake(self) -> None: ...
    def drain(self) -> list[int]: ...

@final
class Observer:
    """Captures one occupant's pane. `subject` is `text`, `output`, `screen` or `exit`."""

    def __new__(
        cls,
        hub: Hub,
        client: Client,
        pin: Pin,
        *,
        subject: str,
        since: str | None,
        wakeup_pipe: WakeupPipe | None,
    ) -> Self: ...
    @property
    def id(self) -> int: ...
    @property
    def has_changed(self) -> bool: ...
    def outage(self) -> Unavailable | None: ...
    def set_filter(self, searches: Sequence[Callable[[str], object]]) -> None:
        """While the pane keeps printing, skip most captures until one of `searches` matches."""

    def due_in(self) -> float: ...
    def sleep(self, most: float) -> bool:
        """Sleep until a capture is due. Return false if `most` seconds pass first."""

    def capture(self, left: float, may_share: bool) -> None: ...
    def end(self) -> Gone | None: ...
    def require_live(self) -> None: ...
    def text(self) -> str: ...
    def screen(self) -> str: ...
    def advance(self) -> None:
        """Declare that the text so far has no match, so that later captures can leave it out."""

    def is_lost(self) -> bool: ...
    def mark(self) -> str: ...
    def mark_after(self, later: int) -> str:
        """Return the mark just after the line in which a match ends.

        `later` is the number of newlines in the text from the match's last character onwards.
        """

    def close(self) -> None: ...

@final
class FileWatch:
    """Says when some files may have changed."""

    def __new__(cls, hub: Hub, wakeup_pipe: WakeupPipe | None) -> Self: ...
    @property
    def id(self) -> int: ...
    def arm(self, paths: Sequence[_Path], terminal: _Path | None = None) -> None:
        """Watch these files or directories, and the terminal for its closing.

        Call this before reading the files, so that no change is missed.
        """

    def due_in(self) -> float: ...
    def sleep(self, most: float) -> bool: ...
    def close(self) -> None: ...

@final
class InputLock:
    """The lock on a pane's input. While it is held, only calls that are given it can type.

    Any thread may use the lock or close it. The constructor waits for up to `patience` seconds.
    With 0, it tries once without waiting.
    """

    def __new__(cls, client: Client, pin: Pin, patience: float) -> Self: ...
    @property
    def is_held(self) -> bool:
        """Whether the lock is held. False after `close`, or if it could not be taken in time."""

    def close(self) -> None: ...

@final
class InputStyle:
    """How an agent draws its input.

    The input's first row starts with `marker` and a space. In a special mode, such as that for
    shell commands, it starts with one of `mode_markers` instead. The input lies between the two
    lowest horizontal rules, which are drawn with the character `rule`. If `rule` is not given, the
    input runs from the lowest marker that is not faint to the next blank row.

    Faint text in the input is a hint, and not a draft. For a screen that has no styles, `hints`
    gives the start and the end of each hint. With `always_hints`, an input is empty only if it
    shows a faint hint. No input is recognized while the screen shows one of `startup_notices`.
    """

    def __new__(
        cls,
        *,
        marker: str,
        mode_markers: str = "",
        rule: str | None = None,
        hints: Sequence[tuple[str, str]] = ...,
        always_hints: bool = False,
        startup_notices: Sequence[str] = ...,
    ) -> Self: ...

def read_screen(
    client: Client, pin: Pin, style: InputStyle
) -> tuple[list[str], tuple[list[str], int, int, bool] | None, str | None]:
    """Return the rows, the menu and the draft of one capture.

    The menu is a tuple of its labels, the row of the first label, the number of the marked label,
    and whether number keys select the labels.
    """

@final
class RunningCommand:
    """A command that a shell has been given. Two marks with its `nonce` surround its output."""

    @staticmethod
    def enter(
        client: Client, pin: Pin, text: bytes, witnesses: _Pins, timeout: float
    ) -> RunningCommand: ...
    @staticmethod
    def find(client: Client, pin: Pin, record: str | None) -> RunningCommand | None:
        """Return the command with this record, or with `None` the occupant's latest command."""

    @property
    def pin(self) -> Pin: ...
    @property
    def record(self) -> str: ...
    @property
    def nonce(self) -> str: ...
    @property
    def mark(self) -> str: ...
    @property
    def shell(self) -> str: ...
    @property
    def ends_pane(self) -> bool:
        """Whether the shell, or a relay such as ssh in front of it, is the pane's program."""

    @property
    def file(self) -> Path | None: ...
    def is_being_copied(self) -> bool: ...
    def stop_copying(self) -> None: ...
    def is_abandoned(self, silence: float) -> bool:
        """Whether the shell has ended or is idle again, whether or not it gave a status."""

@final
class SystemProcess:
    """A process, which is never confused with another that reuses its pid.

    A fact that cannot be read is `None` or empty.
    """

    @staticmethod
    def at(pid: int) -> SystemProcess | None: ...
    @property
    def pid(self) -> int: ...
    @property
    def start_ticks(self) -> int: ...
    def started_at(self) -> float: ...
    def runs(self) -> bool: ...
    def parent(self) -> SystemProcess | None: ...
    def children(self) -> list[SystemProcess]: ...
    def name(self) -> str: ...
    def argv(self) -> list[str]: ...
    def variable(self, name: str) -> str | None: ...
    def variables(self) -> dict[str, str] | None: ...
    def executable(self) -> Path | None: ...
    def working_directory(self) -> Path | None: ...
    def standard_input(self) -> Path | None: ...
    def open_files(self) -> list[str]: ...
    def foreground_leader(self) -> SystemProcess | None: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

class Finally:
    """A context manager whose exit calls `_finish(error)` and then `_release()`.

    The exit is native code, so Ctrl-C cannot skip it. `_release` is called again if it raises.
    """

    def __new__(cls, *_args: object, **_kwargs: object) -> Self: ...
    def __exit__(self, kind: object, error: BaseException | None, trace: object, /) -> None: ...

@final
class TmuxRun:
    """A tmux command that runs in this process, in place of one run of the tmux binary."""

    @staticmethod
    def prepare(
        arguments: Sequence[bytes],
        variables: Sequence[bytes] | None,
        directory: str | None,
        programs: Sequence[str] | None,
    ) -> TmuxRun | None:
        """Connect to the server, and send nothing. Returns `None` if the binary has to run.

        `programs` lists the paths at which the binary would be sought. If it is given, the run must
        behave exactly as that binary would.
        """

    def start(
        self, input: int | bytes, output: int | None, errors: int | None, are_merged: bool
    ) -> None:
        """Give the run its standard streams, which it borrows until it stops.

        If `output` or `errors` is `None`, that stream is kept in memory for `printed`.
        """

    def start_in_memory(self, input: bytes) -> None: ...
    def awaited_connection(self) -> tuple[int, bool] | None:
        """Return the connection if the run is waiting for it, and whether it waits to write."""

    def advance(self, timeout: float, is_last: bool) -> tuple[bool, int | None]:
        """Return whether the commands may have run, and their status once they have ended.

        `is_last` says that the caller will not ask again.
        """

    def printed(self) -> tuple[bytes, bytes]: ...
    def stop(self) -> None: ...

def peer_of(socket: int) -> tuple[int, int]:
    """Return the pid and the user id at the other end of a Unix socket."""

def end_with_parent() -> None:
    """Have the kernel kill this process when its parent ends, where it can."""

def without_comments(text: str) -> str | None: ...
def with_value(text: str, json: str) -> str | None: ...
